//! Counters of what a process uses, read from the kernel a few times a second.

use super::Threads;
use crate::procfs;
use crate::timeline::{CPU, Owner, Timeline};
use rustc_hash::FxHashMap;
use trace_format::{Arg, Class, Kind, Nanos, TrackId, Value, counters};

/// A series of readings, each of which stands for the time since the one before.
#[derive(Default)]
struct Counter(TrackId);

impl Counter {
    fn add(
        &mut self,
        owner: Owner,
        name: &str,
        between: (Nanos, Nanos),
        values: &[(&str, u64)],
        timeline: &mut Timeline,
    ) {
        if self.0 == TrackId::NONE {
            self.0 = timeline.add_track(owner, Kind::COUNTER, CPU, name);
        }
        let label = timeline.writer.catalog.label(name, "", Class::PLAIN, &[]);
        let args: Vec<_> =
            values.iter().map(|&(key, value)| Arg::new(timeline.text(key), Value::Unsigned(value))).collect();
        timeline.writer.span(self.0, label, between.0, between.1, false, &args);
        timeline.tally.counters += 1;
    }
}

pub struct Usage {
    read_at: Nanos,
    cpu_time: u64,
    cpu: Counter,
    memory: Counter,
    /// Where the memory's last reading ended. An idle process is not read.
    memory_at: Nanos,
    /// By tid, for when there are no context switches: the last reading of `schedstat`.
    threads: FxHashMap<u32, (Counter, [u64; 3])>,
}

impl Usage {
    /// For a process that was born at `start`.
    pub fn new(start: Nanos) -> Self {
        Self {
            read_at: start,
            cpu_time: 0,
            cpu: Counter::default(),
            memory: Counter::default(),
            memory_at: start,
            threads: FxHashMap::default(),
        }
    }

    /// Leaves out what the process has used up to now.
    pub fn skip_past(&mut self, pid: u32, threads_too: bool) {
        self.cpu_time = procfs::cpu_time(pid).unwrap_or(0);
        let tids = if threads_too { procfs::tids(pid) } else { Vec::new() };
        self.threads = tids
            .into_iter()
            .filter_map(|tid| Some((tid, (Counter::default(), procfs::schedstat(pid, tid)?))))
            .collect();
    }

    pub fn read(&mut self, pid: u32, threads: &mut Threads, threads_too: bool, timeline: &mut Timeline) {
        let (Some(cpu_time), now) = (procfs::cpu_time(pid), timeline.clock.now()) else { return };
        let between = (std::mem::replace(&mut self.read_at, now), now);
        let used = cpu_time.saturating_sub(std::mem::replace(&mut self.cpu_time, cpu_time));
        let owner = Owner { process: threads.process, ..Owner::default() };
        if used > 0 {
            let percent = (100.0 * used as f64 / now.since(between.0).max(1) as f64).round() as u64;
            self.cpu.add(owner, counters::CPU_PERCENT, between, &[(counters::VALUE, percent)], timeline);
            if let Some(bytes @ 1..) = procfs::resident_bytes(pid) {
                let between = (std::mem::replace(&mut self.memory_at, now), now);
                self.memory.add(
                    owner,
                    counters::RESIDENT_BYTES,
                    between,
                    &[(counters::VALUE, bytes)],
                    timeline,
                );
            }
        }
        if threads_too {
            let mut before = std::mem::take(&mut self.threads);
            for (tid, after) in
                procfs::tids(pid).into_iter().filter_map(|tid| Some((tid, procfs::schedstat(pid, tid)?)))
            {
                let (mut counter, before) = before.remove(&tid).unwrap_or_default();
                let values = [0, 1, 2]
                    .map(|place| (counters::THREAD_KEYS[place], after[place].saturating_sub(before[place])));
                counter.add(threads.get(tid, timeline).1, counters::THREAD_TIMES, between, &values, timeline);
                self.threads.insert(tid, (counter, after));
            }
            before.into_keys().for_each(|tid| threads.end(tid, now));
        }
    }
}
