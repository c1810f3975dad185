//! Shows a recording's progress and its closing summary. The program is using the terminal, so progress goes in the
//! terminal's title.

use crate::failure::say;
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;
use trace_analysis::text;
use trace_collector::{ApiState, Observer, Outcome, WrittenTrace};
use trace_vocabulary::{Source, WarningCode};

const TITLE_PERIOD: Duration = Duration::from_millis(500);
const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b]2;\x07\x1b[23;2t";

pub struct Console {
    verbosity: u8,
    has_title: bool,
    /// When the title was last set.
    titled: Option<Duration>,
    bar: Option<ProgressBar>,
}

impl Console {
    pub fn new(verbosity: u8) -> Self {
        let capable = std::env::var("TERM").is_ok_and(|term| !matches!(term.as_str(), "" | "dumb" | "linux"));
        Self { verbosity, has_title: capable && io::stderr().is_terminal(), titled: None, bar: None }
    }

    fn clear_bar(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    /// Puts the terminal back as it was.
    pub fn clear(&mut self) {
        if self.titled.take().is_some() {
            let _ = io::stderr().write_all(RESTORE_TITLE.as_bytes());
        }
        self.clear_bar();
    }
}

impl Observer for Console {
    fn progress(&mut self, elapsed: Duration, events: u64, file_bytes: u64) {
        // A job in the background must leave the terminal alone.
        let in_front = || rustix::termios::tcgetpgrp(io::stderr()) == Ok(rustix::process::getpgrp());
        if self.has_title && elapsed >= self.titled.unwrap_or_default() + TITLE_PERIOD && in_front() {
            let save = if self.titled.replace(elapsed).is_none() { SAVE_TITLE } else { "" };
            let (seconds, events, size) =
                (elapsed.as_secs(), text::count(events), text::size(file_bytes as f64));
            // In one write, so that the program's output cannot land inside it.
            let _ = io::stderr().write_all(
                format!("{save}\x1b]2;trace: {seconds} s, {events} events, {size}\x07").as_bytes(),
            );
        }
    }

    fn finishing(&mut self, done: u64, total: u64) {
        let style = ProgressStyle::with_template("trace: looking up function names {wide_bar} {percent}%");
        let bar =
            || ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.bar.get_or_insert_with(bar).set_position(done);
    }

    fn notice(&mut self, message: &str) {
        self.clear_bar();
        say(&format!("trace: {}", text::inert(message)));
    }

    fn detail(&mut self, level: u8, message: fmt::Arguments) {
        if level <= self.verbosity {
            self.notice(&message.to_string());
        }
    }
}

/// Such as `12 nvtx, 340 samples`, in alphabetical order.
pub fn event_counts(events: &BTreeMap<Source, u64>) -> String {
    let by_name: BTreeMap<_, _> = events.iter().map(|(source, &count)| (source.name(), count)).collect();
    text::event_counts(by_name.into_iter())
}

/// Prints the summary that ends every recording. It describes the last trace, since earlier ones were announced as they
/// were written.
pub fn print_summary(path: &Path, outcome: &Outcome) {
    let events_in_last_trace = |api| {
        outcome.traces.last().and_then(|trace| trace.events.get(&Source::Api(api))).copied().unwrap_or(0)
    };
    let states = outcome.apis.iter().filter(|(api, _)| api.is_gpu()).map(|(api, state)| {
        let state = match state {
            ApiState::Used(_) => &format!("{} events", text::count(events_in_last_trace(*api))),
            ApiState::NeverCalled => "loaded but never called",
            ApiState::NoDevice => "found no device",
            ApiState::NotHooked => "loaded but not hooked",
            ApiState::NotLoaded => "not loaded",
            ApiState::Unknown => "unknown",
            ApiState::NotAsked => "left out by -t",
            ApiState::NeedsLaunch => "not traced in a running process",
        };
        format!("{} {state}", api.title())
    });
    if let [earlier @ .., WrittenTrace { path: own, duration, bytes, events, lost, .. }] = &outcome.traces[..]
    {
        let name = |path: &Path| text::inert(&path.to_string_lossy()).into_owned();
        let (size, duration) = (text::size(*bytes as f64), text::duration(duration.as_nanos() as f64));
        say(&format!("trace: wrote {} ({size}, {duration})", name(own.as_deref().unwrap_or(path))));
        if let Some(first) = earlier.first().and_then(|first| first.path.as_deref()) {
            let lost = text::count(earlier.iter().map(|trace| trace.lost).sum());
            let others = match earlier.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            say(&format!("  earlier   wrote {}{others}, with {lost} events lost", name(first)));
        }
        say(&format!("  events    {}", event_counts(events)));
        say(&format!("  lost      {}", text::count(*lost)));
    }
    for (heading, line) in text::overhead(&outcome.overhead) {
        say(&format!("  {heading:<9} {line}"));
    }
    say(&format!("  GPU APIs  {}", states.collect::<Vec<_>>().join("; ")));
    for warning in outcome.traces.last().into_iter().flat_map(|trace| &trace.warnings) {
        say(&text::warning(warning.code.name(), &warning.message));
    }
    for error in &outcome.write_errors {
        let advice =
            "the trace can be opened, but ends at that point; free some space, or write elsewhere with -o";
        say(&text::warning(WarningCode::DiskFull.name(), &format!("{error}\n{advice}")));
    }
}
