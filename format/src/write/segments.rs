//! Gathers events into segments, one track to a segment.
//!
//! This needs no catalog, so several threads can each have a [`SegmentWriter`] and share one file.

use super::args::{ArgColumns, ArgValues};
use super::buffer::{Run, SEGMENT_STEPS, Steps, TrackBuffer};
use super::catalog::{CatalogWriter, References};
use crate::model::{Arg, Class, Kind, LabelId, Nanos, TrackId};
use crate::payload::step;
use crate::vectors::with_wide_vectors;
use std::mem::take;

/// A segment whose step codes refer to `labels` by position.
pub(super) struct SealedSegment {
    pub track: TrackId,
    pub kind: Kind,
    pub steps: Steps,
    pub labels: Vec<u32>,
    /// For context switches: whether each of `labels` is for running.
    pub running: Vec<bool>,
}

/// The segments of one frame.
pub struct Segments(pub(super) Vec<SealedSegment>);

impl Segments {
    /// Looks up the kinds and classes that their summaries need. Call it before encoding them.
    pub fn describe(&mut self, catalog: &CatalogWriter) {
        for SealedSegment { track, kind, labels, running, .. } in &mut self.0 {
            *kind = catalog.track(*track).kind;
            if *kind == Kind::SWITCH {
                *running =
                    labels.iter().map(|&label| catalog.class_of(LabelId(label)) == Class::RUNNING).collect();
            }
        }
    }

    pub fn references(&self) -> References {
        let mut references = References::default();
        for SealedSegment { track, steps, labels, .. } in &self.0 {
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

/// Takes events in any order, and gives frames' worth of segments. The methods that add events are described on
/// [`Writer`](super::Writer).
///
/// A track on which ranges are begun and ended must be in one writer at a time. Whole spans and instants may go to
/// the same track through several.
#[derive(Default)]
pub struct SegmentWriter {
    /// By track id. A track that is idle, with nothing open, holds no memory.
    buffers: Vec<Option<Box<TrackBuffer>>>,
    /// The tracks that have a buffer.
    active: Vec<TrackId>,
    /// The segments of the frame that is being filled, and how many steps, ranges and arguments they hold.
    sealed: Vec<SealedSegment>,
    sealed_items: usize,
    frames: Vec<Segments>,
    /// By label id plus 1: its begin code in the segment being sealed, or `u32::MAX`.
    positions: Vec<u32>,
}

impl SegmentWriter {
    /// Runs `add` on a track's buffer, with room for two more steps.
    #[inline(always)]
    fn with_buffer<T>(&mut self, track: TrackId, add: impl FnOnce(&mut TrackBuffer) -> T) -> T {
        add(match self.buffers.get_mut(track.0 as usize) {
            Some(Some(buffer)) if buffer.has_room() => buffer,
            _ => self.prepare_buffer(track),
        })
    }

    #[cold]
    fn prepare_buffer(&mut self, track: TrackId) -> &mut TrackBuffer {
        let index = track.0 as usize;
        if self.buffers.len() <= index {
            self.buffers.resize_with(index + 1, || None);
        }
        if self.buffers[index].is_some() {
            self.seal(track, true);
        } else {
            self.active.push(track);
        }
        self.buffers[index].get_or_insert_default()
    }

    #[inline(always)]
    pub fn begin(&mut self, track: TrackId, label: LabelId, at: Nanos, args: &[Arg]) {
        self.with_buffer(track, |buffer| buffer.begin(label, at, args));
    }

    /// The range is `open` when it did not end by itself.
    #[inline(always)]
    pub fn end(&mut self, track: TrackId, at: Nanos, open: bool, args: &[Arg]) -> bool {
        self.with_buffer(track, |buffer| buffer.end(if open { step::CUT } else { step::END }, at, args))
    }

    /// The fast way to add ranges that have no arguments. It takes `items` until `run` gives `None`, the segment is full,
    /// or fewer than `floor` ranges would be left open. Returns how many items it took and how many ranges began.
    #[inline(always)]
    pub fn extend<T>(
        &mut self,
        track: TrackId,
        floor: usize,
        items: &[T],
        run: impl Fn(&T) -> Option<Run>,
    ) -> (usize, usize) {
        self.with_buffer(
            track,
            #[inline(always)]
            |buffer| {
                with_wide_vectors(
                    #[inline(always)]
                    || buffer.extend(floor, items, run),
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
        self.with_buffer(
            track,
            #[inline(always)]
            |buffer| {
                let codes = [step::begin(label.0), if open { step::CUT } else { step::END }];
                buffer.steps.push_pair(codes, [start, end.max(start)]);
                buffer.steps.finish_event(args);
            },
        );
    }

    #[inline]
    pub fn instant(&mut self, track: TrackId, label: LabelId, at: Nanos, args: &[Arg]) {
        self.with_buffer(track, |buffer| {
            buffer.steps.push(step::instant(label.0), at);
            buffer.steps.finish_event(args);
        });
    }

    /// How many ranges are open on a track.
    pub fn depth(&self, track: TrackId) -> usize {
        self.buffers
            .get(track.0 as usize)
            .and_then(Option::as_ref)
            .map_or(0, |buffer| buffer.depth + buffer.too_deep)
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
            self.buffers[track.0 as usize].take_if(|buffer| buffer.depth == 0).is_none()
        });
        self.active = active;
        self.end_frame();
    }

    /// Writes an empty segment for each track that has open ranges, so that a new file knows of them. Flush first.
    pub fn restate_open_ranges(&mut self) {
        for track in self.active.clone() {
            self.seal_even_empty(track, false);
        }
        self.end_frame();
    }

    /// Tells a catalog that forgets what the open ranges still need. Flush first.
    pub fn keep_ids(&self, catalog: &mut CatalogWriter) {
        for &track in &self.active {
            let Some(buffer) = &self.buffers[track.0 as usize] else { continue };
            catalog.keep_track(track);
            catalog.keep_args(buffer.open_args());
            for range in &buffer.steps.carried {
                catalog.keep_label(range.label);
            }
        }
    }

    /// Lets `other` carry on with a track and its open ranges. This writer's frames must reach the file first.
    pub fn hand_over(&mut self, track: TrackId, other: &mut Self) {
        let Some(buffer) = self.buffers.get_mut(track.0 as usize).and_then(Option::take) else { return };
        self.active.retain(|&active| active != track);
        self.end_frame();
        *other.prepare_buffer(track) = *buffer;
    }

    /// Ends a track's segment. If the track `is_busy`, room is reserved for a full next segment.
    fn seal(&mut self, track: TrackId, is_busy: bool) {
        if self.buffers[track.0 as usize].as_ref().is_some_and(|buffer| !buffer.steps.codes.is_empty()) {
            self.seal_even_empty(track, is_busy);
        }
    }

    fn seal_even_empty(&mut self, track: TrackId, is_busy: bool) {
        let Some(buffer) = self.buffers[track.0 as usize].as_mut() else { return };
        let mut next = Steps { carried: buffer.steps.open_after(buffer.depth), ..Steps::default() };
        if is_busy {
            next.codes.reserve(SEGMENT_STEPS);
            next.times.reserve(SEGMENT_STEPS);
            next.args = ArgColumns::sized_like(&buffer.steps.args);
        }
        let mut steps = std::mem::replace(&mut buffer.steps, next);
        let labels = self.number_labels(&mut steps.codes);
        self.sealed_items += steps.codes.len() + steps.args.count + steps.carried.len();
        self.sealed.push(SealedSegment { track, kind: Kind::default(), steps, labels, running: Vec::new() });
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
