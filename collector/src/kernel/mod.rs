//! Collects the kernel's records about a program: samples, context switches, wake-ups, and its processes and mappings.
//!
//! The kernel writes into one or more buffers for each CPU. Each buffer is in order of time, so they are merged in
//! place. Nothing is copied or sorted, and a record that is too recent stays in its buffer for the next round.

mod bpf;
mod hotplug;
mod perf;
mod record;
mod stream;

pub use perf::{PromptBuffer, PromptSampling, SLOW_SAMPLING_FACTOR, Sampling, ThreadTimers};
pub use record::{Loss, Sample, Task, TaskRecord, ThreadState, Visitor};

use crate::clock::Clock;
use crate::options::Options;
use bpf::Bpf;
use hotplug::CpuState;
use perf::Perf;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;
use std::os::fd::BorrowedFd;
use stream::{Overflow, RecordStream};

/// The buffers cannot grow, so room is given back this often, and not only at the end of a long round.
const RECORDS_BETWEEN_RELEASES: usize = 4096;

/// How context switches are recorded.
#[derive(Clone, Copy, PartialEq)]
pub enum SwitchSource {
    Bpf,
    Perf,
}

pub struct KernelEvents {
    perf: Perf,
    /// `None` without the privileges or the kernel for it.
    bpf: Option<Bpf>,
    /// The time of each stream's next record, and its number. Perf's buffers come first.
    heads: BinaryHeap<Reverse<(u64, usize)>>,
    /// Overflows that have not been passed to the visitor yet, latest first.
    losses: Vec<(u64, Loss)>,
    /// The streams that were found full, and have not been given room since.
    full: Vec<usize>,
    cpus_at_start: CpuState,
    /// A CPU has been offline or is new, so some of its records may never have been made.
    pub may_have_missed_a_cpu: bool,
}

/// Runs a method on the stream with some number, whichever its type.
macro_rules! on_stream {
    ($perf:expr, $bpf:expr, $number:expr, |$stream:ident| $call:expr) => {
        match ($number.checked_sub($perf.buffers.len()), &mut $bpf) {
            (Some(ring), Some(bpf)) => {
                let $stream = &mut bpf.rings[ring];
                $call
            }
            _ => {
                let $stream = &mut $perf.buffers[$number];
                $call
            }
        }
    };
}

impl KernelEvents {
    /// Opens the cheapest source of each kind of record that the kernel and our privileges allow.
    pub fn open(options: &Options) -> io::Result<Self> {
        let bpf = Bpf::open(options).ok();
        let perf = Perf::open(options, bpf.is_some())?;
        if let Some(bpf) = &bpf {
            perf.cpu_wide_sampling_events().try_for_each(|event| bpf.filter_samples(event))?;
        }
        Ok(Self {
            perf,
            bpf,
            heads: BinaryHeap::new(),
            losses: Vec::new(),
            full: Vec::new(),
            cpus_at_start: CpuState::now(),
            may_have_missed_a_cpu: false,
        })
    }

    /// Starts the events that are for every process. Those for the launched program start at its exec.
    pub fn enable(&self) -> io::Result<()> {
        self.perf.enable()
    }

    /// Follows every thread of a running process, and all that it goes on to start.
    pub fn attach(&mut self, pid: u32) -> io::Result<()> {
        if let Some(bpf) = &self.bpf {
            bpf.set_followed(pid, true);
        }
        self.perf.attach(pid)
    }

    /// Follows the process that `launch` starts.
    pub fn follow_launch<T>(&self, launch: impl FnOnce() -> T) -> T {
        let Some(bpf) = &self.bpf else { return launch() };
        // A child is followed if its parent is.
        bpf.set_followed(std::process::id(), true);
        let result = launch();
        bpf.set_followed(std::process::id(), false);
        result
    }

    pub fn sampling(&self) -> Option<Sampling> {
        self.perf.sampling()
    }

    pub fn switch_source(&self) -> SwitchSource {
        if self.bpf.is_some() { SwitchSource::Bpf } else { SwitchSource::Perf }
    }

    pub fn sees_wakeups(&self) -> bool {
        self.perf.sees_wakeups() || self.bpf.as_ref().is_some_and(Bpf::sees_wakeups)
    }

    pub fn sees_blocked_stacks(&self) -> bool {
        self.perf.sees_blocked_stacks()
    }

    /// They become readable when a buffer is partly full.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.perf.descriptors().chain(self.bpf.iter().map(Bpf::descriptor))
    }

    /// Stops recording context switches and wake-ups. With perf events, that is possible only under `--max-overhead`,
    /// which gives them an event of their own.
    pub fn stop_switches(&mut self) {
        self.perf.stop_switches();
        if let Some(bpf) = &mut self.bpf {
            bpf.stop_switches();
        }
    }

    pub fn stop_blocked_stacks(&mut self) {
        self.perf.stop_blocked_stacks();
    }

    /// Samples at a tenth of the rate from now on. That is possible only under `--max-overhead`.
    pub fn slow_sampling(&mut self) {
        self.perf.slow_sampling();
    }

    /// Call it when a process has run a new program, since that restarts the events that were stopped.
    pub fn after_exec(&self) {
        self.perf.apply_stops();
    }

    fn stream_count(&self) -> usize {
        self.perf.buffers.len() + self.bpf.as_ref().map_or(0, |bpf| bpf.rings.len())
    }

    /// Begins a round. Call it after reading the time up to which the round will go.
    pub fn refresh(&mut self) {
        if let Some(bpf) = &self.bpf {
            bpf.clear_doorbell();
        }
        self.heads.clear();
        for number in 0..self.stream_count() {
            let (next, full_since) = on_stream!(self.perf, self.bpf, number, |stream| {
                stream.refresh();
                (stream.next_time(), stream.full_since())
            });
            self.heads.extend(next.map(|time| Reverse((time, number))));
            // The stages must learn of a gap before they get other CPUs' records from the same period.
            if let Some(since) = full_since {
                self.note_full(number, since);
            }
        }
    }

    fn note_full(&mut self, number: usize, since: u64) {
        if !self.full.contains(&number) {
            self.full.push(number);
            let contents = on_stream!(self.perf, self.bpf, number, |stream| stream.contents());
            self.add_loss(since, Loss::Overflow(contents));
        }
    }

    /// Losses with the same time are visited in the order in which they were added.
    fn add_loss(&mut self, time: u64, loss: Loss) {
        self.losses.insert(self.losses.partition_point(|&(other, _)| other > time), (time, loss));
    }

    /// Visits, in order, every record up to `until` on CLOCK_MONOTONIC.
    pub fn visit(&mut self, until: u64, clock: &Clock, visitor: &mut impl Visitor) {
        loop {
            let next_loss = self.losses.last().map_or(u64::MAX, |&(time, _)| time);
            if self.merge(until.min(next_loss), visitor) >= RECORDS_BETWEEN_RELEASES {
                self.release(clock);
            } else if let Some((time, loss)) = self.losses.pop_if(|(time, _)| *time <= until) {
                visitor.loss(time, loss);
            } else {
                return;
            }
        }
    }

    /// Visits records up to `until`, but stops early when buffer space should be released. Returns how many it visited.
    fn merge(&mut self, until: u64, visitor: &mut impl Visitor) -> usize {
        let mut count = 0;
        while count < RECORDS_BETWEEN_RELEASES {
            // The earliest stream is read up to the next record of the second earliest, which is one of the heap root's
            // two children.
            let others = self.heads.as_slice().iter().skip(1).take(2);
            let turn_ends = others.map(|&Reverse((time, _))| time).fold(until, u64::min);
            let Some(mut earliest) = self.heads.peek_mut().filter(|earliest| earliest.0.0 <= until) else {
                break;
            };
            let number = earliest.0.1;
            let next = on_stream!(self.perf, self.bpf, number, |stream| {
                count += stream.visit(turn_ends, visitor);
                stream.next_time()
            });
            match next {
                Some(time) => earliest.0.0 = time,
                None => drop(PeekMut::pop(earliest)),
            }
        }
        count
    }

    /// Gives the room of the visited records back to the kernel. Call it at the end of a round.
    pub fn release(&mut self, clock: &Clock) {
        for number in 0..self.stream_count() {
            let (overflow, contents) =
                on_stream!(self.perf, self.bpf, number, |stream| (stream.release(), stream.contents()));
            let Some(Overflow { since, dropped }) = overflow else { continue };
            self.note_full(number, since);
            self.full.retain(|&other| other != number);
            let now = clock.to_kernel(clock.now());
            if dropped > 0 {
                self.add_loss(now, Loss::Dropped(dropped));
            }
            self.add_loss(now, Loss::Recovered(contents));
        }
    }

    /// Whether a ring is already fuller than the level at which it wakes the recorder. If so, no wake-up will come.
    pub fn is_behind(&self) -> bool {
        self.bpf.iter().flat_map(|bpf| &bpf.rings).any(|ring| ring.is_past_doorbell())
    }

    /// Restarts sampling on any CPU that has been offline. Call it about once a second.
    pub fn resume_sampling(&mut self) {
        self.may_have_missed_a_cpu |=
            CpuState::now().may_have_missed_since(&self.cpus_at_start, self.perf.has_cpu_wide_events());
        self.perf.reopen_stopped(|event| match &self.bpf {
            Some(bpf) => bpf.filter_samples(event),
            None => Ok(()),
        });
    }

    /// How many lost records have not been passed to the visitor. Call it at the end.
    pub fn unreported_losses(&self) -> u64 {
        let waiting =
            self.losses.iter().map(|&(_, loss)| if let Loss::Dropped(count) = loss { count } else { 0 });
        self.perf.unreported_losses() + waiting.sum::<u64>()
    }
}
