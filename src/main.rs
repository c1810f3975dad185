//! The command line. Each command has a module, and returns an exit status or a [`Failure`].

#![forbid(unsafe_code)]

mod booleans;
mod destination;
mod doctor;
mod export;
mod inputs;
mod record;
mod stats;
mod symbolize;
mod units;
mod view;

use clap::{CommandFactory, Parser};
use std::io::{self, Write};
use std::process::ExitCode;
use trace_analysis::text;

/// A timeline tracer: an unmodified program's API calls, GPU work, CPU stacks and scheduling, on one clock.
#[derive(Parser)]
#[command(name = "trace", version, args_override_self = true)]
enum Command {
    /// Run a program and record it
    #[command(visible_alias = "profile")]
    Record(Box<record::Arguments>),
    /// Say where the time went
    Stats(stats::Arguments),
    /// Show the timeline in a browser
    View(view::Arguments),
    /// Write a trace's events for other tools
    Export(export::Arguments),
    /// Add function names to a trace of stripped programs
    Symbolize(symbolize::Arguments),
    /// Say what can be recorded here, and the fix for what cannot
    Doctor(doctor::Arguments),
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
