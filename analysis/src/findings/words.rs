//! The phrases that findings are made of.

use super::survey::{ApiLabel, Survey};
use crate::names::{full_name, without_serial};
use crate::short_names::shorten;
use crate::text;
use rustc_hash::FxHashMap;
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
    format!("{} (tid {})", &catalog[catalog[thread].name], catalog[thread].tid)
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
        let name = full_name(survey.catalog, &survey.catalog[range.label]);
        let name = text::clip(without_serial(&name), 60).into();
        by_api.entry(survey.title(range.source)).or_default().push((name, weight));
    }
    by_api
        .into_iter()
        .map(|(api, ranges)| format!("inside the {api} range {}", top_shares(&ranked(ranges), whole)))
        .collect()
}
