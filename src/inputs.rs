//! What the commands that read traces have in common.

use crate::failure::{Failure, say};
use crate::units;
use std::path::{Path, PathBuf};
use std::time::Duration;
use trace_analysis::{Input, Selection, text};
use trace_format::{Nanos, Window};

pub fn open(path: &Path) -> Result<Input, Failure> {
    Ok(open_all(&[path.into()])?.remove(0))
}

pub fn open_all(paths: &[PathBuf]) -> Result<Vec<Input>, Failure> {
    let explain = |path: &PathBuf, error| {
        let (name, meant) = (path.display(), path.with_added_extension("trace"));
        let hint = match path.extension().and_then(|ending| ending.to_str()) {
            _ if meant.is_file() => format!("; did you mean {}?", meant.display()),
            Some("sqlite") if path.is_file() => ", or convert this one with `trace import`".into(),
            Some("nsys-rep") if path.with_extension("trace").is_file() => {
                format!("; did you mean {}?", path.with_extension("trace").display())
            }
            _ => String::new(),
        };
        Failure::usage(format!("cannot read {name}: {error}{hint}"))
    };
    paths
        .iter()
        .zip(Input::open_all(paths))
        .map(|(path, input)| input.map_err(|error| explain(path, error)))
        .collect()
}

/// Prints the traces' warnings. Call it last, since damage is found as a file is read.
pub fn repeat_warnings(inputs: &[Input]) {
    for warning in inputs.iter().flat_map(Input::warnings) {
        say(&text::warning(&warning.code, &warning.message));
    }
}

pub fn existing(text: &str) -> Result<PathBuf, String> {
    std::fs::canonicalize(text).map_err(|error| format!("{error}; check the path"))
}

/// Adds `.trace` unless it is there.
pub fn with_extension(path: PathBuf) -> PathBuf {
    if path.as_os_str().as_encoded_bytes().ends_with(b".trace") {
        path
    } else {
        path.with_added_extension("trace")
    }
}

#[derive(clap::Args)]
pub struct Scope {
    /// Leave out events that end before this time: seconds from the start, or a number with a unit
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    from: Option<Duration>,
    /// Leave out events that start after this time
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    to: Option<Duration>,
    /// Keep only these processes
    #[arg(long, value_name = "PID", value_delimiter = ',')]
    pid: Vec<u32>,
}

#[derive(clap::Args)]
pub struct Filters {
    #[command(flatten)]
    scope: Scope,
    /// Keep only these threads, and the GPU work that they launched
    #[arg(long, value_name = "TID", value_delimiter = ',')]
    tid: Vec<u32>,
}

impl From<Scope> for Filters {
    fn from(scope: Scope) -> Self {
        Self { scope, tid: Vec::new() }
    }
}

impl Filters {
    pub fn selection(self, inputs: &[Input]) -> Result<Selection, Failure> {
        let Self { scope: Scope { from, to, pid: pids }, tid: tids } = self;
        let moment = |time: Duration| Nanos(time.as_nanos() as u64).min(Nanos::MAX);
        let window = Window { from: from.map_or(Nanos(0), moment), to: to.map_or(Nanos::MAX, moment) };
        if window.from > window.to {
            return Err(Failure::usage("--from is later than --to; swap them, or check their units".into()));
        }
        let catalogs = || inputs.iter().map(|input| input.trace.catalog());
        let has_pid =
            |pid| catalogs().any(|catalog| catalog.processes().any(|(_, process)| process.pid == pid));
        let has_tid = |tid| catalogs().any(|catalog| catalog.threads().any(|(_, thread)| thread.tid == tid));
        if let Some(pid) = pids.iter().find(|&&pid| !has_pid(pid)) {
            return Err(Failure::usage(format!(
                "no process with pid {pid} was recorded; `trace stats FILE -r summary -f json` lists them"
            )));
        }
        if let Some(tid) = tids.iter().find(|&&tid| !has_tid(tid)) {
            return Err(Failure::usage(format!(
                "no thread with tid {tid} was recorded; `trace stats FILE -r thread_sum` lists them"
            )));
        }
        Ok(Selection { window, pids, tids })
    }
}
