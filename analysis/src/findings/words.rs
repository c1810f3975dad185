//! The phrases that findings are made of.

use super::survey::Survey;
use crate::activity::{Activity, ApiLabel, call_of_wait};
use crate::names::name_for_people;
use crate::short_names::shorten;
use crate::stacks::{Place, functions_of, own_caller, own_place};
use crate::{recorded, text};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use trace_format::{Catalog, StackId, ThreadId};
use trace_vocabulary::Source;

pub fn time(nanoseconds: u64) -> String {
    text::duration(nanoseconds as f64)
}

pub fn share(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Such as `1 gap` or `2,000 gaps`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", text::count(count), if count == 1 { "" } else { "s" })
}

pub fn short_name(function: &str) -> String {
    match function.rsplit_once(" (") {
        // A Python frame's file and line are in brackets, and must not be dropped as a C++ function's parameters are.
        Some((name, place)) if place.contains(".py") => {
            format!("{} ({}", text::clip(name, 60), text::clip(place, 60))
        }
        _ => shorten(function, 70).into(),
    }
}

pub fn thread_name(catalog: &Catalog, thread: ThreadId) -> String {
    let (name, tid) = (&catalog[catalog[thread].name], catalog[thread].tid);
    // torch.profiler puts the tid in the name.
    let inner = name.strip_prefix(&format!("thread {tid} (")).and_then(|rest| rest.strip_suffix(')'));
    format!("{} (tid {tid})", inner.unwrap_or(if name.is_empty() { "thread" } else { name }))
}

/// For threads that have one name.
pub fn threads_name(catalog: &Catalog, threads: &BTreeSet<ThreadId>) -> String {
    match (threads.first(), threads.len()) {
        (Some(&only), 1) => thread_name(catalog, only),
        (Some(&first), count) => {
            let are_main = threads.iter().all(|&id| catalog[id].tid == catalog[catalog[id].process].pid);
            let noun = if are_main { "processes" } else { "threads" };
            format!("{count} {noun} called {}", &catalog[catalog[first].name])
        }
        (None, _) => String::new(),
    }
}

/// Such as `load (data.py:12)`.
pub fn place_name(place: &Place) -> String {
    let (function, file) = (shorten(&place.function, 70), text::clip(place.file_name, 60));
    let name = match place.line {
        _ if file.is_empty() => function.into(),
        0 => format!("{function} ({file})"),
        line => format!("{function} ({file}:{line})"),
    };
    match &place.inlined_in {
        Some(outer) => format!("{name}, inlined in {}", shorten(outer, 70)),
        None => name,
    }
}

/// The line of the program's own that a stack is blamed on.
pub fn caller_name(survey: &Survey, stack: StackId) -> String {
    place_name(&own_place(survey.catalog, stack, survey.selection))
}

/// The line that made a blocking call.
pub fn place_of_call<'a>(survey: &Survey<'a>, call: ApiLabel, stack: StackId) -> Place<'a> {
    let find = if survey.name(call.label) == Source::BLOCKED_LABEL { own_caller } else { own_place };
    find(survey.catalog, stack, survey.selection)
}

pub fn range_name(survey: &Survey, range: ApiLabel) -> String {
    text::clip(&name_for_people(survey.catalog, &survey.catalog[range.label]), 60).into()
}

/// The function that a thread is in. It is empty if there is none.
pub fn call_name(activity: Activity, survey: &Survey) -> String {
    match activity {
        Activity::WaitingForRanks(call, stack) => {
            short_name(&call_of_wait(survey.catalog, call, stack).unwrap_or_default())
        }
        Activity::WaitingForGil => "the GIL".into(),
        Activity::Blocked(call, stack) if survey.name(call.label) == Source::BLOCKED_LABEL => {
            functions_of(survey.catalog, stack).next().map_or(String::new(), |(leaf, _)| short_name(&leaf))
        }
        _ => activity.call().map_or("", |call| survey.name(call.label)).into(),
    }
}

/// Words that follow "the thread was".
pub fn activity_words(activity: Activity, survey: &Survey) -> String {
    let call = || call_name(activity, survey);
    match activity {
        Activity::Running | Activity::Gpu(..) => "running".into(),
        Activity::Blocked(ApiLabel::NONE, _) if !recorded::has_blocking_calls(survey.catalog) => {
            "blocked".into()
        }
        Activity::Blocked(ApiLabel::NONE, _) => "blocked outside any call that is traced".into(),
        Activity::Blocked(_, StackId::NONE) => format!("blocked in {}", call()),
        Activity::Blocked(label, stack) => match place_of_call(survey, label, stack) {
            place if place.is_own || place.is_python => {
                format!("blocked in {}, called from {}", call(), place_name(&place))
            }
            _ => format!("blocked in {}", call()),
        },
        Activity::WaitingForGil => "waiting for Python's GIL".into(),
        Activity::WaitingForRanks(..) => format!("waiting for other ranks in {}", call()),
        Activity::Preempted => "waiting for a CPU".into(),
        Activity::Api(_) => format!("inside {}", call()),
        Activity::Queued => "done with the launch, and the work had yet to start".into(),
        Activity::LaunchNotTraced => "unknown".into(),
        Activity::PageMigration => "touching managed memory".into(),
        Activity::Unwritten => "in a state that was never written, since the trace was cut short".into(),
        Activity::UnknownState => "in a state that this version of trace does not know".into(),
    }
}

/// The heaviest first, with equal names added up.
pub fn ranked<K: Ord>(weights: impl IntoIterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let mut sums = BTreeMap::<_, u64>::new();
    for (name, weight) in weights {
        let sum = sums.entry(name).or_default();
        *sum = sum.saturating_add(weight);
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(_, weight)| std::cmp::Reverse(*weight));
    sums
}

/// Such as `a 70%, b 20%`, for the first and up to two more that have a twentieth of `whole`.
pub fn top_shares(ranked: &[(String, u64)], whole: u64) -> String {
    top_shares_above(ranked, whole, whole / 20)
}

/// The same for the first, and up to two more that weigh at least `least`.
pub fn top_shares_above(ranked: &[(String, u64)], whole: u64, least: u64) -> String {
    let large =
        ranked.iter().enumerate().take(3).filter(|(place, (_, weight))| *place == 0 || *weight >= least);
    large
        .map(|(_, (name, weight))| format!("{name} {}", share(*weight, whole)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// For each API that has any of these weighted ranges, a line such as `inside the NVTX range a 70%, b 20%`.
pub fn enclosing_ranges(survey: &Survey, ranges: &FxHashMap<ApiLabel, u64>, whole: u64) -> Vec<String> {
    let mut by_api = BTreeMap::<_, Vec<_>>::new();
    for (range, &weight) in ranges.iter().filter(|(range, _)| **range != ApiLabel::NONE) {
        by_api.entry(survey.title(range.source)).or_default().push((range_name(survey, *range), weight));
    }
    by_api
        .into_iter()
        .map(|(api, ranges)| format!("inside the {api} range {}", top_shares(&ranked(ranges), whole)))
        .collect()
}
