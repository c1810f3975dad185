//! The perf events of a recording, and their buffers.

mod buffer;
mod choice;
mod event;
mod parse;
mod prompt;
mod tracepoint;

pub use choice::SLOW_SAMPLING_FACTOR;
pub use event::Sampling;
pub use prompt::{PromptBuffer, PromptSampling, ThreadTimers};

use super::record::BufferContents;
use crate::options::Options;
use crate::procfs;
use buffer::Buffer;
use event::{Event, Target};
use parse::SampleLayout;
use rustc_hash::FxHashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};

/// Buffers are locked memory, so on a large machine each gets less.
const BYTES_IN_ALL: usize = 64 << 20;
const MIN_BYTES: usize = 512 << 10;
/// A thread can block a hundred times as often as it is sampled, so less of its stack is copied then.
const BLOCKED_STACK_BYTES: usize = 8 << 10;

/// An event whose output is redirected into another event's buffer.
struct RedirectedEvent {
    event: Event,
    file: File,
    buffer: usize,
    /// What it had counted when that was last read.
    count: Option<u64>,
}

impl RedirectedEvent {
    fn open(event: Event, buffers: &[Buffer], buffer: usize, buffer_bytes: usize) -> io::Result<Self> {
        let file = event.open(buffers[buffer].cpu, buffer_bytes)?;
        event::set_output(&file, &buffers[buffer].event)?;
        Ok(Self { event, file, buffer, count: None })
    }
}

#[derive(Default)]
pub struct Perf {
    /// One for each CPU, since an inherited event cannot have one for all. Those for wake-ups and for blocked stacks come after.
    pub buffers: Vec<Buffer>,
    /// What each buffer's own event is.
    owners: Vec<Event>,
    redirected: Vec<RedirectedEvent>,
    /// What each CPU's main buffer holds.
    main_events: Vec<Event>,
    main_bytes: usize,
    are_switches_stopped: bool,
    are_blocked_stacks_stopped: bool,
    is_sampling_slowed: bool,
    /// How many records were lost by events that have since been replaced.
    lost_by_replaced: u64,
}

impl Perf {
    /// `has_bpf` says that BPF programs record the context switches and wake-ups, and can filter samples.
    pub fn open(options: &Options, has_bpf: bool) -> io::Result<Self> {
        let (cpus, switches) = (procfs::online_cpus(), options.switches.is_some() && !has_bpf);
        let best = options.samples.map(|_| choice::best_sampling(options, has_bpf, cpus[0])).transpose()?;
        let copies_stacks = best.is_some_and(|sampling| sampling.copied_bytes() > 0);
        // With copied stacks, 8 MB holds a quarter of a second of samples at the default rate.
        let wanted = if copies_stacks { 8 << 20 } else { 2 << 20 };
        let mut bytes = 1 << (BYTES_IN_ALL / cpus.len()).clamp(MIN_BYTES, wanted).ilog2();
        let mut perf = loop {
            let events = choice::events(
                options,
                best.map(|sampling| choice::fit_to_buffer(sampling, bytes)),
                switches,
            );
            match Self::open_main(events, &cpus, bytes) {
                Err(error)
                    if error.kind() == ErrorKind::OutOfMemory && bytes > rustix::param::page_size() =>
                {
                    bytes /= 2
                }
                result => break result?,
            }
        };
        if switches {
            // Wake-ups need privileges, and the recording goes on without them.
            let _ = perf.open_wakeups(&cpus, bytes / 2);
        }
        if let Some(sampling) =
            perf.sampling().filter(|sampling| sampling.sees_kernel && options.wants_blocked_stacks())
        {
            let stack_bytes = sampling.stack_bytes.min(BLOCKED_STACK_BYTES);
            let leaving = Some(Sampling { stack_bytes, by_cpu: false, ..sampling });
            let _ =
                perf.open_apart(Event { leaving, ..Event::new(perf.main_events[0].target) }, &cpus, bytes);
        }
        Ok(perf)
    }

    fn open_main(events: Vec<Event>, cpus: &[u32], bytes: usize) -> io::Result<Self> {
        let mut perf = Self { main_events: events.clone(), main_bytes: bytes, ..Self::default() };
        let layout = SampleLayout::Stacks(perf.sampling());
        let contents =
            BufferContents { task_records: true, switches: events.iter().any(|event| event.switches) };
        for &cpu in cpus {
            perf.buffers.push(Buffer::new(events[0].open(cpu, bytes)?, cpu, bytes, layout, contents)?);
            perf.owners.push(events[0]);
            for &event in &events[1..] {
                perf.add_redirected(event, perf.buffers.len() - 1)?;
            }
        }
        Ok(perf)
    }

    fn add_redirected(&mut self, event: Event, buffer: usize) -> io::Result<&File> {
        self.redirected.push(RedirectedEvent::open(event, &self.buffers, buffer, self.main_bytes)?);
        Ok(&self.redirected[self.redirected.len() - 1].file)
    }

    fn open_wakeups(&mut self, cpus: &[u32], bytes: usize) -> io::Result<()> {
        let tracepoint = tracepoint::find().ok_or(ErrorKind::NotFound)?;
        // This event is for the whole CPU. As an inherited event it was measured to add a third of a millisecond to
        // every fork and new thread.
        self.open_apart(Event { wakeups: Some(tracepoint), ..Event::new(Target::Cpu) }, cpus, bytes)
    }

    /// Opens an event that has buffers of its own.
    fn open_apart(&mut self, event: Event, cpus: &[u32], bytes: usize) -> io::Result<()> {
        let layouts = [event.wakeups.map(SampleLayout::Wakeups), event.leaving.map(SampleLayout::Leaving)];
        let layout = layouts.into_iter().flatten().next().ok_or(ErrorKind::InvalidInput)?;
        let open = |&cpu| Buffer::new(event.open(cpu, bytes)?, cpu, bytes, layout, BufferContents::default());
        self.buffers.extend(cpus.iter().map(open).collect::<io::Result<Vec<_>>>()?);
        self.owners.resize(self.buffers.len(), event);
        Ok(())
    }

    fn events(&self) -> impl Iterator<Item = (&Event, &File)> {
        let owners = self.owners.iter().zip(self.buffers.iter().map(|buffer| &buffer.event));
        owners.chain(self.redirected.iter().map(|redirected| (&redirected.event, &redirected.file)))
    }

    fn set_enabled(&self, is_on: bool, which: impl Fn(&Event) -> bool) -> io::Result<()> {
        self.events()
            .filter(|(event, _)| which(event))
            .try_for_each(|(_, file)| event::set_enabled(file, is_on))
    }

    pub fn enable(&self) -> io::Result<()> {
        self.set_enabled(true, |event| event.target == Target::Cpu && !event.is_standby)
    }

    pub fn has_cpu_wide_events(&self) -> bool {
        self.events().any(|(event, _)| event.target == Target::Cpu)
    }

    pub fn cpu_wide_sampling_events(&self) -> impl Iterator<Item = &File> {
        let events =
            self.events().filter(|(event, _)| event.target == Target::Cpu && event.sampling.is_some());
        events.map(|(_, file)| file)
    }

    /// The kernel ends a CPU's events for good when it goes offline, as most do in a suspend. This replaces each
    /// sampling event whose count has stood still since the last call. `prepare` is given the new one before it starts.
    pub fn reopen_stopped(&mut self, prepare: impl Fn(&File) -> io::Result<()>) {
        for redirected in &mut self.redirected {
            let is_in_use =
                redirected.event.sampling.is_some() && redirected.event.is_standby == self.is_sampling_slowed;
            if redirected.event.target != Target::Cpu || !is_in_use {
                continue;
            }
            let count = event::count(&redirected.file);
            if redirected.count.replace(count) != Some(count) {
                continue;
            }
            // This fails for as long as the CPU is offline.
            if let Ok(new) =
                RedirectedEvent::open(redirected.event, &self.buffers, redirected.buffer, self.main_bytes)
                && prepare(&new.file).and_then(|()| event::set_enabled(&new.file, true)).is_ok()
            {
                self.lost_by_replaced += event::lost(&redirected.file).unwrap_or(0);
                *redirected = new;
            }
        }
    }

    /// Follows every thread of a running process, where events do not already follow everything.
    pub fn attach(&mut self, pid: u32) -> io::Result<()> {
        let mut followed = FxHashSet::default();
        loop {
            let tids = procfs::tids(pid);
            // A thread that was started by one that we follow has inherited our events.
            followed.extend(self.buffers.iter_mut().flat_map(Buffer::unread_forks));
            let fresh: Vec<_> = tids.into_iter().filter(|&tid| followed.insert(tid)).collect();
            if fresh.is_empty() {
                return Ok(());
            }
            for tid in fresh {
                match self.follow(tid) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                    result => result?,
                }
            }
        }
    }

    fn follow(&mut self, tid: u32) -> io::Result<()> {
        let cpus = self.owners.iter().filter(|owner| owner.task_records).count();
        for event in self.main_events.clone().into_iter().filter(|event| event.target == Target::Children) {
            for buffer in 0..cpus {
                let file = self.add_redirected(Event { target: Target::Thread(tid), ..event }, buffer)?;
                event::set_enabled(file, !event.is_standby)?;
            }
        }
        for (buffer, event) in self.owners.clone().into_iter().enumerate() {
            if event.leaving.is_some() && event.target == Target::Children {
                event::set_enabled(
                    self.add_redirected(Event { target: Target::Thread(tid), ..event }, buffer)?,
                    true,
                )?;
            }
        }
        Ok(())
    }

    pub fn sampling(&self) -> Option<Sampling> {
        self.main_events.iter().find_map(|event| event.sampling)
    }

    pub fn sees_wakeups(&self) -> bool {
        self.owners.iter().any(|event| event.wakeups.is_some())
    }

    pub fn sees_blocked_stacks(&self) -> bool {
        self.owners.iter().any(|event| event.leaving.is_some())
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.buffers.iter().map(|buffer| buffer.event.as_fd())
    }

    pub fn stop_switches(&mut self) {
        self.are_switches_stopped = true;
        self.apply_stops();
    }

    pub fn stop_blocked_stacks(&mut self) {
        self.are_blocked_stacks_stopped = true;
        self.apply_stops();
    }

    pub fn slow_sampling(&mut self) {
        self.is_sampling_slowed = true;
        self.apply_stops();
        let _ = self.set_enabled(true, |event| event.is_standby);
    }

    /// Disables the events that `--max-overhead` has stopped. An exec enables them again, so this is repeated after
    /// each.
    pub fn apply_stops(&self) {
        let _ = self.set_enabled(false, |event| {
            let is_stopped = (self.are_switches_stopped
                && (event.switches || event.wakeups.is_some() || event.leaving.is_some()))
                || (self.are_blocked_stacks_stopped && event.leaving.is_some())
                || (self.is_sampling_slowed && event.sampling.is_some() && !event.is_standby);
            is_stopped && !event.task_records
        });
    }

    /// How many lost records the kernel has not reported in a buffer. Before Linux 6.0 there is no count, so this gives
    /// 1 if any may have been lost.
    pub fn unreported_losses(&self) -> u64 {
        let of_events = self.events().filter(|(event, _)| event.leaving.is_none());
        let mut buffers = self.buffers.iter().zip(&self.owners).filter(|(_, event)| event.leaving.is_none());
        match of_events.map(|(_, file)| event::lost(file)).sum::<Option<u64>>() {
            Some(lost) => (lost + self.lost_by_replaced)
                .saturating_sub(buffers.map(|(buffer, _)| buffer.reported_lost).sum()),
            None => buffers.any(|(buffer, _)| buffer.may_have_unreported_loss).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::Scope;

    /// A test cannot take a CPU offline, so it stops the events itself.
    #[test]
    fn a_cpus_sampling_is_started_again_once_it_has_stopped() {
        let options = Options { samples: Some(Scope::ProcessTree), sampling_hz: 1000, ..Options::default() };
        let mut perf = Perf::open(&options, true).unwrap();
        let (cpus, reopened) = (perf.buffers.len(), std::cell::Cell::new(0));
        assert_eq!(perf.cpu_wide_sampling_events().count(), cpus, "sampling by CPU needs root");
        let check_twice = |perf: &mut Perf| {
            for _ in 0..2 {
                std::thread::sleep(std::time::Duration::from_millis(5));
                perf.reopen_stopped(|_| {
                    reopened.set(reopened.get() + 1);
                    Ok(())
                });
            }
            reopened.take()
        };
        perf.enable().unwrap();
        assert_eq!(check_twice(&mut perf), 0);
        perf.set_enabled(false, |event| event.sampling.is_some()).unwrap();
        assert_eq!([check_twice(&mut perf), check_twice(&mut perf)], [cpus, 0]);
    }
}
