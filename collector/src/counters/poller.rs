//! Reads the sensors on a thread of its own, since a driver can take long to answer.

use super::counter::{Counter, CounterSource};
use super::sensors::{self, Reading, Subject};
use crate::output::{Catalog, EventSink, Owner};
use crate::processes::ProcessChange;
use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};
use rustc_hash::FxHashMap;
use rustix::time::{ClockId, clock_gettime};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use trace_format::{DeviceId, ProcessId, Value};
use trace_vocabulary::{ArgKey, CounterName, CounterScope, Source};

const PERIOD: Duration = Duration::from_millis(100);
/// When this many batches are waiting, a sensor's next one covers the time of those that found no room.
const MAX_WAITING: usize = 256;
const MAX_PROCESSES: usize = 1024;
/// How long the end of a recording waits for a driver that is in the middle of answering.
const PATIENCE: Duration = Duration::from_millis(250);

/// One sensor's readings, and the stretch of CLOCK_MONOTONIC that they stand for.
type Batch = ([u64; 2], Vec<Reading>);
type Pids = Arc<Mutex<BTreeMap<ProcessId, u32>>>;

fn now_ns() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Runs until `stop` is closed.
fn run(catalog: &Catalog, pids: &Pids, batches: &Sender<Batch>, stop: &Receiver<()>) {
    let wait = || stop.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout);
    // A program that ends within one period pays for no search.
    if !wait() {
        return;
    }
    let found = sensors::find(Path::new("/"), catalog);
    let mut sensors: Vec<_> =
        found.into_iter().map(|sensor| (sensor, now_ns() - PERIOD.as_nanos() as u64)).collect();
    for tick in 0_u64.. {
        let known = pids.lock().unwrap_or_else(PoisonError::into_inner);
        let pids: Vec<_> = known.values().copied().take(MAX_PROCESSES).collect();
        drop(known);
        for (sensor, read_at) in
            sensors.iter_mut().filter(|(sensor, _)| tick.is_multiple_of(sensor.periods()))
        {
            let (readings, now) = (sensor.read(&pids, now_ns() - *read_at), now_ns());
            if readings.is_empty() || batches.try_send(([*read_at, now], readings)).is_ok() {
                *read_at = now;
            }
        }
        if !wait() {
            return;
        }
    }
}

pub struct Poller {
    pids: Pids,
    batches: Receiver<Batch>,
    stop: Option<Sender<()>>,
    counters: FxHashMap<(Subject, CounterName, String), Counter>,
}

impl Poller {
    pub fn start(catalog: Catalog) -> std::io::Result<Self> {
        let ((sender, batches), (stop, stopped)) = (channel::bounded(MAX_WAITING), channel::bounded(0));
        let (pids, builder) = (Pids::default(), std::thread::Builder::new().name("trace-counters".into()));
        let shared = pids.clone();
        builder.spawn(move || run(&catalog, &shared, &sender, &stopped))?;
        Ok(Self { pids, batches, stop: Some(stop), counters: FxHashMap::default() })
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        self.stop = None;
        while self.batches.recv_timeout(PATIENCE).is_ok() {}
    }
}

fn new_counter((subject, name, part): &(Subject, CounterName, String)) -> Counter {
    let full_name = if part.is_empty() { name.to_string() } else { format!("{name}.{part}") };
    let (source, device, scope) = match *subject {
        Subject::Gpu(device) => (Source::Gpu, device, CounterScope::Device),
        Subject::Machine => (Source::Cpu, DeviceId::NONE, CounterScope::Machine),
        Subject::Cgroup(_) => (Source::Cpu, DeviceId::NONE, CounterScope::Cgroup),
    };
    Counter::new(source, full_name, Some(name.unit()), scope, Owner::default(), device)
}

impl CounterSource for Poller {
    fn observe(&mut self, change: &ProcessChange) {
        let pids = || self.pids.lock().unwrap_or_else(PoisonError::into_inner);
        match change {
            ProcessChange::Began { threads, .. } => _ = pids().insert(threads.process, threads.pid),
            ProcessChange::Ended(ended) => _ = pids().remove(&ended.subject.id),
            _ => {}
        }
    }

    fn poll(&mut self, sink: &mut EventSink) {
        for (times, readings) in self.batches.try_iter() {
            let between = times.map(|time| sink.clock.of_monotonic(time)).into();
            for Reading { subject, name, part, value } in readings {
                let is_whole = value.fract() == 0.0 && value >= 0.0;
                let value = if is_whole { Value::Unsigned(value as u64) } else { Value::Float(value) };
                let counter = self.counters.entry((subject, name, part)).or_insert_with_key(new_counter);
                counter.add(between, &[(ArgKey::Value, value)], sink);
            }
        }
    }
}
