//! The command line. Each command has a module, and returns an exit status or a [`Failure`].

#![forbid(unsafe_code)]

mod analyze;
mod booleans;
mod diff;
#[cfg(target_os = "linux")]
mod doctor;
mod export;
mod failure;
mod import;
mod inputs;
mod manuals;
mod merge;
mod output;
mod progress;
mod query;
mod record;
#[cfg(target_os = "linux")]
mod session;
mod stats;
#[cfg(target_os = "linux")]
mod symbolize;
mod units;
mod view;

use clap::{CommandFactory, Parser};
use failure::{Failure, USAGE, say};
use std::process::ExitCode;
use trace_analysis::text;
#[cfg(target_os = "linux")]
use trace_collector::Request;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: trace_collector::Allocator = trace_collector::Allocator;

/// A timeline tracer: an unmodified program's API calls, GPU work, CPU stacks and scheduling, on one clock.
#[derive(Parser)]
#[command(name = "trace", version, args_override_self = true)]
enum Command {
    /// Run a program and record it
    #[command(visible_alias = "profile")]
    Record(Box<record::Arguments>),
    /// Print reports on where the time went
    Stats(stats::Arguments),
    /// Say where the time went and why, with advice on what stands out
    #[command(alias = "analyse")]
    Analyze(analyze::Arguments),
    /// Compare two runs, and list what got slower or faster
    Diff(diff::Arguments),
    /// Answer a question in SQL
    Query(query::Arguments),
    /// Show the timeline in a browser
    View(view::Arguments),
    /// Convert a trace for Perfetto, SQL, flame graphs and other tools
    Export(export::Arguments),
    /// Turn a perf.data, a report of Nsight Systems, or torch.profiler's or another Chrome JSON trace, into a trace
    Import(import::Arguments),
    /// Put several traces on one timeline
    Merge(merge::Arguments),
    /// Start recording in a session that is stopped, as one is after --start-later
    #[cfg(target_os = "linux")]
    Start(session::Arguments),
    /// Stop recording in a session, write the trace and print its path. The program keeps running
    #[cfg(target_os = "linux")]
    Stop(session::Arguments),
    /// Write what a session has recorded so far, print the path, and keep recording
    #[cfg(target_os = "linux")]
    Snapshot(session::Arguments),
    /// List your recording sessions
    #[cfg(target_os = "linux")]
    Sessions(session::Listing),
    /// Add function names to a trace of stripped programs
    #[cfg(target_os = "linux")]
    Symbolize(symbolize::Arguments),
    /// Check what can be recorded on this machine, and say how to fix what cannot
    #[cfg(target_os = "linux")]
    Doctor(doctor::Arguments),
    /// Print a completion script for a shell
    Completions(manuals::Completions),
    #[command(hide = true)]
    Manuals(manuals::Manuals),
    #[command(hide = true)]
    ViewRecording(view::companion::Arguments),
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Relay(record::relay::Arguments),
}

fn main() -> ExitCode {
    let words = booleans::attach_values(std::env::args_os().collect(), Command::command());
    let usage_status = if words.get(1).is_some_and(|word| word == "record" || word == "profile") {
        record::RECORDER_FAILED
    } else {
        USAGE
    };
    let result = match Command::try_parse_from(&words) {
        Ok(Command::Record(arguments)) => record::run(*arguments, &words[2..]),
        #[cfg(target_os = "linux")]
        Ok(Command::Relay(arguments)) => record::relay::run(arguments),
        Ok(Command::Stats(arguments)) => stats::run(arguments),
        Ok(Command::Export(arguments)) => export::run(arguments),
        #[cfg(target_os = "linux")]
        Ok(Command::Start(arguments)) => session::request(Request::Start, arguments),
        #[cfg(target_os = "linux")]
        Ok(Command::Stop(arguments)) => session::request(Request::Stop, arguments),
        #[cfg(target_os = "linux")]
        Ok(Command::Snapshot(arguments)) => session::request(Request::Snapshot, arguments),
        #[cfg(target_os = "linux")]
        Ok(Command::Sessions(arguments)) => session::list(arguments),
        Ok(Command::Import(arguments)) => import::run(arguments),
        Ok(Command::Merge(arguments)) => merge::run(arguments),
        Ok(Command::Analyze(arguments)) => analyze::run(arguments),
        Ok(Command::Query(arguments)) => query::run(arguments),
        Ok(Command::Diff(arguments)) => diff::run(arguments),
        Ok(Command::Completions(arguments)) => manuals::completions(arguments, Command::command()),
        Ok(Command::Manuals(arguments)) => manuals::manuals(arguments, Command::command()),
        #[cfg(target_os = "linux")]
        Ok(Command::Doctor(arguments)) => doctor::run(arguments),
        Ok(Command::View(arguments)) => view::run(arguments),
        Ok(Command::ViewRecording(arguments)) => view::companion::run(arguments),
        #[cfg(target_os = "linux")]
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

#[cfg(test)]
mod tests {
    use super::*;

    fn rewrite(line: &str) -> String {
        let words = booleans::attach_values(line.split(' ').map(Into::into).collect(), Command::command());
        words.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn only_a_literal_value_before_the_program_is_attached() {
        assert_eq!(
            rewrite("t record -f true --stats false ./app -f true x"),
            "t record -f=true --stats=false ./app -f true x"
        );
        assert_eq!(rewrite("t record -o out -vf false true"), "t record -o out -vf=false true");
        assert_eq!(rewrite("t export a.trace -f true"), "t export a.trace -f=true");
        assert_eq!(rewrite("t record -a -o x -f false"), "t record -a -o x -f=false");
        for unchanged in
            ["t record -f ./app true x", "t record -f true", "t record -f -- true x", "t record -of true x"]
        {
            assert_eq!(rewrite(unchanged), unchanged);
        }
    }
}
