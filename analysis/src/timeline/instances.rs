//! All the instances of one name: a histogram of their durations, and the longest.

use super::ids::Place;
use super::model::Timeline;
use crate::parallel;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use trace_format::{Nanos, Window};

/// This many of the longest are listed.
const MAX_LISTED: usize = 1000;
const MAX_BARS: u32 = 40;
/// Durations are first counted in bins that agree in this many bits after the highest, which is to within 0.4%.
const BIN_BITS: u32 = 8;

fn bin_of(duration: u64) -> u32 {
    let dropped = duration.checked_ilog2().unwrap_or(0).saturating_sub(BIN_BITS);
    (dropped << BIN_BITS) + (duration >> dropped) as u32
}

fn shortest_in(bin: u32) -> u64 {
    let dropped = (bin >> BIN_BITS).saturating_sub(1);
    u64::from(bin - (dropped << BIN_BITS)) << dropped
}

/// Which instances are wanted.
pub struct Wanted {
    pub window: Window,
    pub trace: Option<usize>,
    /// The histogram has them all, but only these are listed.
    pub durations: RangeInclusive<u64>,
    /// The start of one instance to pick out.
    pub at: Option<Nanos>,
}

struct Tally {
    bins: Vec<u64>,
    total_ns: u64,
    in_bounds: u64,
    longest: Vec<Place>,
    picked: Option<Place>,
    /// Once the list is full, nothing as short as this can enter it.
    too_short: Option<u64>,
}

impl Tally {
    fn new() -> Self {
        let bins = vec![0; bin_of(u64::MAX) as usize + 1];
        Self { bins, total_ns: 0, in_bounds: 0, longest: Vec::new(), picked: None, too_short: None }
    }

    fn add(&mut self, place: Place, wanted: &Wanted) {
        if !wanted.window.touches(place.start, place.end)
            || wanted.trace.is_some_and(|trace| trace != place.strip.trace)
        {
            return;
        }
        if wanted.at == Some(place.start) {
            self.picked = Some(place);
        }
        let duration = place.end.since(place.start);
        self.bins[bin_of(duration) as usize] += 1;
        self.total_ns = self.total_ns.saturating_add(duration);
        self.in_bounds += u64::from(wanted.durations.contains(&duration));
        if wanted.durations.contains(&duration) && Some(duration) > self.too_short {
            self.longest.push(place);
            if self.longest.len() >= 2 * MAX_LISTED {
                self.keep_longest();
            }
        }
    }

    fn keep_longest(&mut self) {
        self.longest.sort_by_key(|place| (Reverse(place.end.since(place.start)), place.start));
        self.longest.truncate(MAX_LISTED);
        self.too_short = self.longest.get(MAX_LISTED - 1).map(|last| last.end.since(last.start));
    }

    fn join(&mut self, other: Self) {
        self.bins.iter_mut().zip(other.bins).for_each(|(sum, more)| *sum += more);
        (self.total_ns, self.in_bounds) =
            (self.total_ns.saturating_add(other.total_ns), self.in_bounds + other.in_bounds);
        self.longest.extend(other.longest);
        self.picked = self.picked.or(other.picked);
    }

    /// Each bar spans the same number of bins, so the scale is about logarithmic.
    fn bars(&self) -> Vec<Value> {
        let used: BTreeMap<u32, u64> =
            (0..).zip(self.bins.iter().copied()).filter(|&(_, count)| count > 0).collect();
        let (Some(&first), Some(&last)) = (used.keys().next(), used.keys().last()) else { return Vec::new() };
        let width = (last - first) / MAX_BARS + 1;
        let bar = |bin: u32| {
            let count: u64 = used.range(bin..bin + width).map(|(_, count)| count).sum();
            json!({"shortest": shortest_in(bin), "longest": shortest_in((bin + width).min(last + 1)) - 1, "count": count})
        };
        (first..=last).step_by(width as usize).map(bar).collect()
    }
}

impl Timeline {
    pub(super) fn instances(&self, name: &str, wanted: &Wanted) -> Value {
        let (matches, mut all) = (self.matches(name, true), Tally::new());
        let segments: Vec<_> = matches
            .segments
            .iter()
            .filter(|segment| wanted.window.touches(segment.span.from, segment.span.to))
            .collect();
        let count = |tally: &mut Tally, segment: &&_| {
            self.each_match(&matches, segment, |_, place| tally.add(place, wanted))
        };
        parallel::fold(&segments, Tally::new, count).into_iter().for_each(|tally| all.join(tally));
        matches.listed.iter().for_each(|&place| all.add(place, wanted));
        all.keep_longest();
        json!({
            "kind": matches.kind,
            "lit": matches.lit(),
            "count": all.bins.iter().sum::<u64>(),
            "total": all.total_ns,
            "bars": all.bars(),
            "isPartial": matches.is_partial,
            "picked": all.picked.map(|place| self.describe_place(place)),
            "inBounds": all.in_bounds,
            "longest": all.longest.iter().map(|&place| self.describe_place(place)).collect::<Value>(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_lies_between_the_bounds_of_its_bin() {
        for duration in
            (0..2000).chain((11..62).flat_map(|power| [(1 << power) - 1, 1 << power, 3 << (power - 1)]))
        {
            let bin = bin_of(duration);
            assert!((shortest_in(bin)..shortest_in(bin + 1)).contains(&duration), "{duration}");
        }
    }
}
