//! `gil-contention`: time that a process's threads waited for Python's global interpreter lock, and who held it.

use crate::findings::advice::GIL_ADVICE;
use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::path::CriticalPath;
use crate::findings::profile::Profile;
use crate::findings::survey::Survey;
use crate::findings::words::{counted, ranked, share, thread_name, time, top_shares};
use crate::gil::{GilTimes, gil_times, is_gil_track, range_kind};
use crate::weighted::Weighted;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Kind, Merge, Nanos, Order, ProcessId, ThreadId, Track};
use trace_vocabulary::RangeKind;

const THRESHOLD_PERCENT: u64 = 10;

pub fn find(survey: &Survey, path: &CriticalPath) -> Vec<Finding> {
    let mut processes = BTreeMap::<ProcessId, Vec<_>>::new();
    for (thread, times) in gil_times(survey.trace, survey.selection) {
        if times.waits > 0 {
            processes.entry(survey.catalog[thread].process).or_default().push((thread, times));
        }
    }
    // A worker's helper threads wait for the one that does its work. They have little to do, so more turns would not help.
    processes.retain(|&process, waiters| {
        let running =
            |thread: &ThreadId| survey.totals.threads.get(thread).map_or(u64::MAX, |times| times.running);
        let lost: u64 = waiters.iter().map(|(thread, times)| times.waited_ns.min(running(thread))).sum();
        process == survey.catalog[path.thread].process
            || Survey::matters(lost, THRESHOLD_PERCENT, survey.length())
    });
    processes.values().filter_map(|waiters| finding(survey, waiters)).collect()
}

/// The samples of a thread while it held the lock and others waited.
fn profile_of_holds(survey: &Survey, holder: ThreadId) -> Profile {
    let catalog = survey.catalog;
    let kinds = |kind| matches!(kind, Kind::SAMPLE | Kind::RANGE);
    let is_wanted = |track: &Track| {
        track.thread == holder && (track.kind == Kind::SAMPLE || is_gil_track(catalog, track))
    };
    let mut events = Merge::new(survey.trace, Order::Start, survey.selection.window, kinds, is_wanted);
    let (mut profile, mut held_until) = (Profile::default(), Nanos(0));
    while let Some((segment, event)) = events.next_event() {
        if catalog[segment.track].kind == Kind::RANGE {
            if range_kind(catalog, event.label) == Some(RangeKind::LockHold) {
                held_until = event.end;
            }
        } else if event.start < held_until {
            let weight = Weighted::new(1, catalog.sample_weight(event.label));
            profile.add(segment.stack(&event).unwrap_or_default(), weight);
        }
    }
    profile
}

fn finding(survey: &Survey, waiters: &[(ThreadId, GilTimes)]) -> Option<Finding> {
    let catalog = survey.catalog;
    let (mut cost, mut holders) = (Cost::default(), BTreeMap::<ThreadId, u64>::new());
    for &(thread, ref times) in waiters {
        let (count, time, worst) = (times.waits, times.waited_ns, times.longest_wait_ns());
        cost.join(&Cost { count, time, worst, at: times.longest_wait, thread, ..Cost::default() });
        for (&holder, &time) in &times.holders {
            let sum = holders.entry(holder).or_default();
            *sum = sum.saturating_add(time);
        }
    }
    if !Survey::matters(cost.time, THRESHOLD_PERCENT, survey.length()) {
        return None;
    }
    let name = |thread| thread_name(catalog, thread);
    let mut cause = match waiters {
        [(thread, _)] => format!("{} waited for Python's GIL", name(*thread)),
        _ => format!("{} threads waited for Python's GIL", waiters.len()),
    };
    let waits = ranked(waiters.iter().map(|(thread, times)| (name(*thread), times.waited_ns)));
    let mut evidence = vec![
        format!(
            "{} of up to {}, which add up to {} of the run",
            counted(cost.count, "wait"),
            time(cost.worst),
            share(cost.time, survey.length())
        ),
        format!("waited for by {}", top_shares(&waits, cost.time)),
    ];
    if let Some((&holder, _)) = holders.iter().min_by_key(|&(_, time)| Reverse(time)) {
        let holds = ranked(holders.iter().map(|(&thread, &time)| (name(thread), time)));
        evidence.push(format!("held meanwhile by {}", top_shares(&holds, cost.time)));
        cause += &format!(", held most by {}", name(holder));
        let profile = profile_of_holds(survey, holder);
        if let Some(function) = profile.hottest_python_function(catalog) {
            cause += &format!(" in {function}");
            let samples = counted(profile.total.count, "sample");
            evidence.push(format!("of the holder's {samples}: {}", profile.top_shares(survey)));
        }
    }
    Some(cost.finding("gil-contention", cause, evidence, GIL_ADVICE))
}
