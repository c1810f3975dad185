//! Finds the range of the program's own that some GPU work was launched in.

use super::survey::Survey;
use super::words::range_name;
use crate::activity::ApiLabel;
use crate::recorded;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use trace_format::{DeviceId, Event, Kind, Merge, Nanos, Order, Segment, ThreadId, Track};

/// Of the ranges that hold over half of the time of the work that passes `test`: the innermost, and how many pieces it holds.
///
/// Operators are left out. So is what a name has in brackets, as in `FSDP::pre_forward (layer.3)`.
pub fn range_around(
    survey: &Survey,
    device: DeviceId,
    test: impl Fn(&Segment, &Event) -> bool,
) -> Option<(String, u64)> {
    let (catalog, named) = (survey.catalog, survey.totals.ranges.iter().filter(|named| !named.is_operator));
    let labels: FxHashSet<_> = named.flat_map(|named| &named.labels).collect();
    if labels.is_empty() {
        return None;
    }
    let is_wanted = |track: &Track| match track.kind {
        Kind::GPU => track.device == device && survey.selection.has_track(catalog, track),
        _ => recorded::names_work(catalog, track) && survey.launches.contains_key(&track.thread),
    };
    let kinds = |kind| matches!(kind, Kind::GPU | Kind::RANGE);
    let mut events = Merge::new(survey.trace, Order::Launch, trace_format::Window::ALL, kinds, is_wanted);
    let mut open = FxHashMap::<ThreadId, Vec<(Nanos, ApiLabel)>>::default();
    // By range: the time, the pieces, and the greatest depth.
    let (mut sums, mut whole) = (FxHashMap::<ApiLabel, (u64, u64, usize)>::default(), 0_u64);
    while let Some((segment, event)) = events.next_event() {
        let track = &catalog[segment.track];
        if track.kind == Kind::RANGE && labels.contains(&ApiLabel::of(track, &event)) {
            let ranges = open.entry(track.thread).or_default();
            while ranges.pop_if(|(end, _)| *end <= event.start).is_some() {}
            ranges.push((event.end, ApiLabel::of(track, &event)));
        } else if track.kind == Kind::GPU
            && survey.selection.has_event(catalog, segment, &event)
            && test(segment, &event)
        {
            whole = whole.saturating_add(if segment.launch(&event).is_some() { event.duration() } else { 0 });
            let Some((launch, ranges)) =
                segment.launch(&event).and_then(|launch| Some((launch, open.get(&launch.thread)?)))
            else {
                continue;
            };
            for (depth, (_, range)) in ranges.iter().filter(|(end, _)| *end > launch.start).enumerate() {
                let sum = sums.entry(*range).or_default();
                *sum = (sum.0.saturating_add(event.duration()), sum.1 + 1, sum.2.max(depth));
            }
        }
    }
    let mut families = BTreeMap::<String, (u64, u64, usize)>::new();
    for (range, (time, count, depth)) in sums {
        let name = range_name(survey, range);
        let sum =
            families.entry(name.split_once(" (").map_or(&*name, |(family, _)| family).into()).or_default();
        *sum = (sum.0.saturating_add(time), sum.1 + count, sum.2.max(depth));
    }
    let large = families.into_iter().filter(|(_, (time, ..))| *time > whole / 2);
    large.max_by_key(|&(_, (time, _, depth))| (depth, time)).map(|(name, (_, count, _))| (name, count))
}
