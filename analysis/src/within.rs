//! The times at which each thread was inside a range of one name.

use rustc_hash::FxHashMap;
use trace_format::{Catalog, Event, Kind, Nanos, Segment, ThreadId, Window};

/// By a catalog's address and a thread. Each list is in order, and has no overlaps.
#[derive(Clone, Debug, Default)]
pub struct Within(FxHashMap<(usize, ThreadId), Vec<Window>>);

fn key(catalog: &Catalog, thread: ThreadId) -> (usize, ThreadId) {
    (std::ptr::from_ref(catalog).addr(), thread)
}

impl Within {
    pub fn add(&mut self, catalog: &Catalog, thread: ThreadId, ranges: impl Iterator<Item = Window>) {
        self.0.entry(key(catalog, thread)).or_default().extend(ranges);
    }

    /// Call it after the last `add`.
    pub fn put_in_order(&mut self) {
        for ranges in self.0.values_mut() {
            ranges.sort_unstable_by_key(|range| range.from);
            ranges.dedup_by(|next, kept| {
                let overlaps = next.from < kept.to;
                kept.to = if overlaps { kept.to.max(next.to) } else { kept.to };
                overlaps
            });
        }
    }

    /// A thread's ranges that touch a span.
    pub fn touching(&self, catalog: &Catalog, thread: ThreadId, from: Nanos, to: Nanos) -> &[Window] {
        let ranges = self.0.get(&key(catalog, thread)).map_or(&[][..], Vec::as_slice);
        let rest = &ranges[ranges.partition_point(|range| range.to < from)..];
        &rest[..rest.partition_point(|range| range.from <= to)]
    }

    pub fn holds(&self, catalog: &Catalog, thread: ThreadId, from: Nanos, to: Nanos) -> bool {
        self.touching(catalog, thread, from, to).iter().any(|range| range.from <= from && to <= range.to)
    }

    /// GPU work goes by its launch. A thread's state may reach outside the range, and a loss may have been anywhere.
    pub fn has_event(&self, catalog: &Catalog, segment: &Segment, event: &Event) -> bool {
        let track = &catalog[segment.track];
        match track.kind {
            Kind::GAP => true,
            Kind::GPU => segment
                .launch(event)
                .is_some_and(|launch| self.holds(catalog, launch.thread, launch.start, launch.end)),
            Kind::SWITCH => !self.touching(catalog, track.thread, event.start, event.end).is_empty(),
            _ => self.holds(catalog, track.thread, event.start, event.end),
        }
    }
}
