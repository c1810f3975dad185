//! The command line. Each command has a module, and returns an exit status or a [`Failure`].

#![forbid(unsafe_code)]

mod analyze;
mod booleans;
mod diff;
mod doctor;
mod export;
mod import;
mod inputs;
mod manuals;
mod merge;
mod output;
mod progress;
mod record;
mod session;
mod stats;
mod symbolize;
mod units;
mod view;

use clap::{CommandFactory, Parser};
use std::io::{self, Write};
use std::process::ExitCode;
use trace_analysis::text;
use trace_collector::Request;

/// A timeline tracer: an unmodified program's API calls, GPU work, CPU stacks and scheduling, on one clock.
#[derive(Parser)]
#[command(name = "trace", version, args_override_self = true)]
enum Command {
    /// Run a program and record it
    #[command(visible_alias = "profile")]
    Record(Box<record::Arguments>),
    /// Say where the time went
    Stats(stats::Arguments),
    /// Say why the GPU was idle, and what else cost time
    Analyze(analyze::Arguments),
    /// Say what got slower or faster between two runs
    Diff(diff::Arguments),
    /// Show the timeline in a browser
    View(view::Arguments),
    /// Write a trace's events for other tools
    Export(export::Arguments),
    /// Turn an SQLite export of Nsight Systems into a trace
    Import(import::Arguments),
    /// Put several traces on one timeline
    Merge(merge::Arguments),
    /// Start recording in a session that is waiting
    Start(session::Arguments),
    /// Stop recording in a session, write the trace and print its path. The program keeps running
    Stop(session::Arguments),
    /// Write what a session has recorded so far, print the path, and keep recording
    Snapshot(session::Arguments),
    /// List your recording sessions
    Sessions(session::Listing),
    /// Add function names to a trace of stripped programs
    Symbolize(symbolize::Arguments),
    /// Check what can be recorded on this machine, and say how to fix what cannot
    Doctor(doctor::Arguments),
    /// Print a shell's completions
    Completions(manuals::Completions),
    #[command(hide = true)]
    Manuals(manuals::Manuals),
}

/// The status for a usage error or an unreadable input, outside `record`.
const USAGE: u8 = 2;

/// What went wrong and what to do, and the status to exit with.
struct Failure {
    message: String,
    status: u8,
}

impl Failure {
    fn usage(message: String) -> Self {
        Self { message, status: USAGE }
    }
}

/// Prints to stderr. Unlike `eprintln!`, it does not panic when nobody is listening.
fn say(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// A closed pipe ends a command quietly.
fn finish_writing(result: io::Result<()>, destination: &str) -> Result<u8, Failure> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::usage(format!("cannot write {destination}: {error}")))
        }
        _ => Ok(0),
    }
}

fn main() -> ExitCode {
    let words = booleans::attach_values(std::env::args_os().collect(), Command::command());
    let usage_status = if words.get(1).is_some_and(|word| word == "record" || word == "profile") {
        record::RECORDER_FAILED
    } else {
        USAGE
    };
    let result = match Command::try_parse_from(words) {
        Ok(Command::Record(arguments)) => record::run(*arguments),
        Ok(Command::Stats(arguments)) => stats::run(arguments),
        Ok(Command::Export(arguments)) => export::run(arguments),
        Ok(Command::Start(arguments)) => session::request(Request::Start, arguments),
        Ok(Command::Stop(arguments)) => session::request(Request::Stop, arguments),
        Ok(Command::Snapshot(arguments)) => session::request(Request::Snapshot, arguments),
        Ok(Command::Sessions(arguments)) => session::list(arguments),
        Ok(Command::Import(arguments)) => import::run(arguments),
        Ok(Command::Merge(arguments)) => merge::run(arguments),
        Ok(Command::Analyze(arguments)) => analyze::run(arguments),
        Ok(Command::Diff(arguments)) => diff::run(arguments),
        Ok(Command::Completions(arguments)) => manuals::completions(arguments),
        Ok(Command::Manuals(arguments)) => manuals::manuals(arguments),
        Ok(Command::Doctor(arguments)) => doctor::run(arguments),
        Ok(Command::View(arguments)) => view::run(arguments),
        Ok(Command::Symbolize(arguments)) => symbolize::run(arguments),
        Err(error) => {
            let _ = error.print();
            Ok(if error.use_stderr() { usage_status } else { 0 })
        }
    };
    ExitCode::from(result.unwrap_or_else(|Failure { message, status }| {
        say(&format!("trace: {}", message.lines().map(text::inert).collect::<Vec<_>>().join("\n")));
        status
    }))
}
