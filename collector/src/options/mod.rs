//! What to record, and how.

mod apis;
mod plan;
mod user;

pub use apis::{apis_of_kind, join_words};
pub use plan::{CapturePlan, RangeEnd, RangeName, SnapshotRule, Trigger};
pub use user::User;

use std::ffi::OsString;
use std::time::Duration;
use trace_format::Compression;
use trace_protocol::GpuDetail;
use trace_vocabulary::{Api, ApiKind, Apis};

/// Whose CPU events to record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The launched program, the process that is attached to, and their descendants.
    ProcessTree,
    SystemWide,
}

/// How to find a sample's callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backtrace {
    /// As `Dwarf`, unless there is too little locked memory to copy stacks.
    Auto,
    Dwarf,
    FramePointers,
    /// No callers are recorded, for samples or for blocking calls.
    None,
}

/// Which NVTX domains to record. The default one is called `default`.
#[derive(Clone, Debug, Default)]
pub struct DomainFilter {
    /// At most [`DomainFilter::MAX`].
    pub names: Vec<String>,
    /// If true, only the named domains are recorded. If false, they are left out.
    pub only: bool,
}

impl DomainFilter {
    pub const MAX: usize = trace_protocol::Domains::MAX;
}

/// What to record of a Python program.
#[derive(Clone, Copy, Debug, Default)]
pub struct PythonOptions {
    /// How often to sample Python threads with their frames. With `None` they are sampled as any other thread is.
    pub sampling_hz: Option<u32>,
    /// Whether a program that is known to be Python has its other threads sampled no more often than that.
    pub limits_other_threads: bool,
    /// The user has said that the program runs Python.
    pub is_expected: bool,
    /// Whether calls and operators have Python stacks.
    pub has_call_stacks: bool,
    pub has_operator_shapes: bool,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// A running process to record.
    pub pid: Option<u32>,
    /// Whether to record the descendants that it has already, too.
    pub has_children: bool,
    /// Whether to take the stack of each thread that blocks, where no agent would.
    pub blocked_stacks: bool,
    /// The program to launch and its arguments, or nothing.
    pub command: Vec<OsString>,
    /// The user to run the program as, if not the recorder's own.
    pub user: Option<User>,
    /// The agent, as a shared library.
    pub agent: &'static [u8],
    /// The APIs that the user named with `-t`. `None` traces the default ones, and does not warn about those that go unused.
    pub apis: Option<Apis>,
    /// APIs that were asked for by flags of their own, and default ones that were turned off.
    pub added_apis: Apis,
    pub removed_apis: Apis,
    pub python: PythonOptions,
    pub samples: Option<Scope>,
    pub sampling_hz: u32,
    pub backtrace: Backtrace,
    /// How much of the stack a sample copies. A multiple of 8, below 64 KiB.
    pub stack_bytes: usize,
    /// Where to look for debug files, besides the system's places.
    pub symbol_folders: Vec<std::path::PathBuf>,
    pub switches: Option<Scope>,
    /// Whether to poll counters.
    pub counters: bool,
    /// Blocking calls that take less than this are not recorded.
    pub shortest_call: Duration,
    pub domains: DomainFilter,
    /// Which windows of the run to keep. `None` keeps the whole run.
    pub capture: Option<CapturePlan>,
    /// How long to record for. With capture windows, it is counted from the start of the first one.
    pub duration: Option<Duration>,
    /// The signal for the program when the duration is up.
    pub kill: Option<i32>,
    pub waits_for_orphans: bool,
    /// Environment variables to set for the program. If a name is repeated, its last value is used.
    pub variables: Vec<(String, String)>,
    pub wait_when_full: bool,
    pub ring_bytes: usize,
    /// Whether to time each node of a CUDA graph rather than the whole.
    pub graph_nodes: bool,
    pub gpu_detail: GpuDetail,
    /// The CUPTI to use, or its folder, as an absolute path.
    pub cupti: Option<std::path::PathBuf>,
    pub compression: Compression,
    /// `--max-overhead`, as a share of the program's CPU time from 0 to 1.
    pub max_overhead: Option<f64>,
    /// The names and values given with `--meta`, to store in the trace.
    pub facts: Vec<(String, String)>,
}

/// No program, and nothing from the kernel. The defaults that users get are those of the command line.
impl Default for Options {
    fn default() -> Self {
        Self {
            pid: None,
            has_children: false,
            blocked_stacks: false,
            command: Vec::new(),
            user: None,
            agent: &[],
            apis: None,
            added_apis: Apis::default(),
            removed_apis: Apis::default(),
            python: PythonOptions::default(),
            samples: None,
            sampling_hz: 0,
            backtrace: Backtrace::None,
            stack_bytes: 0,
            symbol_folders: Vec::new(),
            switches: None,
            counters: false,
            shortest_call: Duration::from_micros(1),
            domains: DomainFilter::default(),
            capture: None,
            duration: None,
            kill: None,
            waits_for_orphans: false,
            variables: Vec::new(),
            wait_when_full: false,
            ring_bytes: 64 << 20,
            graph_nodes: false,
            gpu_detail: GpuDetail::Passes,
            cupti: None,
            compression: Compression::Zstd,
            max_overhead: None,
            facts: Vec::new(),
        }
    }
}

impl Options {
    /// A running process is left untouched unless an API is named.
    pub fn traced_apis(&self) -> Apis {
        match (self.command.is_empty(), self.pid) {
            (false, _) => self.wanted_apis(),
            (true, Some(_)) => self.named_apis().iter().filter(|api| api.row().attaches).collect(),
            (true, None) => Apis::default(),
        }
    }

    /// The running process that the agent is to be loaded into.
    pub fn agent_target(&self) -> Option<u32> {
        self.pid.filter(|_| self.command.is_empty() && self.traced_apis() != Apis::default())
    }

    pub(crate) fn wants_blocked_stacks(&self) -> bool {
        self.blocked_stacks
            && self.switches.is_some()
            && self.backtrace != Backtrace::None
            && (self.pid.is_some() || self.is_system_wide())
    }

    /// Those that would be traced in a launched program.
    pub(crate) fn wanted_apis(&self) -> Apis {
        let is_default =
            |api: Api| self.apis.is_none() && api.row().flag.is_none() && !self.removed_apis.contains(api);
        Api::ALL.into_iter().filter(|&api| is_default(api) || self.named_apis().contains(api)).collect()
    }

    /// Those that the user asked for, and so expects events from.
    pub fn named_apis(&self) -> Apis {
        self.apis.unwrap_or_default().iter().chain(self.added_apis.iter()).collect()
    }

    pub(crate) fn python_sampling_hz(&self) -> Option<u32> {
        self.python.sampling_hz.filter(|_| self.samples.is_some() && self.backtrace != Backtrace::None)
    }

    pub(crate) fn traces_kind(&self, kind: ApiKind) -> bool {
        self.traced_apis().iter().any(|api| api.kind() == kind)
    }

    pub(crate) fn is_system_wide(&self) -> bool {
        [self.samples, self.switches].contains(&Some(Scope::SystemWide))
    }
}
