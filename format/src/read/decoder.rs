//! Reads a trace's parts, in any order.

use super::durations::Durations;
use super::segment::{Segment, SegmentDecoder};
use super::summary::{self, Summary};
use super::trace::{Part, Trace};
use super::unpack::Unpacker;
use crate::frame::Damage;
use crate::limits;
use crate::model::TrackId;
use crate::payload::ArchivedEventsPayload;

#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Decoded<'a> {
    Events(&'a Segment),
    Durations(&'a Durations),
}

/// Reads parts of a trace into buffers that it reuses. Keep one for each thread.
pub struct Decoder<'a> {
    trace: &'a Trace,
    unpacker: Unpacker,
    segments: SegmentDecoder,
    durations: Durations,
}

impl<'a> Decoder<'a> {
    /// Its buffers start empty.
    pub fn new(trace: &'a Trace) -> Self {
        Self {
            trace,
            unpacker: Unpacker::default(),
            segments: SegmentDecoder::default(),
            durations: Durations::default(),
        }
    }

    /// Visits the part's segments of `wanted` tracks. A damaged part is skipped, and shows in [`Trace::damage`].
    pub fn read(&mut self, part: Part, wanted: impl Fn(TrackId) -> bool, mut visit: impl FnMut(&Segment)) {
        self.skim(part, &wanted, &|_| false, &mut |decoded| {
            if let Decoded::Events(segment) = decoded {
                visit(segment);
            }
        });
    }

    /// The same, but for a track that passes `durations_will_do` it may give only the spans' durations, which is quicker.
    #[doc(hidden)]
    pub fn skim(
        &mut self,
        part: Part,
        wanted: &dyn Fn(TrackId) -> bool,
        durations_will_do: &dyn Fn(TrackId) -> bool,
        visit: &mut dyn FnMut(Decoded),
    ) {
        let Some((file, header, _)) = self.trace.frames.get(part.0) else {
            let segments = self.trace.unfinished.iter().filter(|segment| wanted(segment.track));
            return segments.map(Decoded::Events).for_each(visit);
        };
        let read = |payload: &ArchivedEventsPayload| {
            if payload.segments.iter().map(|segment| segment.items()).sum::<usize>() > limits::FRAME_ITEMS {
                return Err(Damage("a frame holds more than the format's limits allow"));
            }
            for segment in payload.segments.iter() {
                let track = TrackId(segment.track.0.to_native());
                if !wanted(track) {
                    continue;
                }
                if durations_will_do(track) && self.durations.decode(segment).is_some() {
                    visit(Decoded::Durations(&self.durations));
                } else {
                    self.segments.decode(segment)?;
                    self.segments.segment.delay(self.trace.catalog().delay_ns);
                    visit(Decoded::Events(&self.segments.segment));
                }
            }
            Ok(())
        };
        if let Err(damage) = self.unpacker.unpack(&self.trace.files[*file], header, read) {
            self.trace.note(header.offset, damage);
        }
    }

    /// The outlines of the part's segments. `None` when it has none that are sound, and must be read instead.
    #[doc(hidden)]
    pub fn summaries(&mut self, part: Part) -> Option<Vec<Summary>> {
        let &(file, _, header) = self.trace.frames.get(part.0)?;
        let header = header?;
        let summaries = self.unpacker.unpack(&self.trace.files[file], &header, |payload| {
            summary::decode(payload, self.trace.catalog().delay_ns)
        });
        summaries.map_err(|damage| self.trace.note(header.offset, damage)).ok()
    }
}
