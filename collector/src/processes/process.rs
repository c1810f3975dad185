//! One program in one pid.

use crate::modules::{AGENT_PREFIX, Loader, ProcessMaps};
use crate::output::Catalog;
use crate::procfs::{self, Mapping};
use crate::threads::Threads;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use trace_format::{Nanos, ProcessId};
use trace_protocol::Obstacle;
use trace_vocabulary::Api;

/// The most API libraries to remember for one process, which could otherwise keep mapping more.
const MAX_LIBRARIES: usize = 256;

/// How a process came to be in the recording. Its descendants share it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Launched,
    Attached,
    /// It is unrelated to the program, and was seen only because every process is being recorded.
    SystemWide,
}

/// What identifies a process in a message.
#[derive(Clone, Default)]
pub struct ProcessIdentity {
    pub id: ProcessId,
    pub pid: u32,
    pub name: String,
    pub path: PathBuf,
}

impl std::fmt::Display for ProcessIdentity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.pid {
            0 => write!(f, "{} (which ended before its pid could be found)", self.name),
            pid => write!(f, "{} (pid {pid})", self.name),
        }
    }
}

impl ProcessIdentity {
    pub fn describe(&mut self, name: &str, path: &Path, catalog: &Catalog) {
        (self.name, self.path) = (name.into(), path.into());
        catalog.with(|catalog| {
            let (name, path) = (catalog.passing_text(name), catalog.passing_text(&path.to_string_lossy()));
            catalog.update_process(self.id, |stored| (stored.name, stored.path) = (name, path));
        });
    }
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The little that the process table needs to know about what a process's agent has sent.
#[derive(Clone, Copy, Default)]
pub struct AgentStatus {
    /// It has sent events other than blocking calls.
    pub has_own_events: bool,
    /// The process has done something that will stop the agent from loading in its future children.
    pub obstacle_for_children: Option<Obstacle>,
}

/// What is known about whether the agent was loaded into a process, and if not, why.
#[derive(Default)]
pub struct AgentHistory {
    pub origin: Origin,
    /// It was forked, and has not run a program of its own.
    pub is_fork: bool,
    /// It inherited its parent's agent through a fork, though that agent may not have sent a hello yet.
    pub inherits_agent: bool,
    /// Something that an ancestor did which stops the agent from loading.
    pub inherited_obstacle: Option<Obstacle>,
    pub had_agent: bool,
    /// The loader mapped the agent's library, whether or not that went on to start.
    pub has_mapped_agent: bool,
    /// Why its arena could not be mapped.
    pub arena_error: Option<String>,
    /// The libraries of traceable APIs that it mapped, with their addresses.
    pub libraries: Vec<(Api, PathBuf, Range<u64>)>,
}

pub struct Process {
    pub subject: ProcessIdentity,
    pub threads: Arc<Threads>,
    pub maps: ProcessMaps,
    pub history: AgentHistory,
    /// The recorder has forked it, and it has not yet exec'd the program.
    pub is_launching: bool,
    /// How many threads the kernel says that it has. `None` when we did not see it begin.
    pub(super) thread_count: Option<u32>,
    /// It may have mappings that are not in `maps`, so they must be read from /proc.
    pub(super) are_maps_stale: bool,
    pub(super) has_agent: bool,
    pub(super) agent_status: AgentStatus,
}

impl Process {
    pub(super) fn new(threads: Arc<Threads>, origin: Origin) -> Self {
        Self {
            subject: ProcessIdentity { id: threads.process, pid: threads.pid, ..ProcessIdentity::default() },
            threads,
            maps: ProcessMaps::default(),
            history: AgentHistory { origin, ..AgentHistory::default() },
            is_launching: false,
            thread_count: Some(1),
            are_maps_stale: false,
            has_agent: false,
            agent_status: AgentStatus::default(),
        }
    }

    pub(super) fn describe(&mut self, name: &str, path: &Path, catalog: &Catalog) {
        self.subject.describe(name, path, catalog);
        self.threads.set_default_name(catalog.passing_text(name));
    }

    /// Whether its life so far is only the moment between a fork and an exec.
    pub(super) fn is_bare_fork(&self) -> bool {
        self.history.is_fork && !self.agent_status.has_own_events
    }

    pub(super) fn obstacle_for_children(&self) -> Option<Obstacle> {
        let is_recorder = (self.subject.name == "trace").then_some(Obstacle::OtherRecorder);
        self.history.inherited_obstacle.or(self.agent_status.obstacle_for_children).or(is_recorder)
    }

    /// Adds a mapping. There is no `loader` when no stacks are recorded, and then only the libraries of APIs are noted.
    pub(super) fn map(&mut self, mapped: &Mapping, is_new: bool, at: Nanos, loader: Option<&Loader>) {
        self.history.has_mapped_agent |= file_name(&mapped.path).contains(AGENT_PREFIX);
        // A forked child's libraries were hooked, or not, in its parent.
        let api =
            Api::of_library(mapped.path.as_os_str().as_encoded_bytes()).filter(|_| !self.history.is_fork);
        if let Some(library) = api.map(|api| (api, mapped.path.clone(), mapped.addresses.clone()))
            && self.history.libraries.len() < MAX_LIBRARIES
            && !self.history.libraries.contains(&library)
        {
            self.history.libraries.push(library);
        }
        if let Some(loader) = loader {
            self.maps.insert(self.subject.pid, mapped, is_new, at, loader);
        }
    }

    /// Reads its mappings from /proc, for when perf records are missing.
    pub(super) fn read_maps(&mut self, now: Nanos, loader: Option<&Loader>) {
        for mapped in procfs::mappings(self.subject.pid) {
            self.map(&mapped, false, now, loader);
        }
        self.are_maps_stale = false;
    }
}
