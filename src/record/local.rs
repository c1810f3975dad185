//! Records on this machine.

use super::arguments::{self, Arguments};
use super::console::{self, Console};
use super::{RECORDER_FAILED, failed, name};
use crate::failure::Failure;
use crate::{inputs, stats, view};
use std::path::Path;
use std::time::Duration;
use trace_analysis::{Query, count_events, text};
use trace_collector::{
    ApiState, Apis, Observer, Options, Outcome, RangeEnd, Recorder, StartError, WrittenTrace,
};
use trace_vocabulary::{ApiKind, Source, WarningCode};

const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// For a recording whose trace is being sent to another machine.
pub struct Relayed<'a> {
    /// The name that it will have there.
    pub shown_path: &'a Path,
    pub on_start: &'a dyn Fn(),
}

/// How a recording ended.
pub enum Ending {
    Status(u8),
    /// Ctrl-C ended the program, and so must end the recorder too.
    Interrupted,
}

/// Says what will end the recording, unless that is simply the program's end.
fn announce(options: &Options, console: &mut Console) {
    let time = options.duration.map(|duration| text::duration(duration.as_nanos() as f64));
    if options.command.is_empty() {
        let whom = options.pid.map_or("every process".into(), |pid| format!("pid {pid}"));
        let until = time.as_ref().map_or("until Ctrl-C".into(), |time| format!("for {time}"));
        let what = match (options.agent_target(), options.pid) {
            (Some(_), _) => "",
            (_, Some(_)) => {
                ": CPU stacks and scheduling only; for API calls, add -t and their names, such as -t osrt"
            }
            _ => {
                ": CPU stacks and scheduling only, since API calls are recorded only for a program that trace launches"
            }
        };
        console.notice(&format!("recording {whom} {until}{what}"));
    }
    let fate = match options.kill {
        None => "is left running".into(),
        Some(arguments::SIGTERM) => "gets SIGTERM".into(),
        Some(number) => format!("gets signal {number}"),
    };
    if let Some(time) = time.filter(|_| !options.command.is_empty()) {
        console.notice(&format!("recording for {time}, after which the program {fate}"));
    }
    let Some(plan) = &options.capture else { return };
    if plan.trigger.is_some() && matches!(plan.range_end, RangeEnd::Stop { shut_down: true, .. }) {
        console.notice(&format!(
            "after the capture range the program {fate}; --capture-range-end stop lets it finish"
        ));
    }
    let first = plan.path.with_extension("1.trace");
    if first.exists() {
        let fate = if plan.replace {
            "this run overwrites only the numbers that it uses"
        } else {
            "this run uses the next free numbers"
        };
        console.notice(&format!("{} is from an earlier run; {fate}", first.display()));
    }
    if let Some(name) = &plan.session {
        let (command, effect) = if plan.start_later {
            ("start", "begins recording")
        } else if plan.keep_last.is_some() {
            ("snapshot", "writes the most recent events to a trace")
        } else {
            ("stop", "writes the trace")
        };
        console.notice(&format!("`trace {command} --session {name}` {effect}"));
    }
}

pub fn run(arguments: Arguments, relayed: Option<Relayed>) -> Result<Ending, Failure> {
    trace_collector::Allocator::exit_when_exhausted(RECORDER_FAILED);
    let (mut options, mut console) = (arguments.options().map_err(failed)?, Console::new(arguments.verbose));
    let named = options.named_apis();
    let (destination, file) =
        name::create(arguments.output.as_deref(), arguments.force_overwrite).map_err(failed)?;
    options.capture = arguments
        .capture
        .plan(destination.path(), arguments.force_overwrite, options.traced_apis())
        .map_err(failed)?;
    if let ignored @ [_, ..] = &arguments.without_effect()[..] {
        console.notice(&format!("these Nsight Systems options have no effect here: {}", ignored.join(", ")));
    }
    announce(&options, &mut console);
    if arguments.view {
        view::companion::start(destination.path()).map_err(failed)?;
    }
    let recorder = Recorder::start(options, file, &mut console).map_err(|error| match error {
        StartError::ProgramNotFound(mut message) => {
            message.extend(relayed.as_ref().map(|_| "\nwith --host, the program must be on that machine, and a path starts from your home folder there"));
            Failure { message, status: NOT_FOUND }
        }
        StartError::ProgramNotRunnable(message) => Failure { message, status: NOT_RUNNABLE },
        StartError::Recorder(message) => failed(message),
    })?;
    // The program is running, so the recording goes on even if the file cannot have its name.
    let path = destination.commit();
    relayed.iter().for_each(|relayed| (relayed.on_start)());
    let mut outcome = recorder.run(&mut console);
    console.clear();
    let path = path.map_err(failed)?;
    if !outcome.write_errors.is_empty() {
        for written in &mut outcome.traces {
            recount(written, &path);
        }
    }
    let shown_path = relayed.as_ref().map_or(&*path, |relayed| relayed.shown_path);
    for own in outcome.traces.iter_mut().filter_map(|trace| trace.path.as_mut()).filter(|_| relayed.is_some())
    {
        *own = super::remote::path_of(shown_path, super::remote::number_of(own).unwrap_or(0));
    }
    console::print_summary(shown_path, &outcome);
    if arguments.stats {
        let traces = outcome.traces.iter().map(|trace| inputs::open(trace.path.as_ref().unwrap_or(&path)));
        traces
            .collect::<Result<Vec<_>, _>>()
            .and_then(|inputs| stats::print(&inputs, &Query::overview()))
            .map_err(|failure| failed(failure.message))?;
    }
    if let Some(wait) = outcome.wait_for_rank.take() {
        console.notice("waiting for the program to end, since its launcher takes this process for the rank");
        outcome.status = Some(wait());
    }
    if outcome.was_interrupted && outcome.write_errors.is_empty() {
        return Ok(Ending::Interrupted);
    }
    match strict_failure(&outcome, named).filter(|_| arguments.strict) {
        Some(strict_failure) => Err(failed(format!("failing for --strict: {strict_failure}"))),
        None if !outcome.write_errors.is_empty() => Ok(Ending::Status(RECORDER_FAILED)),
        None => Ok(Ending::Status(outcome.status.unwrap_or(0) as u8)),
    }
}

/// After writing has failed, a trace holds less than the recorder counted. So this counts what is in the file.
fn recount(written: &mut WrittenTrace, first_path: &Path) {
    let Ok(input) = inputs::open(written.path.as_deref().unwrap_or(first_path)) else {
        (written.events, written.lost, written.duration) = Default::default();
        return;
    };
    let (events, lost) = count_events(&input);
    written.events =
        events.iter().filter_map(|(name, &count)| Some((Source::from_name(name)?, count))).collect();
    (written.lost, written.duration) = (lost, Duration::from_nanos(input.trace.duration().0));
}

/// Why the recording fails under `--strict`, if it does.
fn strict_failure(outcome: &Outcome, named: Apis) -> Option<String> {
    for &(api, state) in &outcome.apis {
        // A lock that nobody waited for gives no events.
        let is_quiet_lock = api.kind() == ApiKind::InterpreterLock
            && matches!(state, ApiState::NotLoaded | ApiState::NeverCalled);
        if named.contains(api) && !is_quiet_lock && !matches!(state, ApiState::Used(1..)) {
            return Some(format!("{} gave no events", api.title()));
        }
    }
    let is_loss = |code: WarningCode| code == WarningCode::EventsLost || code.is_uncounted_loss();
    let has_loss =
        |trace: &WrittenTrace| trace.lost > 0 || trace.warnings.iter().any(|warning| is_loss(warning.code));
    outcome.traces.iter().any(has_loss).then(|| "events were lost".into())
}
