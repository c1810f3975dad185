//! Gathers events into segments, one track to a segment.
//!
//! This needs no catalog, so several threads can each have a [`SegmentWriter`] and share one file.

use super::CatalogWriter;
use super::args::{ArgColumns, ArgValues};
use super::lane::{Lane, SEGMENT_STEPS, Steps};
use crate::payload::step;
use crate::{Arg, Class, Kind, LabelId, Nanos, TrackId, with_wide_vectors};
use std::mem::take;

/// A segment whose step codes refer to `labels` by position.
pub(super) struct Sealed {
    pub track: TrackId,
    pub kind: Kind,
    pub steps: Steps,
    pub labels: Vec<u32>,
    /// For context switches: whether each of `labels` is for running.
    pub running: Vec<bool>,
}

/// The segments of one frame.
pub struct Segments(pub(super) Vec<Sealed>);

/// The definitions that a frame uses, and that its epoch must therefore hold.
#[derive(Default)]
pub struct References {
    pub(super) tracks: Vec<TrackId>,
    pub(super) labels: Vec<LabelId>,
    pub(super) args: Vec<Arg>,
}

impl Segments {
    /// Looks up what their summaries need to know. Call it before encoding them.
    pub fn describe(&mut self, catalog: &CatalogWriter) {
        for Sealed { track, kind, labels, running, .. } in &mut self.0 {
            *kind = catalog.track(*track).kind;
            if *kind == Kind::SWITCH {
                *running =
                    labels.iter().map(|&label| catalog.class_of(LabelId(label)) == Class::RUNNING).collect();
            }
        }
    }

    pub fn references(&self) -> References {
        let mut references = References::default();
        for Sealed { track, steps, labels, .. } in &self.0 {
            references.tracks.push(*track);
            references.labels.extend(labels.iter().map(|&label| LabelId(label)));
            references.labels.extend(steps.carried.iter().map(|range| range.label));
            for ArgValues { name, values, .. } in &steps.args.columns {
                references.args.push(*name);
                if name.is_id() {
                    // Most ids repeat, so a small table of recent ones keeps the list short.
                    let mut recent = [0; 64];
                    for &bits in values {
                        if std::mem::replace(&mut recent[bits as usize % 64], bits) != bits {
                            references.args.push(Arg { bits, ..*name });
                        }
                    }
                }
            }
        }
        references
    }
}

/// Begins and ends of ranges, for [`SegmentWriter::extend`]. Their number is fixed so that loops over them vectorise.
pub struct Run {
    /// What begins, or [`LabelId::NONE`] for an end.
    pub labels: [LabelId; Self::STEPS],
    pub times: [Nanos; Self::STEPS],
}

impl Run {
    pub const STEPS: usize = 16;
}

/// Takes events in any order, and gives frames' worth of segments. The methods that add events are described on
/// [`Writer`](super::Writer).
///
/// A track on which ranges are begun and ended must be in one writer at a time. Whole spans and instants may go to
/// the same track through several.
#[derive(Default)]
pub struct SegmentWriter {
    /// By track id. A track that is idle, with nothing open, holds no memory.
    lanes: Vec<Option<Box<Lane>>>,
    /// The tracks that have a lane.
    active: Vec<TrackId>,
    /// The segments of the frame that is being filled, and how many steps, ranges and arguments they hold.
    sealed: Vec<Sealed>,
    sealed_items: usize,
    frames: Vec<Segments>,
    /// By label id plus 1: its begin code in the segment being sealed, or `u32::MAX`.
    positions: Vec<u32>,
}

impl SegmentWriter {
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
            self.seal(track, true);
        } else {
            self.active.push(track);
        }
        self.lanes[index].get_or_insert_default()
    }

    #[inline(always)]
    pub fn begin(&mut self, track: TrackId, label: LabelId, at: Nanos, args: &[Arg]) {
        self.on_lane(track, |lane| lane.begin(label, at, args));
    }

    /// The range is `open` when it did not end by itself.
    #[inline(always)]
    pub fn end(&mut self, track: TrackId, at: Nanos, open: bool, args: &[Arg]) -> bool {
        self.on_lane(track, |lane| lane.end(if open { step::CUT } else { step::END }, at, args))
    }

    /// The fast way to add ranges with no arguments. It takes `items` for as long as `run` makes sense of
    /// them and they need no more than storing, and returns how many it took and how many ranges began.
    /// It leaves at least `floor` ranges open.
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

    pub fn cut(&mut self, track: TrackId, at: Nanos) {
        while self.end(track, at, true, &[]) {}
    }

    pub fn cut_all(&mut self, at: Nanos) {
        for track in self.active.clone() {
            self.cut(track, at);
        }
    }

    #[inline(always)]
    pub fn span(
        &mut self,
        track: TrackId,
        label: LabelId,
        start: Nanos,
        end: Nanos,
        open: bool,
        args: &[Arg],
    ) {
        self.on_lane(
            track,
            #[inline(always)]
            |lane| {
                let codes = [step::begin(label.0), if open { step::CUT } else { step::END }];
                lane.steps.push_pair(codes, [start, end.max(start)]);
                lane.steps.finish_event(args);
            },
        );
    }

    #[inline]
    pub fn instant(&mut self, track: TrackId, label: LabelId, at: Nanos, args: &[Arg]) {
        self.on_lane(track, |lane| {
            lane.steps.push(step::instant(label.0), at);
            lane.steps.finish_event(args);
        });
    }

    /// How many ranges are open on a track.
    pub fn depth(&self, track: TrackId) -> usize {
        self.lanes.get(track.0 as usize).and_then(Option::as_ref).map_or(0, |lane| lane.depth + lane.too_deep)
    }

    #[inline(always)]
    pub fn has_frames(&self) -> bool {
        !self.frames.is_empty()
    }

    /// The frames that are complete, in the order in which they must reach the file.
    pub fn take_frames(&mut self) -> Vec<Segments> {
        take(&mut self.frames)
    }

    /// Puts all that has been added into complete frames.
    pub fn flush(&mut self) {
        let mut active = take(&mut self.active);
        active.retain(|&track| {
            self.seal(track, false);
            self.lanes[track.0 as usize].take_if(|lane| lane.depth == 0).is_none()
        });
        self.active = active;
        self.end_frame();
    }

    /// For the start of another file, after a flush: a segment with no steps still says which ranges are open.
    pub fn restate_open_ranges(&mut self) {
        for track in self.active.clone() {
            self.seal_even_empty(track, false);
        }
        self.end_frame();
    }

    /// Lets `other` carry on with a track and its open ranges. This writer's frames must reach the file first.
    pub fn hand_over(&mut self, track: TrackId, other: &mut Self) {
        let Some(lane) = self.lanes.get_mut(track.0 as usize).and_then(Option::take) else { return };
        self.active.retain(|&active| active != track);
        self.end_frame();
        *other.prepare_lane(track) = *lane;
    }

    /// Ends a track's segment. One that `is_busy` gets room for another of the same size.
    fn seal(&mut self, track: TrackId, is_busy: bool) {
        if self.lanes[track.0 as usize].as_ref().is_some_and(|lane| !lane.steps.codes.is_empty()) {
            self.seal_even_empty(track, is_busy);
        }
    }

    fn seal_even_empty(&mut self, track: TrackId, is_busy: bool) {
        let Some(lane) = self.lanes[track.0 as usize].as_mut() else { return };
        let mut next = Steps { carried: lane.steps.open_after(lane.depth), ..Steps::default() };
        if is_busy {
            next.codes.reserve(SEGMENT_STEPS);
            next.times.reserve(SEGMENT_STEPS);
            next.args = ArgColumns::sized_like(&lane.steps.args);
        }
        let mut steps = std::mem::replace(&mut lane.steps, next);
        let labels = self.number_labels(&mut steps.codes);
        self.sealed_items += steps.codes.len() + steps.args.count + steps.carried.len();
        self.sealed.push(Sealed { track, kind: Kind::default(), steps, labels, running: Vec::new() });
        if self.sealed_items + 2 >= SEGMENT_STEPS {
            self.end_frame();
        }
    }

    /// Makes `codes` refer to labels by their position in the list that it returns.
    fn number_labels(&mut self, codes: &mut [u32]) -> Vec<u32> {
        let highest = with_wide_vectors(
            #[inline(always)]
            || codes.iter().copied().fold(0, u32::max),
        );
        // When every code already fits a byte, the labels can stand in their own order.
        if codes.len() > 1024 && highest < 256 {
            return (0..highest / 2).collect();
        }
        self.positions.resize(self.positions.len().max(highest as usize / 2 + 1), u32::MAX);
        // Ends map to themselves through the same table, which spares the loop a branch that it would miss.
        self.positions[0] = 0;
        let (positions, mut labels) = (&mut self.positions[..], Vec::new());
        for code in codes {
            let position = &mut positions[*code as usize / 2];
            if *position == u32::MAX {
                *position = step::begin(labels.len() as u32);
                labels.push(step::label(*code));
            }
            *code = *position | *code & 1;
        }
        for &label in &labels {
            positions[label as usize + 1] = u32::MAX;
        }
        labels
    }

    fn end_frame(&mut self) {
        if !self.sealed.is_empty() {
            self.frames.push(Segments(take(&mut self.sealed)));
            self.sealed_items = 0;
        }
    }
}
