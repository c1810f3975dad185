//! Cuts events into segments, frames and epochs.
//!
//! A [`Writer`] does only what must be done in order. Each [`Batch`] that it gives its [`Sink`] can be
//! encoded on any thread, so long as the results reach the [`FileSink`] in the order given.

mod catalog;
mod encode;
mod file;
mod lane;
mod sequence;
mod summary;
mod table;

pub use catalog::CatalogWriter;
pub(crate) use catalog::text_columns;
pub use encode::{Compression, Encoded, Encoder};
pub use file::FileSink;
pub use sequence::{Sequencer, Span};

use crate::payload::{CatalogPayload, step};
use crate::{Arg, Class, Kind, LabelId, Nanos, TrackId, with_wide_vectors};
use lane::{Lane, SEGMENT_STEPS, Steps};
use std::mem::take;

/// An epoch ends at the first flush this long after it began, or after this many frames.
const EPOCH_NS: u64 = 10_000_000_000;
const EPOCH_FRAMES: usize = 4096;
/// Takes a writer's work, in file order.
pub trait Sink {
    fn submit(&mut self, batch: Batch);
}

/// Part of a file, not yet encoded.
pub struct Batch(Contents);

enum Contents {
    Catalog(Box<CatalogPayload>, Nanos),
    Segments(Vec<Sealed>),
    EndOfEpoch(Nanos),
    EndOfFile(Nanos),
}

/// A segment whose step codes refer to `labels` by position.
struct Sealed {
    track: TrackId,
    kind: Kind,
    steps: Steps,
    labels: Vec<u32>,
    /// For context switches: whether each of `labels` is for running.
    running: Vec<bool>,
}

/// Begins and ends of ranges, for [`Writer::extend`]. Their number is fixed so that loops over them vectorise.
#[doc(hidden)]
pub struct Run {
    /// What begins, or [`LabelId::NONE`] for an end.
    pub labels: [LabelId; Self::STEPS],
    pub times: [Nanos; Self::STEPS],
}

impl Run {
    pub const STEPS: usize = 16;
}

/// Writes a trace. Events may come late, overlap and interleave across tracks in any order.
///
/// Every id must come from its own `catalog`.
pub struct Writer<S: Sink> {
    pub catalog: CatalogWriter,
    sink: S,
    /// By track id. A track that is idle, with nothing open, holds no memory.
    lanes: Vec<Option<Box<Lane>>>,
    /// The tracks that have a lane.
    active: Vec<TrackId>,
    sealed: Vec<Sealed>,
    sealed_items: usize,
    /// By label id plus 1: its begin code in the segment being sealed, or `u32::MAX`.
    positions: Vec<u32>,
    now: Nanos,
    epoch_start: Nanos,
    epoch_frames: usize,
}

impl<S: Sink> Writer<S> {
    /// Give it a [`FileSink`]. No other sink is supported.
    pub fn new(sink: S) -> Self {
        Self {
            catalog: CatalogWriter::new(),
            sink,
            lanes: Vec::new(),
            active: Vec::new(),
            sealed: Vec::new(),
            sealed_items: 0,
            positions: Vec::new(),
            now: Nanos(0),
            epoch_start: Nanos(0),
            epoch_frames: 0,
        }
    }

    /// Runs `add` on a track's lane, with room for two more steps.
    #[inline(always)]
    fn on_lane<T>(&mut self, track: TrackId, add: impl FnOnce(&mut Lane) -> T) -> T {
        add(match self.lanes.get_mut(track.0 as usize) {
            Some(Some(lane)) if lane.has_room() => lane,
            _ => self.prepare_lane(track),
        })
    }

    #[cold]
    fn prepare_lane(&mut self, track: TrackId) -> &mut Lane {
        let index = track.0 as usize;
        if self.lanes.len() <= index {
            self.lanes.resize_with(index + 1, || None);
        }
        if self.lanes[index].is_some() {
            self.seal(track, SEGMENT_STEPS);
        } else {
            self.active.push(track);
        }
        self.lanes[index].get_or_insert_default()
    }

    /// Begins a range inside those that are open on the track.
    #[inline(always)]
    pub fn begin(&mut self, track: TrackId, label: LabelId, at: Nanos, args: &[Arg]) {
        self.on_lane(track, |lane| lane.begin(label, at, args));
    }

    /// Ends the innermost open range, adding `args` to those of its beginning. False when there is none.
    #[inline(always)]
    pub fn end(&mut self, track: TrackId, at: Nanos, args: &[Arg]) -> bool {
        self.on_lane(track, |lane| lane.end(step::END, at, args))
    }

    /// The fast way to add ranges with no arguments. It takes `items` for as long as `run` makes sense of
    /// them and they need no more than storing, and returns how many it took and how many ranges began.
    /// It leaves at least `floor` ranges open.
    #[doc(hidden)]
    #[inline(always)]
    pub fn extend<T>(
        &mut self,
        track: TrackId,
        floor: usize,
        items: &[T],
        run: impl Fn(&T) -> Option<Run>,
    ) -> (usize, usize) {
        self.on_lane(
            track,
            #[inline(always)]
            |lane| {
                with_wide_vectors(
                    #[inline(always)]
                    || lane.extend(floor, items, run),
                )
            },
        )
    }

    /// Ends every range that is open on the track, marking each as one that never ended by itself.
    pub fn cut(&mut self, track: TrackId, at: Nanos) {
        while self.on_lane(track, |lane| lane.end(step::CUT, at, &[])) {}
    }

    /// Adds a whole span. It is `open` when it had not ended by `end`.
    #[inline]
    pub fn span(
        &mut self,
        track: TrackId,
        label: LabelId,
        start: Nanos,
        end: Nanos,
        open: bool,
        args: &[Arg],
    ) {
        self.on_lane(track, |lane| {
            lane.steps.push(step::begin(label.0), start);
            lane.steps.push(if open { step::CUT } else { step::END }, end.max(start));
            lane.steps.finish_event(args);
        });
    }

    /// Adds an event that ends where it starts.
    #[inline]
    pub fn instant(&mut self, track: TrackId, label: LabelId, at: Nanos, args: &[Arg]) {
        self.on_lane(track, |lane| {
            lane.steps.push(step::instant(label.0), at);
            lane.steps.finish_event(args);
        });
    }

    /// Sends on all that has been added, so that it survives the writer's death. It is now `now`.
    pub fn flush(&mut self, now: Nanos) {
        self.now = self.now.max(now);
        let mut active = take(&mut self.active);
        active.retain(|&track| {
            self.seal(track, 0);
            self.lanes[track.0 as usize].take_if(|lane| lane.depth == 0).is_none()
        });
        self.active = active;
        self.send();
        if self.now.since(self.epoch_start) >= EPOCH_NS {
            self.end_epoch();
        }
    }

    /// How many ranges are open on a track.
    #[doc(hidden)]
    pub fn depth(&self, track: TrackId) -> usize {
        self.lanes.get(track.0 as usize).and_then(Option::as_ref).map_or(0, |lane| lane.depth + lane.too_deep)
    }

    /// Lets `switch` send the rest to another file, which will need nothing from this one.
    #[doc(hidden)]
    pub fn start_again(&mut self, now: Nanos, switch: impl FnOnce(&mut S)) {
        self.flush(now);
        self.end_epoch();
        switch(&mut self.sink);
        // A segment with no steps still says which ranges are open.
        self.active.clone().into_iter().for_each(|track| self.seal_even_empty(track, 0));
        self.send();
    }

    /// Ends the file at `end`, cutting whatever is still open.
    pub fn finish(mut self, end: Nanos) -> S {
        self.active.clone().into_iter().for_each(|track| self.cut(track, end));
        self.epoch_start = end;
        self.flush(end);
        self.sink.submit(Batch(Contents::EndOfFile(end)));
        self.sink
    }

    #[doc(hidden)]
    pub fn sink(&self) -> &S {
        &self.sink
    }

    /// Ends a track's segment, and starts the next with room for `capacity` steps.
    fn seal(&mut self, track: TrackId, capacity: usize) {
        if self.lanes[track.0 as usize].as_ref().is_some_and(|lane| !lane.steps.codes.is_empty()) {
            self.seal_even_empty(track, capacity);
        }
    }

    fn seal_even_empty(&mut self, track: TrackId, capacity: usize) {
        let Some(lane) = self.lanes[track.0 as usize].as_mut() else { return };
        let (codes, times) = (Vec::with_capacity(capacity), Vec::with_capacity(capacity));
        let next = Steps { codes, times, carried: lane.steps.open_after(lane.depth), ..Steps::default() };
        let mut steps = std::mem::replace(&mut lane.steps, next);

        // Ends map to themselves through the same table, which spares the loop a branch that it would miss.
        self.positions.resize(self.catalog.label_count() + 1, u32::MAX);
        self.positions[0] = 0;
        // When every code already fits a byte, the labels can stand in their own order, and the loop is spared.
        let is_compact =
            steps.codes.len() > 1024 && steps.codes.iter().fold(0, |bits, code| bits | code) < 256;
        let mut labels: Vec<u32> =
            (0..if is_compact { self.catalog.label_count().min(127) as u32 } else { 0 }).collect();
        let positions = &mut self.positions[..];
        for code in if is_compact { &mut [] } else { &mut steps.codes[..] } {
            let position = &mut positions[*code as usize / 2];
            if *position == u32::MAX {
                *position = step::begin(labels.len() as u32);
                labels.push(step::label(*code));
            }
            *code = *position | *code & 1;
        }
        for &label in &labels {
            self.positions[label as usize + 1] = u32::MAX;
            self.catalog.need_label(LabelId(label));
        }
        steps.carried.iter().for_each(|range| self.catalog.need_label(range.label));
        steps.args.iter().for_each(|(_, arg)| self.catalog.need_arg(arg));
        self.catalog.need_track(track);

        self.sealed_items += steps.codes.len() + steps.args.len() + steps.carried.len();
        let kind = self.catalog.track(track).kind;
        let states = labels.iter().filter(|_| kind == Kind::SWITCH);
        let running = states.map(|&label| self.catalog.class_of(LabelId(label)) == Class::RUNNING).collect();
        self.sealed.push(Sealed { track, kind, steps, labels, running });
        if self.sealed_items + 2 >= SEGMENT_STEPS {
            self.send();
            if self.epoch_frames >= EPOCH_FRAMES {
                self.end_epoch();
            }
        }
    }

    fn send(&mut self) {
        for payload in self.catalog.take() {
            self.sink.submit(Batch(Contents::Catalog(Box::new(payload), self.now)));
        }
        if !self.sealed.is_empty() {
            self.sink.submit(Batch(Contents::Segments(take(&mut self.sealed))));
            self.sealed_items = 0;
            self.epoch_frames += 1;
        }
    }

    fn end_epoch(&mut self) {
        self.sink.submit(Batch(Contents::EndOfEpoch(self.now)));
        self.catalog.start_epoch();
        (self.epoch_start, self.epoch_frames) = (self.now, 0);
    }
}
