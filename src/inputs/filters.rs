//! The flags that choose which events a command looks at.

use super::lists::{self, List, ListOf};
use crate::failure::{Failure, say};
use crate::units;
use std::time::Duration;
use trace_analysis::{Input, Selection, text};
use trace_format::{Nanos, Window};
use trace_vocabulary::WarningCode;

#[derive(clap::Args)]
pub struct Scope {
    /// Leave out events that end before this time: seconds from the start, or a number with a unit
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    from: Option<Duration>,
    /// Leave out events that start after this time
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    to: Option<Duration>,
    /// Keep only these processes
    #[arg(long, value_name = "PID", value_parser = ListOf(clap::value_parser!(u32)))]
    pid: Vec<List<u32>>,
    /// Keep only the processes of this rank
    #[arg(long)]
    rank: Option<u32>,
    /// Show the native frames of Python's interpreter in call trees and flame graphs, and name native functions in findings
    #[arg(long)]
    interpreter_frames: bool,
}

#[derive(clap::Args)]
pub struct Filters {
    #[command(flatten)]
    scope: Scope,
    /// Keep only these threads, and the GPU work that they launched
    #[arg(long, value_name = "TID", value_parser = ListOf(clap::value_parser!(u32)))]
    tid: Vec<List<u32>>,
    /// Keep only what a thread did while it was inside a range of this name, and the GPU work that it launched there
    #[arg(long, value_name = "RANGE")]
    within: Option<String>,
}

impl From<Scope> for Filters {
    fn from(scope: Scope) -> Self {
        Self { scope, tid: Vec::new(), within: None }
    }
}

impl Filters {
    pub fn selection(self, inputs: &[Input]) -> Result<Selection, Failure> {
        let Self { scope: Scope { from, to, pid, rank, interpreter_frames }, tid, within } = self;
        let (pids, tids) = (lists::items(&pid), lists::items(&tid));
        let moment = |time: Duration| Nanos(time.as_nanos() as u64).min(Nanos::MAX);
        let window = Window { from: from.map_or(Nanos(0), moment), to: to.map_or(Nanos::MAX, moment) };
        if window.from > window.to {
            return Err(Failure::usage("--from is later than --to; swap them, or check their units".into()));
        }
        let mut selection = Selection { window, pids, rank, tids, interpreter_frames, within: None };
        check_ids(&selection, inputs)?;
        if let Some(name) = within {
            selection.keep_within(inputs, &name).map_err(Failure::usage)?;
        }
        if window != Window::ALL && !inputs.iter().any(|input| selection.has_any_event(&input.trace)) {
            say(&text::warning(WarningCode::NoEvents.name(), &describe_empty(&selection, inputs)));
        }
        Ok(selection)
    }
}

/// Refuses a pid, a tid or a rank that no input has.
pub fn check_ids(Selection { pids, tids, rank, .. }: &Selection, inputs: &[Input]) -> Result<(), Failure> {
    let catalogs = || inputs.iter().map(|input| input.trace.catalog());
    let has_pid = |pid| catalogs().any(|catalog| catalog.processes().any(|(_, process)| process.pid == pid));
    let has_tid = |tid| catalogs().any(|catalog| catalog.threads().any(|(_, thread)| thread.tid == tid));
    if let Some(pid) = pids.iter().find(|&&pid| !has_pid(pid)) {
        let owner = catalogs().find_map(|catalog| {
            let (_, thread) = catalog.threads().find(|(_, thread)| thread.tid == *pid)?;
            Some(catalog[thread.process].pid)
        });
        if let Some(owner) = owner {
            return Err(Failure::usage(format!("{pid} is a thread; its process is --pid {owner}")));
        }
        return Err(Failure::usage(format!(
            "no process with pid {pid} was recorded; `trace stats FILE -r summary -f json` lists them"
        )));
    }
    if let Some(tid) = tids.iter().find(|&&tid| !has_tid(tid)) {
        return Err(Failure::usage(format!(
            "no thread with tid {tid} was recorded; `trace stats FILE -r thread_sum` lists them"
        )));
    }
    let has_rank = |rank| {
        catalogs()
            .any(|catalog| catalog.processes().any(|(_, process)| catalog[process.rank].parse() == Ok(rank)))
    };
    if let Some(rank) = rank.filter(|&rank| !has_rank(rank)) {
        return Err(Failure::usage(format!(
            "no process of rank {rank} was recorded; `trace stats FILE -r rank_sum` lists the ranks"
        )));
    }
    Ok(())
}

/// Says that the window holds no events, and which times do.
fn describe_empty(selection: &Selection, inputs: &[Input]) -> String {
    let spans = || inputs.iter().map(|input| input.trace.span());
    let first = spans().map(|span| span.from).min().unwrap_or_default();
    let last = spans().map(|span| span.to).max().unwrap_or_default();
    let seconds = |at: Nanos| at.0 as f64 / 1e9;
    let is_filtered = !(selection.pids.is_empty() && selection.tids.is_empty());
    let whose = if is_filtered { " of the chosen processes and threads" } else { "" };
    let why = if first > Nanos(0) { ", since an import keeps the times that it had" } else { "" };
    format!(
        "there are no events{whose} in the window of --from and --to\n\
         the recording runs from {} s to {} s{why}\n\
         choose a window within those times, or a wider one",
        seconds(first),
        seconds(last)
    )
}
