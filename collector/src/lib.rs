//! Launches a program and records it: drains the agent's rings and the kernel's perf buffers, puts them on
//! one clock, and writes a trace as it goes.
//!
//! * It trusts nothing that a traced process can write.
//! * The thread that drains never waits on a file, to write the trace or to read symbols.
//! * Its memory follows the number of live threads and distinct names, not the length of the run.
//! * Whatever it could not record, it says, from evidence.

#![deny(unsafe_code)]

mod agents;
mod clock;
mod cpu;
mod destination;
mod diagnosis;
mod doctor;
mod facts;
mod launch;
mod pipeline;
mod processes;
mod procfs;
mod recorder;
mod stacks;
mod symbols;
mod timeline;
mod windows;

#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use agents::trial::drain_arbitrary;
pub use destination::Destination;
pub use doctor::{Check, Health, check_up};
pub use facts::host;
pub use launch::User;
pub use recorder::Recorder;
pub use symbols::{Symbolized, symbolize};
pub use trace_ringbuf::{Api, Apis, GpuDetail};
pub use windows::{Alarm, Plan, RangeEnd, RangeName, Request, Trigger, sessions};

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;
use std::{fmt, io};
use trace_format::Compression;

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
    /// Neither samples nor blocking calls have any.
    None,
}

/// Which NVTX domains to record. The default one is called `default`.
#[derive(Clone, Debug, Default)]
pub struct DomainFilter {
    /// At most [`DomainFilter::MOST`].
    pub names: Vec<String>,
    /// Whether those are the ones to keep, rather than to leave out.
    pub only: bool,
}

impl DomainFilter {
    pub const MOST: usize = trace_ringbuf::Domains::MOST;
}

/// What to record, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// A running process to record.
    pub pid: Option<u32>,
    /// The program to launch and its arguments, or nothing.
    pub command: Vec<OsString>,
    /// Who runs it, if that is not the recorder's own user.
    pub user: Option<User>,
    /// The agent, as a shared library.
    pub agent: &'static [u8],
    /// The APIs that the user named. `None` follows them all, and expects none.
    pub apis: Option<Apis>,
    pub samples: Option<Scope>,
    pub sampling_hz: u32,
    pub backtrace: Backtrace,
    /// How much of the stack a sample copies. A multiple of 8, below 64 KiB.
    pub stack_bytes: usize,
    /// Where to look for debug files, besides the system's places.
    pub symbol_folders: Vec<std::path::PathBuf>,
    pub switches: Option<Scope>,
    /// Quicker blocking calls are left out.
    pub shortest_call: Duration,
    pub domains: DomainFilter,
    /// `None` keeps the whole run.
    pub windows: Option<Plan>,
    /// From the start of the first window, if there are any.
    pub duration: Option<Duration>,
    /// The signal for the program when the duration is up.
    pub kill: Option<i32>,
    pub waits_for_orphans: bool,
    /// To set for the program. The last of a name counts.
    pub variables: Vec<(String, String)>,
    pub wait_when_full: bool,
    pub ring_bytes: usize,
    /// Whether to time each node of a CUDA graph rather than the whole.
    pub graph_nodes: bool,
    pub gpu_detail: GpuDetail,
    /// The CUPTI to use, or its folder, as an absolute path.
    pub cupti: Option<std::path::PathBuf>,
    pub compression: Compression,
    /// Facts of the user's to store in the trace.
    pub facts: Vec<(String, String)>,
}

impl Options {
    pub fn traced_apis(&self) -> Apis {
        let all = if self.command.is_empty() { Apis::default() } else { Api::ALL.into_iter().collect() };
        all.iter().filter(|&api| self.apis.is_none_or(|named| named.contains(api))).collect()
    }

    fn is_system_wide(&self) -> bool {
        [self.samples, self.switches].contains(&Some(Scope::SystemWide))
    }
}

/// Why a recording could not begin.
#[derive(Debug)]
pub enum StartError {
    ProgramNotFound(String),
    ProgramNotRunnable(String),
    Recorder(String),
}

impl StartError {
    fn doing(what: &str) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Recorder(format!("cannot {what}: {error}"))
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::ProgramNotFound(text) | Self::ProgramNotRunnable(text) | Self::Recorder(text)) = self;
        f.write_str(text)
    }
}

impl std::error::Error for StartError {}

/// Hears how a recording is going.
pub trait Observer {
    /// Called a few times a second while the program runs.
    fn progress(&mut self, elapsed: Duration, events: u64, file_bytes: u64);
    /// The program has ended, and `done` of `total` steps of finishing the file are behind.
    fn finishing(&mut self, done: u64, total: u64);
    /// Something that the user should see now.
    fn notice(&mut self, message: &str);
    /// What the recorder (level 1) or the agent (level 2) did.
    fn detail(&mut self, level: u8, message: fmt::Arguments);
}

/// A warning, as it is also stored in the trace.
#[derive(Clone, Debug)]
pub struct Warning {
    pub code: String,
    pub message: String,
}

/// What became of an API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiState {
    /// So many calls, ranges and marks were recorded or lost.
    Used(u64),
    NeverCalled,
    NotHooked,
    NotLoaded,
    /// There was no way to see whether it was loaded.
    Unknown,
    /// It was left out with `-t`.
    NotAsked,
    /// No program was launched, so there was no agent.
    NeedsLaunch,
}

/// A trace that has been written.
#[derive(Debug)]
pub struct Written {
    /// `None` for the file that the recorder was given.
    pub path: Option<std::path::PathBuf>,
    pub duration: Duration,
    pub bytes: u64,
    /// By source: each API, `gpu`, `samples` and so on.
    pub events: BTreeMap<String, u64>,
    pub lost: u64,
    pub warnings: Vec<Warning>,
}

/// How a recording ended.
#[derive(Debug)]
pub struct Outcome {
    /// The program's exit status, or 128 plus its signal. `None` when the recording ended first, or there was none.
    pub status: Option<i32>,
    /// One for each window, or for the whole run.
    pub traces: Vec<Written>,
    /// Why some of that is missing or incomplete.
    pub write_errors: Vec<String>,
    pub apis: Vec<(Api, ApiState)>,
}
