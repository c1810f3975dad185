//! Whether a program had the CPUs to itself.

use crate::accumulators::threads::ThreadTimes;
use crate::args::Reading;
use crate::selection::{Selection, read_segments};
use trace_format::{Kind, Trace, Track};
use trace_vocabulary::{CounterName, FactKey};

/// Other processes compete with the program if its CPUs are this busy, and they use this many of them.
const SATURATED: f64 = 0.85;
const MIN_OTHERS: f64 = 0.3;

pub struct Load {
    /// How many CPUs the recorded processes were allowed, if that is known.
    pub cpus: Option<u64>,
    /// Whether other processes kept them waiting. Then a wait for a CPU says nothing about the program.
    pub is_shared: bool,
}

/// A counter's mean over time.
fn mean(trace: &Trace, selection: &Selection, name: CounterName) -> Option<f64> {
    let (catalog, mut sum, mut time) = (trace.catalog(), 0.0, 0.0);
    let is_it = |track: &Track| track.kind == Kind::COUNTER && &catalog[track.name] == name.name();
    read_segments(trace, &Selection::of(selection.window), is_it, |segment, events| {
        for event in events {
            let Some(value) = Reading::of(catalog, segment.args(event)) else { continue };
            (sum, time) = (sum + value.to_f64() * event.duration() as f64, time + event.duration() as f64);
        }
    });
    (time > 0.0).then(|| sum / time)
}

impl Load {
    /// `own` is the sum over the selected threads, in a run of `length`.
    pub fn of(trace: &Trace, selection: &Selection, own: &ThreadTimes, length: u64) -> Self {
        let [running, waiting] = [own.running, own.preempted].map(|time| time as f64 / length.max(1) as f64);
        let counters =
            [CounterName::CpusAllowed, CounterName::CpusBusy].map(|name| mean(trace, selection, name));
        if let [Some(cpus), Some(percent)] = counters {
            let busy = percent / 100.0;
            let is_shared = busy >= SATURATED && busy * cpus - running >= MIN_OTHERS;
            return Self { cpus: Some(cpus.round() as u64), is_shared };
        }
        // Without the counters, threads that waited though there were CPUs for them all are the only sign.
        let cpus = trace.catalog().fact(FactKey::Cpus.name()).and_then(|cpus| cpus.parse::<u64>().ok());
        let is_shared = cpus.is_some_and(|cpus| waiting >= 0.2 && running + waiting <= cpus as f64 + 0.1);
        Self { cpus, is_shared }
    }
}
