//! The numbers by which the page knows strips and labels.
//!
//! They are made from the file's own ids, so they stay the same as the file grows and when the server starts again. The
//! bits from 32 up say which trace is meant.

use trace_format::{LabelId, Nanos, TrackId};

const TRACK_BITS: u32 = 22;
const TRACE_SHIFT: u32 = 32;
/// The most sources whose ranges are projected onto a GPU queue.
pub const MAX_PROJECTIONS: usize = 250;

/// What a strip shows of its tracks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shows {
    Events,
    /// A flame chart of a thread's stacks.
    Code,
    /// The ranges that launched a queue's work. The number is the place of their source in the layout's list.
    Projection(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StripId {
    pub trace: usize,
    /// Any of its tracks will do. The page is told of the first.
    pub track: TrackId,
    pub shows: Shows,
}

impl StripId {
    pub fn number(self) -> u64 {
        let shows = match self.shows {
            Shows::Events => 0,
            Shows::Code => 1,
            Shows::Projection(place) => 2 + u64::from(place),
        };
        (self.trace as u64) << TRACE_SHIFT | shows << TRACK_BITS | u64::from(self.track.0.saturating_sub(1))
    }

    pub fn from_number(number: u64) -> Option<Self> {
        let shows = match number as u32 >> TRACK_BITS {
            0 => Shows::Events,
            1 => Shows::Code,
            other => Shows::Projection(u8::try_from(other - 2).ok()?),
        };
        let track = TrackId(number as u32 % (1 << TRACK_BITS) + 1);
        Some(Self { trace: (number >> TRACE_SHIFT) as usize, track, shows })
    }
}

pub fn label_number(trace: usize, label: LabelId) -> u64 {
    (trace as u64) << TRACE_SHIFT | u64::from(label.0)
}

/// The trace and the label.
pub fn label_of(number: u64) -> (usize, LabelId) {
    ((number >> TRACE_SHIFT) as usize, LabelId(number as u32))
}

/// Where an event or a stretch in a function is. With no label, it stands for the strip's whole thread or process.
#[derive(Clone, Copy)]
pub struct Place {
    pub strip: StripId,
    pub label: LabelId,
    pub start: Nanos,
    pub end: Nanos,
}
