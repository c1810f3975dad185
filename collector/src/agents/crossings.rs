//! Pairs the starts and stops of ranges that may cross threads. Either half may be drained first.

use crate::timeline::Timeline;
use crate::windows::Token;
use rustc_hash::FxHashMap;
use trace_format::{Arg, LabelId, Nanos, TrackId};
use trace_ringbuf::{Arena, Corrupt, MAX_CROSSINGS};

/// Halves can wait here while the other's ring is behind, so there is room for more than can be open.
const MOST_WAITING: usize = 16 * MAX_CROSSINGS;

pub struct Start {
    pub track: TrackId,
    pub label: LabelId,
    pub at: Nanos,
    pub args: Vec<Arg>,
    pub watched: Option<Token>,
}

#[derive(Default)]
pub struct OpenCrossings {
    starts: FxHashMap<u64, Start>,
    stops: FxHashMap<u64, (Nanos, Vec<Arg>)>,
    /// How many parked ends have been fetched.
    fetched: u64,
}

impl Start {
    fn end(mut self, at: Nanos, open: bool, args: &[Arg], timeline: &mut Timeline) {
        self.args.extend(args);
        self.watched.inspect(|&token| timeline.watch.end(token, at));
        timeline.writer.span(self.track, self.label, self.at, at, open, &self.args);
    }
}

impl OpenCrossings {
    fn check_room(&self) -> Result<(), Corrupt> {
        (self.starts.len() + self.stops.len() < MOST_WAITING)
            .then_some(())
            .ok_or(Corrupt("too many ranges are open"))
    }

    pub fn start(&mut self, id: u64, start: Start, timeline: &mut Timeline) -> Result<(), Corrupt> {
        match self.stops.remove(&id) {
            Some((at, args)) => start.end(at, false, &args, timeline),
            None => drop(self.starts.insert(id, start)),
        }
        self.check_room()
    }

    pub fn stop(&mut self, id: u64, at: Nanos, args: &[Arg], timeline: &mut Timeline) -> Result<(), Corrupt> {
        match self.starts.remove(&id) {
            Some(start) => start.end(at, false, args, timeline),
            None => drop(self.stops.insert(id, (at, args.to_vec()))),
        }
        self.check_room()
    }

    /// Collects the ends that found their ring full.
    pub fn fetch_parked(&mut self, arena: &Arena, timeline: &mut Timeline, last: bool) {
        let cells = arena.crossings();
        if cells.parked() == self.fetched && !last {
            return;
        }
        let parked: Vec<_> =
            self.starts.keys().filter_map(|&id| Some((id, cells.take_parked(id)?))).collect();
        self.fetched += parked.len() as u64;
        for (id, at) in parked {
            let _ = self.stop(id, timeline.clock.of_ticks(at), &[], timeline);
        }
    }

    /// Writes each as open at `at`, and goes on waiting for it.
    pub fn glimpse(&self, at: Nanos, timeline: &mut Timeline) {
        for start in self.starts.values() {
            timeline.writer.span(start.track, start.label, start.at, at, true, &start.args);
        }
    }

    pub fn finish(self, timeline: &mut Timeline, end: Nanos) {
        self.starts.into_values().for_each(|start| start.end(end, true, &[], timeline));
    }
}
