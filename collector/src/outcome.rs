//! What the caller hears of a recording: as it starts, as it goes, and when it has ended.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fmt, io};
use trace_format::Overhead;
use trace_vocabulary::{Api, WarningCode};

/// Why a recording could not begin.
#[derive(Debug)]
pub enum StartError {
    ProgramNotFound(String),
    ProgramNotRunnable(String),
    Recorder(String),
}

impl StartError {
    pub(crate) fn doing(what: &str) -> impl FnOnce(io::Error) -> Self {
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
    pub code: WarningCode,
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
pub struct WrittenTrace {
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
    pub traces: Vec<WrittenTrace>,
    /// Why some of that is missing or incomplete.
    pub write_errors: Vec<String>,
    pub apis: Vec<(Api, ApiState)>,
    /// What the whole run cost.
    pub overhead: Overhead,
}
