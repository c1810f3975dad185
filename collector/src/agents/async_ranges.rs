//! Pairs the starts and stops of ranges that may cross threads. Either half may be drained first.

use crate::output::{EventSink, WatchId};
use rustc_hash::FxHashMap;
use trace_format::{Arg, CatalogWriter, LabelId, Nanos, TrackId};
use trace_ringbuf::{Arena, Corrupt, MAX_ASYNC_RANGES};

/// Halves can wait here while the other's ring is behind, so there is room for more than can be open.
const MAX_WAITING: usize = 16 * MAX_ASYNC_RANGES;

pub struct Start {
    pub track: TrackId,
    pub label: LabelId,
    pub at: Nanos,
    pub args: Vec<Arg>,
    pub watched: Option<WatchId>,
}

#[derive(Default)]
pub struct AsyncRanges {
    starts: FxHashMap<u64, Start>,
    stops: FxHashMap<u64, (Nanos, Vec<Arg>)>,
    /// How many parked ends have been fetched.
    fetched: u64,
}

impl Start {
    fn end(mut self, at: Nanos, open: bool, args: &[Arg], sink: &mut EventSink) {
        self.args.extend(args);
        sink.notices.end(self.watched, at.max(self.at));
        sink.span(self.track, self.label, self.at, at, open, &self.args);
    }
}

impl AsyncRanges {
    fn check_room(&self) -> Result<(), Corrupt> {
        (self.starts.len() + self.stops.len() < MAX_WAITING)
            .then_some(())
            .ok_or(Corrupt("too many ranges are open"))
    }

    pub fn start(&mut self, id: u64, start: Start, sink: &mut EventSink) -> Result<(), Corrupt> {
        match self.stops.remove(&id) {
            Some((at, args)) => start.end(at, false, &args, sink),
            None => drop(self.starts.insert(id, start)),
        }
        self.check_room()
    }

    pub fn stop(&mut self, id: u64, at: Nanos, args: &[Arg], sink: &mut EventSink) -> Result<(), Corrupt> {
        match self.starts.remove(&id) {
            Some(start) => start.end(at, false, args, sink),
            None => drop(self.stops.insert(id, (at, args.to_vec()))),
        }
        self.check_room()
    }

    /// Collects the ends that found their ring full.
    pub fn fetch_parked(&mut self, arena: &Arena, sink: &mut EventSink, is_last: bool) {
        let cells = arena.async_ranges();
        if cells.parked() == self.fetched && !is_last {
            return;
        }
        let parked: Vec<_> =
            self.starts.keys().filter_map(|&id| Some((id, cells.take_parked(id)?))).collect();
        self.fetched += parked.len() as u64;
        for (id, at) in parked {
            let _ = self.stop(id, sink.clock.of_ticks(at), &[], sink);
        }
    }

    /// Writes each as open at `at`, and goes on waiting for it.
    pub fn checkpoint_open_spans(&self, at: Nanos, sink: &mut EventSink) {
        for start in self.starts.values() {
            sink.span(start.track, start.label, start.at, at, true, &start.args);
        }
    }

    pub fn keep_ids(&self, catalog: &mut CatalogWriter) {
        for start in self.starts.values() {
            catalog.keep_track(start.track);
            catalog.keep_label(start.label);
            catalog.keep_args(&start.args);
        }
        catalog.keep_args(self.stops.values().flat_map(|(_, args)| args));
    }

    pub fn finish(self, sink: &mut EventSink, end: Nanos) {
        self.starts.into_values().for_each(|start| start.end(end, true, &[], sink));
    }
}
