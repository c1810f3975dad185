//! The perf events of a recording: the most that the kernel and the limit on locked memory allow.

use super::buffer::Buffer;
use super::events::{self, Event, Sampling, Target, Trigger};
use super::records::{self, Happening};
use super::wakeups;
use crate::{Backtrace, Options, procfs};
use rustc_hash::FxHashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};

/// Buffers are locked memory, so on a large machine each gets less.
const BYTES_IN_ALL: usize = 64 << 20;
const LEAST_BYTES: usize = 512 << 10;
/// A buffer holds at least this many samples, however little of each stack that leaves.
const LEAST_SAMPLES: usize = 16;
/// With less of a stack than this, `-b auto` follows frame pointers.
const USEFUL_STACK_BYTES: usize = 4 << 10;

/// One event on each CPU, since an inherited event cannot have one buffer for all of them.
struct Source {
    event: Event,
    target: Target,
    bytes: usize,
    buffers: Vec<Buffer>,
}

impl Source {
    fn open(event: Event, target: Target, bytes: usize) -> io::Result<Self> {
        let buffers =
            online_cpus().into_iter().map(|cpu| Buffer::new(event.open(target, cpu, bytes)?, cpu, bytes));
        Ok(Self { event, target, bytes, buffers: buffers.collect::<io::Result<_>>()? })
    }
}

fn online_cpus() -> Vec<i32> {
    let list = procfs::text("/sys/devices/system/cpu/online").unwrap_or_default();
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.parse::<i32>().ok()?..=last.parse().ok()?)
    };
    let cpus: Vec<_> = list.trim().split(',').filter_map(range).flatten().collect();
    if cpus.is_empty() {
        (0..std::thread::available_parallelism().map_or(1, usize::from) as i32).collect()
    } else {
        cpus
    }
}

/// The CPU's top speed, in hertz. An Arm board's cores differ in speed and in their counters, so it has none.
fn cycle_rate() -> Option<u64> {
    if cfg!(target_arch = "aarch64") {
        return None;
    }
    let kilohertz = procfs::text("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
    let megahertz = || {
        let info = io::BufRead::lines(io::BufReader::new(File::open("/proc/cpuinfo").ok()?));
        info.map_while(Result::ok)
            .find_map(|line| line.strip_prefix("cpu MHz")?.split_once(':')?.1.trim().parse::<f64>().ok())
    };
    kilohertz
        .and_then(|text| Some(text.trim().parse::<u64>().ok()? * 1000))
        .or_else(|| Some((megahertz()? * 1e6) as u64))
}

pub struct Perf {
    /// The main event, then wake-ups if they are permitted.
    sources: Vec<Source>,
    /// The events of threads that were attached to, which write into those buffers.
    attached: Vec<File>,
    /// How many lost records the kernel has told of. It tells only with the next record that fits.
    reported: u64,
    /// A buffer has been full since it last told.
    may_owe: bool,
}

impl Perf {
    pub fn open(options: &Options) -> io::Result<Self> {
        let target = if options.is_system_wide() { Target::System } else { Target::Children };
        let mut sources = vec![Self::open_main(options, target)?];
        if let Some(tracepoint) = options.switches.and_then(|_| wakeups::find()) {
            // Inherited, it was measured to add a third of a millisecond to every fork and new thread.
            sources.extend(Source::open(Event::Wakeups(tracepoint), Target::System, sources[0].bytes / 2));
        }
        Ok(Self { sources, attached: Vec::new(), reported: 0, may_owe: false })
    }

    fn open_main(options: &Options, target: Target) -> io::Result<Source> {
        let (hz, switches) = (u64::from(options.sampling_hz), options.switches.is_some());
        let copies_stacks =
            options.samples.is_some() && matches!(options.backtrace, Backtrace::Auto | Backtrace::Dwarf);
        let most = if copies_stacks { 8 << 20 } else { 2 << 20 };
        let mut bytes = 1 << (BYTES_IN_ALL / online_cpus().len()).clamp(LEAST_BYTES, most).ilog2();
        let (clock, cycles) =
            (Trigger::Clock(1_000_000_000 / hz), options.samples.and_then(|_| cycle_rate()));
        let triggers = cycles.map(|rate| Trigger::Cycles(rate / hz)).into_iter().chain([clock]);
        let mut choices: Vec<_> = triggers
            .flat_map(|trigger| [true, false].map(|sees_kernel| (trigger, sees_kernel)))
            .rev()
            .collect();
        loop {
            let stack_bytes = options.stack_bytes.min(bytes / LEAST_SAMPLES);
            let backtrace = match options.backtrace {
                Backtrace::Auto if stack_bytes < USEFUL_STACK_BYTES.min(options.stack_bytes) => {
                    Backtrace::FramePointers
                }
                asked => asked,
            };
            let sampling = options.samples.and(choices.last());
            let sampling = sampling.map(|&(trigger, sees_kernel)| Sampling {
                trigger,
                backtrace,
                stack_bytes,
                sees_kernel,
            });
            match Source::open(Event::Main { sampling, switches }, target, bytes) {
                Err(error)
                    if error.kind() == ErrorKind::OutOfMemory && bytes > rustix::param::page_size() =>
                {
                    bytes /= 2
                }
                Err(_) if sampling.is_some() && choices.len() > 1 => drop(choices.pop()),
                result => return result,
            }
        }
    }

    /// Starts the system-wide events. Those for children start by themselves.
    pub fn enable(&self) -> io::Result<()> {
        self.sources
            .iter()
            .filter(|source| source.target == Target::System)
            .flat_map(|source| &source.buffers)
            .try_for_each(|buffer| events::enable(&buffer.event, None))
    }

    /// Follows every thread of a running process. Records that are read meanwhile go to `visit`.
    pub fn attach(&mut self, pid: u32, mut visit: impl FnMut(u64, Happening)) -> io::Result<()> {
        let mut followed = FxHashSet::default();
        loop {
            // A thread that was started by one that we follow has inherited our events.
            let tids = procfs::tids(pid);
            self.drain(|time, happening| {
                if let Happening::Fork { task, .. } = &happening {
                    followed.insert(task.tid);
                }
                visit(time, happening);
            });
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
        let Source { event, bytes, buffers, .. } = &self.sources[0];
        for buffer in buffers {
            let own = event.open(Target::Thread(tid), buffer.cpu, *bytes)?;
            events::enable(&own, Some(&buffer.event))?;
            self.attached.push(own);
        }
        Ok(())
    }

    pub fn sampling(&self) -> Option<Sampling> {
        if let Event::Main { sampling, .. } = self.sources[0].event { sampling } else { None }
    }

    pub fn sees_wakeups(&self) -> bool {
        self.sources.len() > 1
    }

    /// They become readable when a buffer is a quarter full.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.sources.iter().flat_map(|source| &source.buffers).map(|buffer| buffer.event.as_fd())
    }

    /// Visits every new record, with its CLOCK_MONOTONIC time. They are in order for each buffer only.
    pub fn drain(&mut self, mut visit: impl FnMut(u64, Happening)) {
        for Source { event, buffers, .. } in &self.sources {
            for buffer in buffers {
                let mut last = 0;
                let room = buffer.drain(|record| {
                    let Some((time, happening)) = records::parse(record, event) else { return };
                    if let Happening::Lost { count } = happening {
                        (self.reported, self.may_owe) = (self.reported + count, false);
                    }
                    last = time;
                    visit(time, happening);
                });
                if room < event.largest_record() && last > 0 && matches!(event, Event::Main { .. }) {
                    self.may_owe = true;
                    visit(last, Happening::Full);
                    visit(crate::clock::monotonic_ns(), Happening::Drained);
                }
            }
        }
    }

    /// At the end: how many records were lost that the kernel has not told of. An old one cannot say, so that is 1.
    pub fn untold_losses(&self) -> u64 {
        let events = self
            .sources
            .iter()
            .flat_map(|source| &source.buffers)
            .map(|buffer| &buffer.event)
            .chain(&self.attached);
        events
            .map(events::lost)
            .sum::<Option<u64>>()
            .map_or(self.may_owe.into(), |lost| lost.saturating_sub(self.reported))
    }
}

impl Sampling {
    /// For `-v`, `trace doctor` and the trace's facts.
    pub fn summary(&self) -> String {
        let trigger =
            if matches!(self.trigger, Trigger::Cycles(_)) { "hardware cycles" } else { "the CPU clock" };
        let scope = if self.sees_kernel { "user and kernel code" } else { "user code" };
        let stacks = match self.backtrace {
            Backtrace::None => "no stacks".into(),
            Backtrace::FramePointers => "stacks by frame pointer".into(),
            _ => format!("stacks unwound from {} KiB", self.stack_bytes >> 10),
        };
        format!("{scope} by {trigger}, with {stacks}")
    }
}
