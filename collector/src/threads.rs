//! The threads of one process. Both the kernel and the agent report threads.
//!
//! Either may be the first to report one, and both must get the same id for it, so they share this table behind a lock.
//! It is used when a thread is first seen, and not for each of its events.

use crate::output::{Catalog, Owner};
use crate::procfs;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;
use std::sync::{Mutex, MutexGuard, PoisonError};
use trace_format::{self as format, Nanos, ProcessId, TextId, ThreadId};

/// The agent's clock and the kernel's agree far better than this, and the kernel takes far longer to come round to a
/// tid again.
const CLOCK_MARGIN_NS: u64 = 10_000_000;

#[derive(Clone, Copy, Default)]
pub struct Thread {
    pub id: ThreadId,
    pub name: TextId,
    /// The program named it through an API. That name is kept in preference to the kernel's, which is cut to 15 bytes.
    is_named_by_program: bool,
    /// When it exited. It stays in the table for a while after that, since its ring may still have events to drain.
    pub ended: Option<Nanos>,
}

#[derive(Default)]
struct ThreadTable {
    /// A thread's name until it has one of its own.
    default_name: TextId,
    by_tid: FxHashMap<u32, Thread>,
    /// Threads that ended lately and whose tids now belong to others, oldest first.
    replaced: FxHashMap<u32, Vec<Thread>>,
    /// For a process in another pid namespace: maps the tids that it sees to those that the recorder sees.
    outer_tids: Option<FxHashMap<u32, u32>>,
}

impl Thread {
    fn ended_before(&self, at: Nanos) -> bool {
        self.ended.is_some_and(|ended| ended < at)
    }
}

impl ThreadTable {
    /// Frees `tid` for a new thread, if its thread ended before `at`.
    fn make_way(&mut self, tid: u32, at: Nanos) {
        if let Entry::Occupied(holder) = self.by_tid.entry(tid)
            && holder.get().ended_before(at)
        {
            self.replaced.entry(tid).or_default().push(holder.remove());
        }
    }

    fn all(&self) -> impl Iterator<Item = &Thread> {
        self.by_tid.values().chain(self.replaced.values().flatten())
    }
}

/// How the recorder learns about a process's threads.
#[derive(Clone, Copy, Default)]
pub struct ThreadDiscovery {
    /// perf events report when threads start, are renamed and exit. Without them, the agent and /proc are used.
    pub has_task_records: bool,
    /// The process is older than the recording, so a thread may have been named already.
    pub predates_recording: bool,
}

pub struct Threads {
    pub process: ProcessId,
    pub pid: u32,
    discovery: ThreadDiscovery,
    catalog: Catalog,
    table: Mutex<ThreadTable>,
}

impl Threads {
    pub fn new(process: ProcessId, pid: u32, discovery: ThreadDiscovery, catalog: Catalog) -> Self {
        Self { process, pid, discovery, catalog, table: Mutex::default() }
    }

    fn table(&self) -> MutexGuard<'_, ThreadTable> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn entry<'t>(&self, table: &'t mut ThreadTable, tid: u32) -> &'t mut Thread {
        table.by_tid.entry(tid).or_insert_with(|| {
            let stat = if self.discovery.predates_recording { procfs::stat(self.pid, tid) } else { None };
            let name = stat.map_or(table.default_name, |stat| self.catalog.passing_text(&stat.comm));
            let id = self
                .catalog
                .with(|catalog| catalog.add_thread(format::Thread { process: self.process, tid, name }));
            Thread { id, name, ..Thread::default() }
        })
    }

    /// Adds it if it is new.
    pub fn get(&self, tid: u32) -> Thread {
        *self.entry(&mut self.table(), tid)
    }

    pub fn owner(&self, thread: Thread) -> Owner {
        Owner { process: self.process, thread: thread.id }
    }

    pub fn tids(&self) -> Vec<u32> {
        self.table().by_tid.keys().copied().collect()
    }

    pub fn set_default_name(&self, name: TextId) {
        self.table().default_name = name;
    }

    /// Sets the pid that the process has in its own namespace, as its agent reports it.
    pub fn set_inner_pid(&self, inner_pid: u32) {
        self.table().outer_tids =
            (inner_pid != self.pid).then(|| [(inner_pid, self.pid)].into_iter().collect());
    }

    /// A new thread, whose tid may be that of one that has ended.
    pub fn begin(&self, tid: u32, at: Nanos, name: TextId) {
        self.table().make_way(tid, at);
        self.name_by_kernel(tid, name);
    }

    pub fn end(&self, tid: u32, at: Nanos) {
        if let Some(thread) = self.table().by_tid.get_mut(&tid) {
            thread.ended = Some(at);
        }
    }

    pub fn name_by_kernel(&self, tid: u32, name: TextId) {
        let mut table = self.table();
        let thread = self.entry(&mut table, tid);
        if !thread.is_named_by_program && thread.name != name {
            thread.name = name;
            self.catalog.with(|catalog| catalog.update_thread(thread.id, |thread| thread.name = name));
        }
    }

    pub fn name_by_program(&self, inner_tid: u32, name: &str) {
        let (tid, mut table) = (self.outer_tid(inner_tid), self.table());
        let thread = self.entry(&mut table, tid);
        thread.is_named_by_program = true;
        self.catalog.with(|catalog| {
            let name = catalog.program_text(name);
            catalog.update_thread(thread.id, |thread| thread.name = name);
        });
    }

    pub fn outer_tid(&self, inner_tid: u32) -> u32 {
        let Some(known) = &mut self.table().outer_tids else { return inner_tid };
        if !known.contains_key(&inner_tid) {
            let inner = |tid| Some((procfs::status(self.pid, tid, "NSpid")?, tid));
            known.extend(procfs::tids(self.pid).into_iter().filter_map(inner));
        }
        *known.entry(inner_tid).or_insert(inner_tid)
    }

    /// Finds the thread that had a tid, in the process's own pid namespace, at the time of one of its events. A ring may
    /// be drained well after the kernel's records of that time, or a little before them.
    pub fn by_inner_tid(&self, inner_tid: u32, at: Nanos) -> Owner {
        let (tid, at) = (self.outer_tid(inner_tid), Nanos(at.0.saturating_sub(CLOCK_MARGIN_NS)));
        let mut table = self.table();
        if self.discovery.has_task_records {
            table.make_way(tid, at);
        }
        let earlier = table.replaced.get(&tid).into_iter().flatten().find(|thread| !thread.ended_before(at));
        self.owner(earlier.copied().unwrap_or_else(|| *self.entry(&mut table, tid)))
    }

    /// Called when a thread claims a ring. Without perf events, that is the first sign that it exists.
    pub fn took_ring(&self, inner_tid: u32, at: Nanos) -> Owner {
        if !self.discovery.has_task_records {
            let tid = self.outer_tid(inner_tid);
            self.entry(&mut self.table(), tid).ended = None;
            self.read_name(tid);
        }
        self.by_inner_tid(inner_tid, at)
    }

    /// Called when a thread gives its ring up. Without perf events, that is taken as its exit.
    pub fn left_ring(&self, inner_tid: u32, at: Nanos) {
        if !self.discovery.has_task_records {
            self.end(self.outer_tid(inner_tid), at);
        }
    }

    fn read_name(&self, tid: u32) {
        if let Some(stat) = procfs::stat(self.pid, tid) {
            self.name_by_kernel(tid, self.catalog.passing_text(&stat.comm));
        }
    }

    /// The ids of its threads, living or lately ended.
    pub fn ids(&self) -> FxHashSet<ThreadId> {
        self.table().all().map(|thread| thread.id).collect()
    }

    /// Keeps the process and its threads in the catalog, and with them their tracks.
    pub fn keep_ids(&self) {
        let table = self.table();
        self.catalog.with(|catalog| {
            catalog.keep_process(self.process);
            catalog.keep_text(table.default_name);
            for thread in table.all() {
                catalog.keep_thread(thread.id);
                catalog.keep_text(thread.name);
            }
        });
    }

    /// Forgets threads that exited before `long_ago`. Without perf events, it also reads the names of the others again.
    pub fn housekeeping(&self, long_ago: Nanos) {
        let mut table = self.table();
        table.by_tid.retain(|_, thread| !thread.ended_before(long_ago));
        table.replaced.retain(|_, threads| {
            threads.retain(|thread| !thread.ended_before(long_ago));
            !threads.is_empty()
        });
        if !self.discovery.has_task_records {
            let living = table.by_tid.iter().filter(|(_, thread)| thread.ended.is_none());
            let tids: Vec<_> = living.map(|(&tid, _)| tid).collect();
            drop(table);
            for tid in tids {
                self.read_name(tid);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TID: u32 = 7;

    fn second(count: u64) -> Nanos {
        Nanos(count * 1_000_000_000)
    }

    fn threads() -> Threads {
        let discovery = ThreadDiscovery { has_task_records: true, predates_recording: false };
        Threads::new(ProcessId::NONE, 1, discovery, Catalog::default())
    }

    /// The kernel's records of a thread that lives for a second.
    fn live(threads: &Threads, from: u64) -> ThreadId {
        threads.begin(TID, second(from), TextId::NONE);
        threads.end(TID, second(from + 1));
        threads.get(TID).id
    }

    #[test]
    fn a_ring_that_is_drained_late_belongs_to_the_thread_that_had_its_tid_then() {
        let threads = threads();
        let ids = [0, 2, 4].map(|from| live(&threads, from));
        assert_eq!(FxHashSet::from_iter(ids), threads.ids());
        assert_eq!([0, 2, 4].map(|at| threads.took_ring(TID, second(at)).thread), ids);
        threads.housekeeping(second(4));
        assert_eq!(FxHashSet::from_iter([ids[2]]), threads.ids());
    }

    #[test]
    fn a_ring_that_is_drained_before_its_threads_fork_does_not_go_to_the_tids_last_owner() {
        let threads = threads();
        let earlier = live(&threads, 0);
        assert_eq!(threads.took_ring(TID, Nanos(second(1).0 + 1000)).thread, earlier);
        let later = threads.took_ring(TID, second(2)).thread;
        assert_ne!(later, earlier);
        assert_eq!(live(&threads, 2), later);
    }
}
