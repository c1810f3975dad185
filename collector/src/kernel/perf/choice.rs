//! Chooses a recording's perf events: the best that the kernel, our privileges and the size of the buffers allow.

use super::event::{Event, Sampling, Target};
use crate::options::{Backtrace, Options};
use crate::procfs;
use std::fs::File;
use std::io::{self, BufRead};

/// A buffer must hold at least this many samples. If it is too small for that, less of each stack is copied.
const MIN_SAMPLES: usize = 16;
/// With less of a stack than this, `-b auto` follows frame pointers.
const USEFUL_STACK_BYTES: usize = 4 << 10;
/// How many times longer the period becomes when sampling is slowed.
pub const SLOW_SAMPLING_FACTOR: u64 = 10;

/// The CPU's top speed, in hertz. An Arm board's cores differ in speed and in their counters, so it has none.
fn cycle_rate() -> Option<u64> {
    if cfg!(target_arch = "aarch64") {
        return None;
    }
    let kilohertz = procfs::text("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
    let megahertz = || {
        let info = io::BufReader::new(File::open("/proc/cpuinfo").ok()?).lines();
        info.map_while(Result::ok)
            .find_map(|line| line.strip_prefix("cpu MHz")?.split_once(':')?.1.trim().parse::<f64>().ok())
    };
    kilohertz
        .and_then(|text| Some(text.trim().parse::<u64>().ok()? * 1000))
        .or_else(|| Some((megahertz()? * 1e6) as u64))
        .filter(|&rate| rate > 0)
}

/// The target of the events that follow the recording's scope: every CPU with `-a`, and otherwise the launched program.
fn default_target(options: &Options) -> Target {
    if options.is_system_wide() { Target::Cpu } else { Target::Children }
}

fn sampling_event(sampling: Sampling, options: &Options) -> Event {
    Event {
        sampling: Some(sampling),
        ..Event::new(if sampling.by_cpu { Target::Cpu } else { default_target(options) })
    }
}

/// The first way to sample that the kernel accepts on `cpu`. `has_filter` says that other processes' samples can be
/// left out in the kernel. Without that, sampling by CPU would make them pay, and fill our buffers with their stacks.
pub fn best_sampling(options: &Options, has_filter: bool, cpu: u32) -> io::Result<Sampling> {
    let period_ns = 1_000_000_000 / u64::from(options.sampling_hz);
    let mut refusal = io::Error::from(io::ErrorKind::Unsupported);
    for cycle_rate in cycle_rate().map(Some).into_iter().chain([None]) {
        for (by_cpu, sees_kernel) in [(true, true), (false, true), (false, false)] {
            if by_cpu && !has_filter && !options.is_system_wide() {
                continue;
            }
            // A CPU's timer keeps running while the program sleeps. With a round period it would stay in step with a
            // program that wakes every millisecond, and so sample it always or never. The period is therefore made
            // slightly odd.
            let period_ns = if by_cpu { period_ns - period_ns / 331 } else { period_ns };
            let (backtrace, stack_bytes) = (options.backtrace, options.stack_bytes);
            let sampling = Sampling { period_ns, cycle_rate, backtrace, stack_bytes, sees_kernel, by_cpu };
            match sampling_event(sampling, options).open(cpu, 0) {
                Ok(_) => return Ok(sampling),
                Err(error) => refusal = error,
            }
        }
    }
    Err(refusal)
}

/// Copies less of each stack if a buffer of `bytes` would otherwise hold too few.
pub fn fit_to_buffer(sampling: Sampling, bytes: usize) -> Sampling {
    let stack_bytes = sampling.stack_bytes.min(bytes / MIN_SAMPLES);
    let backtrace = match sampling.backtrace {
        Backtrace::Auto if stack_bytes < USEFUL_STACK_BYTES.min(sampling.stack_bytes) => {
            Backtrace::FramePointers
        }
        asked => asked,
    };
    Sampling { stack_bytes, backtrace, ..sampling }
}

/// The events that share each CPU's main buffer. The first owns it.
pub fn events(options: &Options, sampling: Option<Sampling>, switches: bool) -> Vec<Event> {
    let first = Event { task_records: true, ..Event::new(default_target(options)) };
    let samples = sampling.map(|sampling| sampling_event(sampling, options));
    if options.max_overhead.is_none() {
        return match samples {
            Some(samples) if samples.target != first.target => vec![Event { switches, ..first }, samples],
            _ => vec![Event { switches, sampling, ..first }],
        };
    }
    // Under `--max-overhead`, switches and samples each get their own event, so that either can be stopped. The period
    // of an inherited event cannot be changed, so a second, slower sampling event is opened on standby.
    let mut events = vec![first];
    if switches {
        events.push(Event { switches, ..Event::new(first.target) });
    }
    if let Some(sampling) = sampling {
        let slower = Sampling { period_ns: SLOW_SAMPLING_FACTOR * sampling.period_ns, ..sampling };
        events.push(sampling_event(sampling, options));
        events.push(Event { is_standby: true, ..sampling_event(slower, options) });
    }
    events
}
