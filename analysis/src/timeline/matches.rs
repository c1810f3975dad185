//! What a search found.

use super::ids::{Place, label_number};
use rustc_hash::FxHashSet;
use std::sync::{Arc, Mutex};
use trace_format::{LabelId, Part, TrackId, Window};

/// A search for this finds the frames that took too long.
pub const HITCHES: &str = "hitch";
/// A search for this and a class finds the operators that ran in PyTorch modules of that class.
pub const MODULE_WORD: &str = "nn.Module ";

/// The last text that was looked for, whether as a whole name, and what it found.
pub type LastSearch = Mutex<Option<((String, bool), Arc<Matches>)>>;

/// A segment that holds matching events.
pub struct MatchingSegment {
    pub trace: usize,
    pub part: Part,
    pub track: TrackId,
    /// From the first start of any event in it to the last end.
    pub span: Window,
    pub count: u64,
}

#[derive(Default)]
pub struct Matches {
    /// `event`, `function` or `track`, or nothing if there is no match.
    pub kind: &'static str,
    /// Whether the text was found only as a part of some names.
    pub is_partial: bool,
    /// By trace.
    pub labels: Vec<FxHashSet<LabelId>>,
    /// Events are known by their segments, and anything else is listed, in order of time.
    pub segments: Vec<MatchingSegment>,
    pub listed: Vec<Place>,
}

impl Matches {
    pub fn count(&self) -> u64 {
        self.segments.iter().map(|segment| segment.count).sum::<u64>() + self.listed.len() as u64
    }

    /// Each label with its trace.
    pub fn each_label(&self) -> impl Iterator<Item = (usize, LabelId)> {
        self.labels
            .iter()
            .enumerate()
            .flat_map(|(trace, labels)| labels.iter().map(move |&label| (trace, label)))
    }

    /// The numbers of the labels for the page to light up. `None` if there are too many to send.
    pub fn lit(&self) -> Option<Vec<u64>> {
        const MAX_LIT: usize = 100_000;
        (self.each_label().count() <= MAX_LIT)
            .then(|| self.each_label().map(|(trace, label)| label_number(trace, label)).collect())
    }
}
