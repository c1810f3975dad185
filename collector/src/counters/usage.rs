//! The CPU time and memory of each process.

use super::counter::{Counter, CounterSource};
use crate::output::{EventSink, Owner};
use crate::processes::ProcessChange;
use crate::procfs;
use crate::threads::Threads;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use trace_format::{DeviceId, Nanos, ProcessId, ThreadId, Value, counters};
use trace_vocabulary::{ArgKey, CounterScope, Source, Unit};

/// The key for each number in `schedstat`.
const THREAD_KEYS: [ArgKey; 3] = [ArgKey::RunningNs, ArgKey::PreemptedNs, ArgKey::Switches];

fn counter(name: &'static str, unit: Option<Unit>, owner: Owner) -> Counter {
    let scope = if owner.thread == ThreadId::NONE { CounterScope::Process } else { CounterScope::Thread };
    Counter::new(Source::Cpu, name, unit, scope, owner, DeviceId::NONE)
}

fn schedstats(pid: u32) -> impl Iterator<Item = (u32, [u64; 3])> {
    procfs::tids(pid).into_iter().filter_map(move |tid| Some((tid, procfs::schedstat(pid, tid)?)))
}

struct Usage {
    threads: Arc<Threads>,
    read_at: Nanos,
    cpu_time: u64,
    cpu: Counter,
    memory: Counter,
    /// When memory was last read. It is not read while the process uses no CPU time.
    memory_at: Nanos,
    /// By tid: the last reading of `schedstat`.
    thread_times: FxHashMap<u32, (Option<Counter>, [u64; 3])>,
}

impl Usage {
    fn read(&mut self, reads_threads: bool, sink: &mut EventSink) {
        let (pid, now) = (self.threads.pid, sink.clock.now());
        let Some(cpu_time) = procfs::cpu_time(pid) else { return };
        let between = (std::mem::replace(&mut self.read_at, now), now);
        let used = cpu_time.saturating_sub(std::mem::replace(&mut self.cpu_time, cpu_time));
        if used > 0 {
            let percent = (100.0 * used as f64 / now.since(between.0).max(1) as f64).round() as u64;
            self.cpu.add(between, &[(ArgKey::Value, Value::Unsigned(percent))], sink);
            if let Some(bytes @ 1..) = procfs::resident_bytes(pid) {
                let between = (std::mem::replace(&mut self.memory_at, now), now);
                self.memory.add(between, &[(ArgKey::Value, Value::Unsigned(bytes))], sink);
            }
        }
        if reads_threads {
            self.read_threads(between, sink);
        }
    }

    fn read_threads(&mut self, between: (Nanos, Nanos), sink: &mut EventSink) {
        let (threads, mut earlier) = (&self.threads, std::mem::take(&mut self.thread_times));
        for (tid, after) in schedstats(threads.pid) {
            let (known, before) = earlier.remove(&tid).unwrap_or_default();
            let mut times = known
                .unwrap_or_else(|| counter(counters::THREAD_TIMES, None, threads.owner(threads.get(tid))));
            let value = |index: usize| Value::Unsigned(after[index].saturating_sub(before[index]));
            times.add(between, &[0, 1, 2].map(|index| (THREAD_KEYS[index], value(index))), sink);
            self.thread_times.insert(tid, (Some(times), after));
        }
        for tid in earlier.into_keys() {
            threads.end(tid, between.1);
        }
    }
}

pub struct ProcessUsage {
    /// Whether each thread's times are read too, to stand in for its context switches.
    reads_threads: bool,
    processes: FxHashMap<ProcessId, Usage>,
}

impl ProcessUsage {
    pub fn new(reads_threads: bool) -> Self {
        Self { reads_threads, processes: FxHashMap::default() }
    }
}

impl CounterSource for ProcessUsage {
    fn observe(&mut self, change: &ProcessChange) {
        match change {
            &ProcessChange::Began { ref threads, has_earlier_cpu_time, at } => {
                let owner = Owner::process(threads.process);
                let mut usage = Usage {
                    threads: threads.clone(),
                    read_at: at,
                    cpu_time: 0,
                    cpu: counter(counters::CPU_PERCENT, Some(Unit::Percent), owner),
                    memory: counter(counters::RESIDENT_BYTES, Some(Unit::Bytes), owner),
                    memory_at: at,
                    thread_times: FxHashMap::default(),
                };
                if has_earlier_cpu_time {
                    usage.cpu_time = procfs::cpu_time(threads.pid).unwrap_or(0);
                }
                if has_earlier_cpu_time && self.reads_threads {
                    usage.thread_times =
                        schedstats(threads.pid).map(|(tid, times)| (tid, (None, times))).collect();
                }
                self.processes.insert(threads.process, usage);
            }
            ProcessChange::Ended(ended) => _ = self.processes.remove(&ended.subject.id),
            _ => {}
        }
    }

    fn poll(&mut self, sink: &mut EventSink) {
        for usage in self.processes.values_mut() {
            usage.read(self.reads_threads, sink);
        }
    }
}
