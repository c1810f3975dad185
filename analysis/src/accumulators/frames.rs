//! The lengths of frames, by surface.

use crate::distribution::Distribution;
use crate::scan::{Accumulator, Context, Detail};
use rustc_hash::FxHashMap;
use trace_format::{Event, Kind, Segment, TrackId};

#[derive(Default)]
pub struct FrameTimes(pub FxHashMap<TrackId, Distribution>);

impl Accumulator for FrameTimes {
    fn wants(&self, kind: Kind) -> Detail {
        if kind == Kind::FRAME { Detail::Events } else { Detail::Nothing }
    }

    fn add(&mut self, context: &Context, segment: &Segment, events: &[Event]) {
        for frame in events.iter().filter(|frame| !frame.open) {
            self.0.entry(segment.track).or_default().add(&[frame.duration()], context.budget);
        }
    }
}
