//! The table itself, and the changes that it reports to later stages.

use super::process::{AgentHistory, Origin, Process, ProcessIdentity};
use crate::kernel::Task;
use crate::modules::Loader;
use crate::options::Scope;
use crate::output::Catalog;
use crate::procfs;
use crate::symbols::JitMap;
use crate::threads::{ThreadDiscovery, Threads};
use rustc_hash::FxHashMap;
use std::path::PathBuf;
use std::sync::Arc;
use trace_format::{self as format, Nanos, ProcessId, TextId};
use trace_protocol::Obstacle;

/// How long a process or a mapping is remembered after it has ended, since late events may still refer to it.
const RETENTION_NS: u64 = 3_000_000_000;

/// A change that the later stages must apply, in order.
pub enum ProcessChange {
    /// `has_earlier_cpu_time` is true when the pid had already used CPU time, before the recording or before an exec.
    Began {
        threads: Arc<Threads>,
        has_earlier_cpu_time: bool,
        at: Nanos,
    },
    /// It was running before the recording, so the states of its threads are to be read from /proc.
    Attached {
        pid: u32,
        at: Nanos,
    },
    /// The launched program, or a descendant of it, has begun a program that the kernel calls `name`.
    Executed {
        process: ProcessId,
        pid: u32,
        name: String,
    },
    ThreadEnded {
        task: Task,
        at: Nanos,
    },
    ThreadRenamed {
        tid: u32,
        name: TextId,
    },
    /// Its agent will write no more events. The pid may live on, running another program.
    AgentEnded {
        process: ProcessId,
        at: Nanos,
    },
    Ended(Box<EndedProcess>),
}

/// How the end of a process became known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// Its exit or exec was reported, with the time.
    Reported,
    /// It was found to be gone, perhaps much later.
    Noticed,
    /// It was still running when the recording ended.
    CutShort,
}

pub struct EndedProcess {
    pub subject: ProcessIdentity,
    pub history: AgentHistory,
    pub at: Nanos,
    pub ending: Ending,
    pub tids: Vec<u32>,
    /// If it was about to exec a program that the agent cannot be loaded into: the reason, and the path of that
    /// program.
    pub next_program: Option<(Obstacle, PathBuf)>,
}

#[derive(Clone, Copy, Default)]
pub struct TableSettings {
    /// Whether perf events report forks, execs, exits and mappings.
    pub has_task_records: bool,
    /// Whether they report every process on the machine.
    pub is_system_wide: bool,
    pub recorder_pid: u32,
    pub host: TextId,
    pub rank: TextId,
}

pub struct ProcessTable {
    pub(super) settings: TableSettings,
    pub(super) catalog: Catalog,
    /// `None` when nothing has stacks.
    pub(super) loader: Option<Loader>,
    pub(super) living: FxHashMap<u32, Process>,
    recently_ended: FxHashMap<u32, Nanos>,
    /// By pid: why the agent cannot be loaded into the program that it is about to exec, and the path of that program.
    pub(super) obstacles: FxHashMap<u32, (Obstacle, PathBuf)>,
    /// Once records have been lost, the counts of threads may be wrong, so they no longer show when a process has
    /// ended.
    pub(super) has_missed_records: bool,
    pub(super) changes: Vec<ProcessChange>,
}

impl ProcessTable {
    pub fn new(settings: TableSettings, catalog: Catalog, loader: Option<Loader>) -> Self {
        let (living, recently_ended, obstacles, changes) = Default::default();
        Self {
            settings,
            catalog,
            loader,
            living,
            recently_ended,
            obstacles,
            has_missed_records: false,
            changes,
        }
    }

    #[inline]
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn take_changes(&mut self) -> Vec<ProcessChange> {
        std::mem::take(&mut self.changes)
    }

    pub fn get(&self, pid: u32) -> Option<&Process> {
        self.living.get(&pid)
    }

    pub fn all(&self) -> impl Iterator<Item = &Process> {
        self.living.values()
    }

    /// The process of `pid`, if its events are wanted under `scope`. One that is new to us is looked up.
    pub fn in_scope(&mut self, pid: u32, scope: Option<Scope>, at: Nanos) -> Option<&Process> {
        let is_wide = scope? == Scope::SystemWide;
        // Pid 0 is an idle CPU. A process is switched out once more after its exit, and by then its pid may be given as
        // -1.
        if is_wide
            && pid as i32 > 0
            && !self.living.contains_key(&pid)
            && !self.recently_ended.contains_key(&pid)
        {
            self.adopt(pid, Origin::SystemWide, at);
        }
        let process = self.living.get(&pid)?;
        (!process.is_launching && (is_wide || process.history.origin != Origin::SystemWide))
            .then_some(process)
    }

    pub(super) fn begin(
        &mut self,
        pid: u32,
        parent: ProcessId,
        origin: Origin,
        start: Nanos,
        predates_recording: bool,
    ) -> &mut Process {
        let has_earlier_cpu_time = predates_recording || self.living.contains_key(&pid);
        self.end(pid, start);
        self.recently_ended.remove(&pid);
        let TableSettings { host, rank, has_task_records, .. } = self.settings;
        let stored = format::Process { start, pid, parent, host, rank, ..Default::default() };
        let id = self.catalog.with(|catalog| catalog.add_process(stored));
        let discovery = ThreadDiscovery { has_task_records, predates_recording };
        let threads = Arc::new(Threads::new(id, pid, discovery, self.catalog.clone()));
        self.changes.push(ProcessChange::Began { threads: threads.clone(), has_earlier_cpu_time, at: start });
        self.living.entry(pid).or_insert(Process::new(threads, origin))
    }

    /// Adds a process that was already running, from what /proc says about it.
    pub fn adopt(&mut self, pid: u32, origin: Origin, at: Nanos) {
        let (stat, catalog, loader) = (procfs::stat(pid, pid), self.catalog.clone(), self.loader.clone());
        let parent = stat
            .as_ref()
            .and_then(|stat| self.living.get(&(stat.ppid as u32)))
            .map(|parent| parent.subject.id);
        let path = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        let process = self.begin(pid, parent.unwrap_or_default(), origin, at, true);
        process.describe(stat.as_ref().map_or("[ended]", |stat| &stat.comm), &path, &catalog);
        process.thread_count = None;
        process.read_maps(at, loader.as_ref());
        if origin == Origin::Attached {
            self.changes.push(ProcessChange::Attached { pid, at });
        }
    }

    /// The process of `pid`. If its start was missed, it is added now.
    pub(super) fn get_or_begin(&mut self, pid: u32, at: Nanos) -> &mut Process {
        if !self.living.contains_key(&pid) {
            if self.settings.is_system_wide {
                self.adopt(pid, Origin::SystemWide, at);
            } else {
                let process = self.begin(pid, ProcessId::NONE, Origin::Launched, at, false);
                (process.history.inherits_agent, process.are_maps_stale) = (true, true);
            }
        }
        self.living.get_mut(&pid).expect("it has just been begun")
    }

    /// Takes a sample as evidence of a process. Unless every process is recorded, the kernel gives only the program's
    /// samples, so an unknown pid is one whose fork was among the records that it dropped.
    #[inline]
    pub fn note_sample(&mut self, pid: u32, at: Nanos) {
        let may_be_missed = self.has_missed_records && !self.settings.is_system_wide;
        if may_be_missed && !self.living.contains_key(&pid) && !self.recently_ended.contains_key(&pid) {
            self.adopt(pid, Origin::Launched, at);
            self.get_or_begin(pid, at).history.inherits_agent = true;
        }
    }

    pub(super) fn end_agent(&mut self, pid: u32, at: Nanos) {
        if let Some(process) = self.living.get_mut(&pid)
            && std::mem::take(&mut process.has_agent)
        {
            self.changes.push(ProcessChange::AgentEnded { process: process.subject.id, at });
        }
    }

    /// Ends a process, if it has not ended already.
    pub fn end(&mut self, pid: u32, at: Nanos) {
        self.remove(pid, at, Ending::Reported);
    }

    /// The same for one that had exited by `at`, though it is not known when.
    pub fn found_gone(&mut self, pid: u32, at: Nanos) {
        self.remove(pid, at, Ending::Noticed);
    }

    /// For the end of the recording.
    pub fn end_all(&mut self, at: Nanos) {
        for pid in self.living.keys().copied().collect::<Vec<_>>() {
            self.remove(pid, at, Ending::CutShort);
        }
    }

    fn remove(&mut self, pid: u32, at: Nanos, ending: Ending) {
        self.end_agent(pid, at);
        let Some(Process { subject, history, threads, .. }) = self.living.remove(&pid) else { return };
        self.recently_ended.insert(pid, at);
        let (tids, next_program) = (threads.tids(), self.obstacles.remove(&pid));
        let ended = EndedProcess { subject, history, at, ending, tids, next_program };
        self.changes.push(ProcessChange::Ended(Box::new(ended)));
    }

    /// The kernel has dropped some of its records, or is about to.
    pub fn missed_records(&mut self) {
        self.has_missed_records = true;
        for process in self.living.values_mut() {
            process.are_maps_stale = true;
        }
    }

    /// Called when an agent reports a newly loaded library. Without perf events, the process's mappings must then be
    /// read again.
    pub fn loaded_library(&mut self, pid: u32) {
        if let Some(process) = self.living.get_mut(&pid) {
            process.are_maps_stale |= !self.settings.has_task_records;
        }
    }

    /// See [`ProcessMaps::renew_generated`](crate::modules::ProcessMaps::renew_generated).
    pub fn renew_generated(&mut self, pid: u32, names: JitMap, at: Nanos) {
        if let (Some(process), Some(loader)) = (self.living.get_mut(&pid), &self.loader) {
            process.maps.renew_generated(names, at, loader);
        }
    }

    /// Publishes a snapshot of each set of mappings that has changed. With `poll` and no perf events, it first reads
    /// them all from /proc again.
    pub fn publish_maps(&mut self, now: Nanos, poll: bool) {
        let is_polled = !self.settings.has_task_records;
        for process in self.living.values_mut() {
            if process.are_maps_stale || (is_polled && poll) {
                process.read_maps(now, self.loader.as_ref());
                if is_polled {
                    process.maps.set_polled_at(now);
                }
            }
            process.maps.publish();
        }
    }

    /// The pids that have exited with no record or report of it.
    pub fn exited_unreported(&self) -> Vec<u32> {
        self.living.keys().copied().filter(|&pid| procfs::is_gone(pid)).collect()
    }

    /// Drops the processes, threads and mappings that ended too long ago for any event to refer to them.
    pub fn housekeeping(&mut self, now: Nanos) {
        let long_ago = Nanos(now.0.saturating_sub(RETENTION_NS));
        self.recently_ended.retain(|_, ended| *ended >= long_ago);
        for process in self.living.values_mut() {
            process.threads.housekeeping(long_ago);
            process.maps.forget_before(long_ago);
        }
        if let Some(loader) = &self.loader {
            loader.close_idle_files();
        }
    }
}
