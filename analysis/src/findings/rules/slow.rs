//! `slow-instances` and `long-burst`: a few instances of a range, or a few bursts of a thread that is usually idle, took far
//! longer than the rest.

use crate::accumulators::threads::ThreadTimes;
use crate::activity::Activity;
use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::instances::{Explanation, Instance, Sorted, explain, instances_of, slow_limit};
use crate::findings::path::CriticalPath;
use crate::findings::survey::Survey;
use crate::findings::totals::NamedRanges;
use crate::findings::words::{counted, short_name, thread_name, time};
use crate::selection::read_segments;
use crate::text;
use std::collections::BTreeMap;
use trace_format::{Class, Kind, ThreadId, Window};

const MIN_INSTANCES: u64 = 5;
/// At most this many names, or threads, are looked into.
const MAX_EXAMINED: usize = 4;
const SHOWN: usize = 3;
/// A burst ends when its thread blocks for this long.
const IDLE_NS: u64 = 1_000_000;
const MIN_BURST_NS: u64 = 50_000_000;
const QUIET_BURSTS: usize = 5;
const MAX_BURSTS: usize = 200_000;

/// The instances that are still slow without their waits for CPUs that others had, and their time over the median.
fn examine(survey: &Survey, sorted: Sorted, median: u64, limit: u64) -> (Vec<Explanation>, Cost) {
    let (mut slow, mut cost) = (explain(survey, sorted.slow, &sorted.typical), Cost::default());
    slow.retain(|one| one.instance.length().saturating_sub(one.starved) > limit);
    for Explanation { instance, .. } in &slow {
        cost.add(instance.length() - median, instance.at, instance.thread);
    }
    (slow, cost)
}

fn finding(
    survey: &Survey,
    rule: &'static str,
    headline: String,
    (slow, cost): (Vec<Explanation>, Cost),
    median: u64,
) -> Option<Finding> {
    let worst = slow.first()?;
    let mut cause =
        format!("{headline}: {} was {}", if slow.len() > 1 { "the worst" } else { "it" }, worst.words);
    cause.extend(
        worst
            .callers
            .last()
            .filter(|caller| !worst.words.contains(caller.split(" (").next().unwrap_or_default()))
            .map(|caller| format!(", within {caller}")),
    );
    cause.extend(
        slow.iter()
            .take(SHOWN)
            .find(|other| other.words != worst.words)
            .map(|other| format!("; another was {}", other.words)),
    );
    let mut evidence = vec![format!("the median is {}", time(median))];
    evidence.extend(slow.iter().take(SHOWN).map(|one| one.line(survey)));
    if !worst.callers.is_empty() {
        evidence.push(format!(
            "{} inside {}",
            worst
                .waited_for
                .as_ref()
                .map_or("the worst was".into(), |other| format!("the worst waited for {other}")),
            worst.callers[worst.callers.len().saturating_sub(SHOWN)..].join(" > ")
        ));
    }
    let advice = match worst.activity {
        Activity::Running | Activity::Api(_) if worst.waited_for.is_some() => {
            "have the other thread do that work in pieces, or without holding what this one waits for"
        }
        Activity::Running | Activity::Api(_) => {
            "see what sends it down that path; do that work in pieces, or on another thread"
        }
        Activity::Gpu(..) => "see why that work is larger in these",
        Activity::Preempted => "run fewer threads or processes beside it",
        _ => "take that wait off this thread, or give it a time limit",
    };
    Some(cost.finding(rule, cause, evidence, advice))
}

/// Slow instances matter if they are few, and add a twentieth to the time of all.
fn may_matter(named: &NamedRanges, median: u64) -> bool {
    let (durations, limit) = (&named.durations, slow_limit(median));
    let slow_time = durations.total_above(limit).saturating_add(if named.longest_open > limit {
        named.longest_open
    } else {
        0
    });
    durations.count() >= MIN_INSTANCES
        && durations.count_above(limit) <= durations.count() / 4
        && Survey::matters(slow_time, 5, durations.total())
}

pub fn find_in_ranges(survey: &Survey) -> Vec<Finding> {
    let (ranges, mut findings) =
        (survey.totals.ranges.iter().filter(|named| !named.is_operator), Vec::<Finding>::new());
    let candidates = ranges
        .map(|named| (named, named.durations.percentile(50) as u64))
        .filter(|&(named, median)| may_matter(named, median));
    for (named, median) in candidates.take(MAX_EXAMINED) {
        let limit = slow_limit(median);
        let mut sorted = Sorted::of(survey, instances_of(survey, named, Some(limit)), limit);
        // A slow frame has a rule of its own, and the ranges inside a slow range tell the same story.
        let is_told = |at: Window| {
            survey.is_mostly_in_slow_frame(at)
                || findings.iter().any(|told| told.at.overlap(at.from, at.to) > 0)
        };
        if sorted.slow.iter().max_by_key(|one| one.length()).is_none_or(|worst| is_told(worst.at)) {
            continue;
        }
        sorted.slow.retain(|one| !survey.is_mostly_in_slow_frame(one.at));
        let (slow, cost) = examine(survey, sorted, median, limit);
        if Survey::matters(cost.time, 5, named.durations.total()) && cost.time >= 2 * (limit - median) {
            let all = text::count(named.durations.count() + named.open);
            let verb = if cost.count == 1 { "was" } else { "were" };
            let headline = format!(
                "{} of the {all} instances of {} {verb} slow",
                text::count(cost.count),
                short_name(&named.name)
            );
            findings.extend(finding(survey, "slow-instances", headline, (slow, cost), median));
        }
    }
    findings
}

/// Each thread's bursts between two idle waits, or from the last one to the end of the recording.
fn bursts_of(survey: &Survey, threads: &[ThreadId]) -> BTreeMap<ThreadId, Vec<Instance>> {
    let (catalog, mut bursts) = (survey.catalog, BTreeMap::<_, Vec<Instance>>::new());
    let is_wanted =
        |track: &trace_format::Track| track.kind == Kind::SWITCH && threads.contains(&track.thread);
    read_segments(survey.trace, survey.selection, is_wanted, |segment, states| {
        let thread = catalog[segment.track].thread;
        let own = bursts.entry(thread).or_default();
        for state in states {
            let is_idle = catalog[state.label].class == Class::BLOCKED && state.duration() >= IDLE_NS;
            if let Some(last) = own.last_mut().filter(|last| last.is_open) {
                (last.at.to, last.is_open) =
                    (if is_idle { state.start } else { state.end }.max(last.at.from), !is_idle);
            }
            if is_idle && own.len() < MAX_BURSTS {
                own.push(Instance { thread, at: Window { from: state.end, to: state.end }, is_open: true });
            }
        }
    });
    bursts
}

/// Whether a thread was idle for four fifths of the time from the first of these bursts to the start of the last.
fn is_quiet(bursts: &[Instance]) -> bool {
    let busy: u64 = bursts[..QUIET_BURSTS].iter().map(Instance::length).sum();
    busy <= bursts[QUIET_BURSTS].at.from.since(bursts[0].at.from) / 5
}

fn of_thread(survey: &Survey, thread: ThreadId, mut bursts: Vec<Instance>) -> Option<Finding> {
    // The last is the thread's exit, unless the recording ended first.
    bursts.pop_if(|last| last.is_open && (last.at.to < survey.span.to || !survey.is_cut_short(thread)));
    let mut lengths: Vec<_> = bursts.iter().map(Instance::length).collect();
    lengths.sort_unstable();
    let median = *lengths.get(lengths.len() / 2)?;
    let limit = MIN_BURST_NS.max(median.saturating_mul(20));
    // A process starts and ends with long bursts. Its service lies between the first and the last quiet spell.
    let spells = || bursts.windows(QUIET_BURSTS + 1).map(is_quiet);
    let first = if survey.has_start_of(survey.catalog[thread].process) {
        spells().position(|quiet| quiet)?
    } else {
        0
    };
    let last = if survey.is_cut_short(thread) {
        bursts.len()
    } else {
        spells().rposition(|quiet| quiet)? + QUIET_BURSTS
    };
    let (slow, typical): (Vec<_>, Vec<_>) =
        bursts.drain(first..last).partition(|burst| burst.length() > limit);
    let idle = survey.totals.threads.get(&thread)?.blocked;
    let is_usually_idle = typical.iter().map(Instance::length).sum::<u64>() <= idle / 3;
    if !is_usually_idle || typical.len() < (MIN_INSTANCES as usize).max(4 * slow.len()) {
        return None;
    }
    let (mut slow, _) = examine(survey, Sorted { warm_up: Vec::new(), typical, slow }, median, limit);
    slow.retain(|one| matches!(one.activity, Activity::Running | Activity::Api(_)));
    let mut cost = Cost::default();
    slow.iter().for_each(|one| cost.add(one.instance.length() - median, one.instance.at, thread));
    let headline = format!(
        "{}, which is usually idle, had {}",
        thread_name(survey.catalog, thread),
        counted(cost.count, "long burst")
    );
    finding(survey, "long-burst", headline, (slow, cost), median)
}

/// For a program that has no steps, in its main threads and in the one that matters.
pub fn find_in_bursts(survey: &Survey, path: &CriticalPath) -> Vec<Finding> {
    let is_candidate = |&(&thread, times): &(&ThreadId, &ThreadTimes)| {
        let is_watched =
            (thread == path.thread || survey.index.is_main(thread)) && !survey.launches.contains_key(&thread);
        is_watched && times.running >= MIN_BURST_NS && times.blocked >= survey.length() / 10 * 3
    };
    let mut threads: Vec<_> =
        survey.totals.threads.iter().filter(is_candidate).map(|(&thread, _)| thread).collect();
    threads.sort_by_key(|&thread| thread != path.thread);
    threads.truncate(MAX_EXAMINED);
    // A thread that keeps waiting for another is not idle.
    if path.steps.is_some() || threads.is_empty() || !super::waits::find(survey, path).is_empty() {
        return Vec::new();
    }
    bursts_of(survey, &threads)
        .into_iter()
        .filter_map(|(thread, bursts)| of_thread(survey, thread, bursts))
        .collect()
}
