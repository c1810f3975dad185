//! The phrases that findings are made of.

use super::Role;
use super::activity::Activity;
use super::survey::Survey;
use crate::text;
use std::collections::BTreeMap;
use trace_format::{Catalog, ThreadId};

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

pub fn brief(function: &str) -> String {
    text::shorten_function(function, 70).into()
}

pub fn thread_name(catalog: &Catalog, thread: ThreadId) -> String {
    format!("{} (tid {})", &catalog[catalog[thread].name], catalog[thread].tid)
}

/// PyTorch numbers every range, as in `aten::mm, seq = 3, op_id = 7`.
pub fn without_serial(name: &str) -> &str {
    [", seq = ", ", op_id = "]
        .into_iter()
        .fold(name, |name, mark| name.split_once(mark).map_or(name, |(before, _)| before))
}

/// The heaviest first, with equal names added up.
pub fn ranked(weights: impl IntoIterator<Item = (String, u64)>) -> Vec<(String, u64)> {
    let mut sums = BTreeMap::<_, u64>::new();
    for (name, weight) in weights {
        let sum = sums.entry(name).or_default();
        *sum = sum.saturating_add(weight);
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(_, weight)| std::cmp::Reverse(*weight));
    sums
}

/// Such as `a 70%, b 20%`, for up to three that have a twentieth of `whole`.
pub fn leaders(ranked: &[(String, u64)], whole: u64) -> String {
    leaders_above(ranked, whole, whole / 20)
}

/// The same for the first, and up to two more that weigh at least `least`.
pub fn leaders_above(ranked: &[(String, u64)], whole: u64, least: u64) -> String {
    let large =
        ranked.iter().enumerate().take(3).filter(|(place, (_, weight))| *place == 0 || *weight >= least);
    large
        .map(|(_, (name, weight))| format!("{name} {}", share(*weight, whole)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// One thing to try, for a thread that held the GPU up in this way.
pub fn advice(activity: Activity, survey: &Survey) -> &'static str {
    let role = if let Activity::Api(call) | Activity::Blocked(call, _) = activity {
        survey.role(call)
    } else {
        Role::Other
    };
    match (activity, role) {
        (Activity::Running, _) => {
            "make that code quicker, or do it ahead on another thread while the GPU works"
        }
        (Activity::Preempted, _) => {
            "give this thread a core of its own: run fewer threads or processes beside it, or pin it"
        }
        (Activity::Queued, _) => {
            "keep more work queued, so that the driver's delay and waits for other queues are hidden"
        }
        (Activity::Unknown, _) => "record the API's calls too, from before these launches",
        (_, Role::Sleep) => "take the sleep out, or wait for the event that it stands for",
        (_, Role::Lock) => "hold that lock for less time elsewhere, or launch without taking it",
        (_, Role::Await | Role::Join) => {
            "speed up or add to the threads that it waits for, and let them work further ahead"
        }
        (Activity::Blocked(..), _) => "do this on another thread, ahead of when the GPU needs it",
        (_, Role::Present) => {
            "if the frame rate is the display's, nothing is wrong; otherwise keep another frame in flight"
        }
        (_, Role::Sync) => "launch the next work before waiting for the last",
        (_, Role::Allocate) => "make these once, and reuse them",
        (_, Role::Compile) => "compile at start-up or on another thread, and keep the result",
        _ => "call it less often, with more work in each call",
    }
}
