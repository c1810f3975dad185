//! `trace record`.

mod arguments;
mod console;
mod name;
mod nsight;

pub use arguments::{Arguments, default_options};

use crate::destination::Destination;
use crate::{Failure, inputs, stats};
use console::Console;
use trace_analysis::{Format, Query, Selection, text};
use trace_collector::{ApiState, Apis, Observer, Options, Outcome, Recorder, StartError};

pub const RECORDER_FAILED: u8 = 125;
const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

fn failed(message: String) -> Failure {
    Failure { message, status: RECORDER_FAILED }
}

/// Says what will end the recording, unless that is simply the program's end.
fn announce(options: &Options, console: &mut Console) {
    let time = options.duration.map(|duration| text::duration(duration.as_nanos() as f64));
    if options.command.is_empty() {
        let whom = options.pid.map_or("every process".into(), |pid| format!("pid {pid}"));
        let until = time.map_or("until Ctrl-C".into(), |time| format!("for {time}"));
        console.notice(&format!(
            "recording {whom} {until}: CPU stacks and scheduling only, since API calls need a launch"
        ));
    } else if let Some(time) = time {
        let fate = match options.kill {
            None => "is left running".into(),
            Some(arguments::SIGTERM) => "gets SIGTERM".into(),
            Some(number) => format!("gets signal {number}"),
        };
        console.notice(&format!("recording for {time}, after which the program {fate}"));
    }
}

pub fn run(arguments: Arguments) -> Result<u8, Failure> {
    let (options, mut console) = (arguments.options().map_err(failed)?, Console::new(arguments.verbose));
    let named = options.apis.unwrap_or_default();
    let created = match &arguments.output {
        Some(pattern) => {
            name::expand(pattern).and_then(|path| Destination::create(path, arguments.force_overwrite))
        }
        None => Destination::first_free((1..).map(|number: u32| format!("report{number}.trace").into())),
    };
    let (destination, file) = created.map_err(failed)?;
    if let ignored @ [_, ..] = &arguments.without_effect()[..] {
        console.notice(&format!(
            "these are Nsight Systems' own, and have no effect here: {}",
            ignored.join(", ")
        ));
    }
    announce(&options, &mut console);
    let recorder = Recorder::start(options, file, &mut console).map_err(|error| match error {
        StartError::ProgramNotFound(message) => Failure { message, status: NOT_FOUND },
        StartError::ProgramNotRunnable(message) => Failure { message, status: NOT_RUNNABLE },
        StartError::Recorder(message) => failed(message),
    })?;
    // The program is running, so the recording goes on even if the file cannot have its name.
    let path = destination.commit();
    let outcome = recorder.run(&mut console);
    console.clear();
    let path = path.map_err(failed)?;
    console::print_summary(&path, &outcome);
    if arguments.stats {
        let query = Query {
            reports: Vec::new(),
            selection: Selection::ALL,
            format: Format::Table,
            frame_budget: None,
        };
        inputs::open(&path)
            .and_then(|input| stats::print(&[input], &query))
            .map_err(|failure| failed(failure.message))?;
    }
    match shortcoming(&outcome, named).filter(|_| arguments.strict) {
        Some(shortcoming) => Err(failed(format!("failing for --strict: {shortcoming}"))),
        None if outcome.write_error.is_some() => Ok(RECORDER_FAILED),
        None => Ok(outcome.status.unwrap_or(0) as u8),
    }
}

/// What `--strict` objects to.
fn shortcoming(outcome: &Outcome, named: Apis) -> Option<String> {
    let silent =
        outcome.apis.iter().find(|(api, state)| named.contains(*api) && !matches!(state, ApiState::Used(_)));
    let lost = outcome.lost > 0
        || outcome
            .warnings
            .iter()
            .any(|warning| matches!(warning.code, "events-lost" | "ring-corrupt" | "tail-missing"));
    silent
        .map(|(api, _)| format!("{} gave no events", api.title()))
        .or(lost.then(|| "events were lost".into()))
}
