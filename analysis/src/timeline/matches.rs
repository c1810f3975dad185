//! Finds, from the summaries, the segments that may hold events whose names have some text in them.

use super::index::Index;
use crate::names::{full_name, name_for_people};
use rustc_hash::FxHashSet;
use trace_format::{Decoder, Kind, LabelId, Nanos, Part, Trace, TrackId, Window};

/// Where the events of some text can be, from the summaries.
pub struct Matches {
    pub text: String,
    pub labels: FxHashSet<LabelId>,
    pub count: u64,
    /// Each segment's first start, last end, part and track.
    pub outlines: Vec<(Nanos, Nanos, Part, TrackId)>,
}

impl Matches {
    pub fn find(trace: &Trace, index: &Index, text: &str) -> Self {
        let (catalog, lowered) = (trace.catalog(), text.to_lowercase());
        // PyTorch's ids are not part of a name, but `ProfilerStep#12` or `op_id = 9` still finds its event.
        let name = if text.contains(['#', '=']) { full_name } else { name_for_people };
        let labels =
            catalog.labels().filter(|(_, label)| name(catalog, label).to_lowercase().contains(&lowered));
        let labels: FxHashSet<_> = labels.map(|(id, _)| id).collect();
        let is_searched = |kind| {
            matches!(kind, Kind::RANGE | Kind::MARK | Kind::CALL | Kind::GPU | Kind::FRAME | Kind::GAP)
        };
        let (mut decoder, mut count, mut wanted, mut carrying) =
            (Decoder::new(trace), 0, FxHashSet::default(), FxHashSet::default());
        for part in trace.parts(Window::ALL, is_searched).into_iter().filter(|_| !labels.is_empty()) {
            let Some(summaries) = decoder.summaries(part) else {
                decoder.read(part, |_| true, |segment| _ = wanted.insert((part, segment.track)));
                continue;
            };
            for summary in summaries.into_iter().filter(|summary| is_searched(catalog[summary.track].kind)) {
                let begun: u64 = summary
                    .counts
                    .iter()
                    .filter(|(label, _)| labels.contains(label))
                    .map(|&(_, count)| u64::from(count))
                    .sum();
                // A range is stored where it ends, which may be a later segment than the one that counts it.
                if carrying.remove(&summary.track) || begun > 0 {
                    wanted.insert((part, summary.track));
                }
                if summary.open.iter().any(|label| labels.contains(label)) {
                    carrying.insert(summary.track);
                }
                count += begun;
            }
        }
        let tracks: FxHashSet<_> = wanted.iter().map(|&(_, track)| track).collect();
        let outlines = tracks.into_iter().flat_map(|track| {
            index.outlines(track).iter().map(move |outline| (outline.start, outline.end, outline.part, track))
        });
        Self {
            text: text.into(),
            labels,
            count,
            outlines: outlines.filter(|&(_, _, part, track)| wanted.contains(&(part, track))).collect(),
        }
    }
}
