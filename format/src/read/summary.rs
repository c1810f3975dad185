//! Decodes the outlines of segments.

use crate::frame::Damage;
use crate::limits;
use crate::model::{LabelId, Nanos, TrackId};
use crate::payload::ArchivedSummaryPayload;

/// Neighbouring events of one depth, folded into one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The first start and the last end, so a lone event is a cell of exactly its own size.
    pub start: Nanos,
    pub end: Nanos,
    /// The events' durations, added up. Between context switches, only the time running counts.
    pub busy_ns: u64,
    pub count: u32,
    /// Of the longest event.
    pub label: LabelId,
    pub depth: u16,
}

/// What a segment holds, in brief.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    pub track: TrackId,
    /// The events that end in it, by depth and then by time.
    pub cells: Vec<Cell>,
    /// How many events of each label begin in it.
    pub counts: Vec<(LabelId, u32)>,
    /// The labels of the ranges that are still open after it, outermost first.
    pub open: Vec<LabelId>,
}

pub fn decode(payload: &ArchivedSummaryPayload, delay_ns: u64) -> Result<Vec<Summary>, Damage> {
    let rows = payload.cell_starts.len().min(limits::FRAME_ITEMS);
    let (starts, lengths) = (payload.cell_starts.exactly(rows)?, payload.cell_lengths.exactly(rows)?);
    let (busy, counts) = (payload.cell_busy.exactly(rows)?, payload.cell_counts.exactly(rows)?);
    let (labels, depths) = (payload.cell_labels.exactly(rows)?, payload.cell_depths.exactly(rows)?);
    let mut cells = (0..rows).map(|row| Cell {
        start: Nanos(starts[row]).later_by(delay_ns),
        end: Nanos(starts[row].saturating_add(lengths[row])).later_by(delay_ns),
        busy_ns: busy[row],
        count: counts[row] as u32,
        label: LabelId(labels[row] as u32),
        depth: depths[row] as u16,
    });
    let rows = payload.counts.len().min(limits::FRAME_ITEMS);
    let counts = payload.count_labels.exactly(rows)?.into_iter().zip(payload.counts.exactly(rows)?);
    let mut counts = counts.map(|(label, count)| (LabelId(label as u32), count as u32));
    let summaries = payload.segments.iter().take(limits::FRAME_ITEMS).map(|segment| Summary {
        track: TrackId(segment.track.0.to_native()),
        cells: cells.by_ref().take(segment.cells.to_native() as usize).collect(),
        counts: counts.by_ref().take(segment.counts.to_native() as usize).collect(),
        open: segment.open.iter().map(|range| range.get().label).collect(),
    });
    Ok(summaries.collect())
}
