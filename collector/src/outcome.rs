//! What a recording reports to its caller: why it could not start, its progress, and its result.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fmt, io};
use trace_format::Overhead;
use trace_vocabulary::{Api, Source, WarningCode};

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

/// Receives progress and messages during a recording.
pub trait Observer {
    /// Called a few times a second while the program runs.
    fn progress(&mut self, elapsed: Duration, events: u64, file_bytes: u64);
    /// Called after the program has ended, while names are looked up. `done` of `total` addresses have been.
    fn finishing(&mut self, done: u64, total: u64);
    /// Something that the user should see now.
    fn notice(&mut self, message: &str);
    /// A message for `-v`. Level 1 is about the recorder, and level 2 about the agent.
    fn detail(&mut self, level: u8, message: fmt::Arguments);
}

/// A warning, as it is also stored in the trace.
#[derive(Clone, Debug)]
pub struct Warning {
    pub code: WarningCode,
    pub message: String,
}

/// How far an API was used and traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiState {
    /// The number of its calls, ranges and marks that were recorded or lost.
    Used(u64),
    NeverCalled,
    /// It was asked for a driver or a device, and had none.
    NoDevice,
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
    /// `None` if it was written to the file that was passed to `Recorder::start`.
    pub path: Option<std::path::PathBuf>,
    pub duration: Duration,
    pub bytes: u64,
    /// How many events it has from each source.
    pub events: BTreeMap<Source, u64>,
    pub lost: u64,
    pub warnings: Vec<Warning>,
}

/// How a recording ended.
pub struct Outcome {
    /// The program's exit status, or 128 plus its signal. `None` when the recording ended first, or there was none.
    pub status: Option<i32>,
    /// The program was killed by a SIGINT that the recorder got too, as from Ctrl-C.
    pub was_interrupted: bool,
    /// One for each window, or for the whole run.
    pub traces: Vec<WrittenTrace>,
    /// Errors that left a trace unwritten or incomplete.
    pub write_errors: Vec<String>,
    pub apis: Vec<(Api, ApiState)>,
    /// What the whole run cost.
    pub overhead: Overhead,
    /// For a rank of a job that was left running. Its launcher would take our exit for the rank's, so call this last. It
    /// passes signals on until the program ends, and gives its status.
    pub wait_for_rank: Option<Box<dyn FnOnce() -> i32>>,
}
