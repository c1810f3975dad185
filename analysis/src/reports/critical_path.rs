//! `critical_path`: all the time of the thread that matters, with each wait under the thread and the line that it led to.

use super::report::{Data, KnownApi, Report};
use crate::activity::Activity;
use crate::findings::account::Group;
use crate::findings::path::CriticalPath;
use crate::findings::survey::Survey;
use crate::findings::words::{call_name, place_of_call, thread_name};
use crate::stacks::{Place, own_place};
use crate::table::{Cell, Row, Table, percent, thread_cells};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use trace_format::ThreadId;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let report =
        Report::new("critical_path", "The thread that matters, with each wait followed to its cause", table);
    vec![Report { is_default: false, ..report }]
}

fn state_name(activity: Activity) -> &'static str {
    match activity {
        Activity::Running | Activity::Api(_) => "running",
        Activity::Blocked(..) => "blocked",
        Activity::WaitingForGil => "waiting for the GIL",
        Activity::WaitingForRanks(..) => "waiting for ranks",
        Activity::Preempted => "waiting for a CPU",
        Activity::Gpu(..) => "GPU work",
        _ => "unknown",
    }
}

fn text<'a>(text: String) -> Cell<'a> {
    if text.is_empty() { Cell::Empty } else { Cell::Text(text.into()) }
}

fn place_cells(place: Place) -> [Cell; 3] {
    let [file, line] = if place.line == 0 {
        [Cell::Empty, Cell::Empty]
    } else {
        [Cell::Path(place.file), Cell::Id(place.line.into())]
    };
    [Cell::Function(place.function), file, line]
}

/// A group's time by function, file and line.
fn split<'a>(survey: &Survey<'a>, group: &Group) -> Vec<([Cell<'a>; 3], u64)> {
    let mut parts: Vec<_> = match group.activity {
        Activity::Blocked(call, stack) if stack != Default::default() => {
            vec![(place_cells(place_of_call(survey, call, stack)), group.spent.time)]
        }
        Activity::WaitingForRanks(_, stack) if stack != Default::default() => {
            vec![(place_cells(own_place(survey.catalog, stack, survey.selection)), group.spent.time)]
        }
        Activity::Gpu(..) => group
            .parts(survey)
            .into_iter()
            .map(|(name, time)| ([Cell::Function(name.into()), Cell::Empty, Cell::Empty], time))
            .collect(),
        _ => group
            .spent
            .samples
            .places(survey)
            .into_iter()
            .map(|(place, weight)| (place_cells(place), group.time_of(weight)))
            .collect(),
    };
    let rest = group.spent.time.saturating_sub(parts.iter().map(|(_, time)| time).sum());
    match parts.first_mut() {
        Some((_, time)) => *time += rest,
        None => parts.push(([const { Cell::Empty }; 3], rest)),
    }
    parts
}

/// A row's cells that say whose time it is. Several threads of one name have no ids.
fn doer_cells<'a>(
    survey: &Survey<'a>,
    path: &CriticalPath,
    group: &Group,
    threads: &BTreeSet<ThreadId>,
) -> Row<'a> {
    match (group.wait, threads.first()) {
        (None, _) => thread_cells(survey.catalog, path.thread),
        (_, Some(&only)) if threads.len() == 1 => thread_cells(survey.catalog, only),
        _ => vec![Cell::Empty, Cell::Empty, text(group.doer_of(survey, threads))],
    }
}

fn table(data: Data) -> Table {
    let (mut rows, mut followed) = (Vec::new(), Vec::new());
    for input in data.inputs {
        let survey = Survey::take(input, data.selection);
        let Some(path) = CriticalPath::of(&survey) else { continue };
        followed.push(format!("{}, {}", thread_name(survey.catalog, path.thread), path.reason));
        for group in &path.account.0 {
            for (place, time) in split(&survey, group) {
                let threads = match &place[0] {
                    Cell::Function(function) if time >= group.spent.time / 20 => {
                        group.runners(&survey, function)
                    }
                    _ => group.threads.clone(),
                };
                let mut cells = vec![text(group.wait.map_or(String::new(), |wait| call_name(wait, &survey)))];
                cells.extend(doer_cells(&survey, &path, group, &threads));
                cells.extend([
                    Cell::Text(state_name(group.activity).into()),
                    text(call_name(group.activity, &survey)),
                ]);
                rows.push((time, [&cells[..], &place].concat()));
            }
        }
    }
    rows.sort_by_key(|&(time, _)| Reverse(time));
    let whole = rows.iter().map(|&(time, _)| time as f64).sum();
    let rows = rows
        .into_iter()
        .map(move |(time, cells)| [vec![percent(time, whole), Cell::Nanos(time)], cells].concat());
    let note = match &followed[..] {
        [only] if data.is_for_people => Some(format!("this is the time of {only}")),
        _ => None,
    };
    let columns: [&[_]; _] = [
        &["Time (%)", "Total Time (ns)", "Waited In"],
        &["PID", "TID", "Thread", "State", "Call"],
        &["Function", "File", "Line"],
    ];
    Table { note, ..Table::new(&columns, rows) }
}
