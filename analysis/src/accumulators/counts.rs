//! How many events there are, and how many were lost.

use crate::scan::{Accumulator, Context, Detail, Scan};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use trace_format::{Durations, Event, Kind, Segment, TrackId};
use trace_vocabulary::ArgKey;

#[derive(Default)]
pub struct EventCounts {
    by_track: FxHashMap<TrackId, u64>,
    lost: u64,
    open: u64,
}

/// The counts of all the traces together.
#[derive(Default)]
pub struct TotalCounts<'a> {
    /// By source: each API, `gpu`, `samples` and so on.
    pub events: BTreeMap<&'a str, u64>,
    pub lost: u64,
    /// The ranges, calls and GPU work that never ended.
    pub open: u64,
}

impl Accumulator for EventCounts {
    fn wants(&self, kind: Kind) -> Detail {
        match kind {
            Kind::RANGE | Kind::CALL => Detail::Durations,
            Kind::CPU => Detail::Nothing,
            _ => Detail::Events,
        }
    }

    fn add(&mut self, context: &Context, segment: &Segment, events: &[Event]) {
        *self.by_track.entry(segment.track).or_default() += events.len() as u64;
        match context.track.kind {
            Kind::RANGE | Kind::CALL | Kind::GPU => {
                self.open += events.iter().filter(|event| event.open).count() as u64
            }
            Kind::GAP => {
                let lost = events
                    .iter()
                    .filter_map(|gap| context.catalog.find_arg(segment.args(gap), ArgKey::Lost.name()));
                self.lost = lost.fold(self.lost, u64::saturating_add);
            }
            _ => {}
        }
    }

    fn add_durations(&mut self, _: &Context, spans: &Durations) {
        *self.by_track.entry(spans.track).or_default() += spans.span_count() as u64;
    }
}

impl<'a> TotalCounts<'a> {
    pub fn of(scan: &Scan<'a>) -> Self {
        let mut total = Self::default();
        for (_, catalog, counts) in scan.results::<EventCounts>() {
            total.lost = total.lost.saturating_add(counts.lost);
            total.open += counts.open;
            for (&track, &count) in counts.by_track.iter().filter(|(_, count)| **count > 0) {
                if let Some(heading) = catalog.heading(&catalog[track]) {
                    *total.events.entry(heading).or_default() += count;
                }
            }
        }
        total
    }
}
