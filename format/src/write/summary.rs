//! Outlines segments, so that a viewer can draw them without decoding.

use super::segments::SealedSegment;
use crate::column::Column;
use crate::frame::Extent;
use crate::model::{ArgType, LabelId, Nanos};
use crate::payload::step;
use crate::payload::{OpenRange, SegmentOutline, SummaryPayload};
use crate::read::summary::Cell;
use crate::vectors::with_wide_vectors;

/// Deeper events are drawn at the last of these depths.
const DEPTHS: usize = 32;
/// A full segment is cut into this many stretches of time.
const BUCKETS: u64 = 8;
/// Past this many cells, a segment's later events are folded together however far apart they are.
const MAX_CELLS: usize = 1024;
/// How many spans are tried together.
const BLOCK: usize = 32;

#[derive(Clone, Copy)]
struct GrowingCell {
    cell: Cell,
    /// The duration of the event whose label the cell has.
    longest: u64,
}

impl GrowingCell {
    #[inline(always)]
    fn add(&mut self, start: Nanos, end: Nanos, label: impl FnOnce() -> LabelId) {
        let (cell, duration) = (&mut self.cell, end.0 - start.0);
        cell.end = cell.end.max(end);
        cell.busy_ns = cell.busy_ns.wrapping_add(duration);
        cell.count += 1;
        if duration > self.longest {
            (self.longest, cell.label) = (duration, label());
        }
    }

    /// Takes in the spans at the front of `codes` that have nothing inside them and fit the cell, which is
    /// most of any busy track. Returns how many there were.
    #[inline(never)]
    fn add_leaves(
        &mut self,
        codes: &[u32],
        times: &[u64],
        width: u64,
        labels: &[u32],
        counts: &mut [u32],
    ) -> usize {
        let (mut grown, from) = (*self, self.cell.start.0);
        let pairs = codes.as_chunks().0.chunks(BLOCK).zip(times.as_chunks().0.chunks(BLOCK));
        'blocks: for (codes, times) in pairs {
            if let (Ok(codes), Ok(times)) = (codes.try_into(), times.try_into())
                && grown.cell.count - self.cell.count >= BLOCK as u32
                && grown.add_alike(codes, times, width)
            {
                counts[step::label(codes[0][0]) as usize] += BLOCK as u32;
                continue;
            }
            for (&[begin, end], &[start, at]) in codes.iter().zip(times) {
                if begin == step::END
                    || step::is_instant(begin)
                    || end != step::END
                    || start < from
                    || at < start
                    || at - from > width
                {
                    break 'blocks;
                }
                let position = step::label(begin) as usize;
                counts[position] += 1;
                grown.add(Nanos(start), Nanos(at), || LabelId(labels[position]));
            }
        }
        let added = grown.cell.count - self.cell.count;
        *self = grown;
        added as usize
    }

    /// Takes in a whole block of such spans if they have one label, and none is the longest yet.
    #[inline(always)]
    fn add_alike(&mut self, codes: &[[u32; 2]; BLOCK], times: &[[u64; 2]; BLOCK], width: u64) -> bool {
        let (cell, begin, last) = (&mut self.cell, codes[0][0], times[BLOCK - 1][1]);
        let (longest, from) = (self.longest, cell.start.0);
        // Times are under 2^62, so a difference that is negative has its top bit set.
        let (busy, signs) = with_wide_vectors(
            #[inline(always)]
            || {
                let others = codes.iter().fold(0, |bits, &[first, second]| bits | first ^ begin | second);
                times.iter().fold((0_u64, u64::from(others != 0) << 63), |(busy, signs), &[start, end]| {
                    let duration = end.wrapping_sub(start);
                    (
                        busy.wrapping_add(duration),
                        signs
                            | duration
                            | longest.wrapping_sub(duration)
                            | start.wrapping_sub(from)
                            | last.wrapping_sub(end),
                    )
                })
            },
        );
        let fits = signs >> 63 == 0 && begin != step::END && !step::is_instant(begin) && last - from <= width;
        if fits {
            (cell.end, cell.busy_ns) = (cell.end.max(Nanos(last)), cell.busy_ns.wrapping_add(busy));
            cell.count += BLOCK as u32;
        }
        fits
    }
}

/// A thread is always in some state, so every cell of states would be fully busy. Count only the time running.
fn count_only_running(segment: &SealedSegment, cells: &mut [Cell]) {
    for cell in cells.iter_mut() {
        cell.busy_ns = 0;
    }
    for (&[begin, _], &[start, end]) in
        segment.steps.codes.as_chunks().0.iter().zip(segment.steps.times.as_chunks().0)
    {
        let holder = cells.partition_point(|cell| cell.start.0 <= start).checked_sub(1);
        if let Some(holder) =
            holder.filter(|_| begin > step::CUT && segment.running[step::label(begin) as usize])
        {
            cells[holder].busy_ns = cells[holder].busy_ns.saturating_add(end.saturating_sub(start));
        }
    }
}

#[derive(Default)]
pub struct SummaryBuilder {
    cells: Vec<Cell>,
    count_labels: Vec<u32>,
    counts: Vec<u32>,
    segments: Vec<SegmentOutline>,
}

impl SummaryBuilder {
    pub fn add(&mut self, segment: &SealedSegment) -> Extent {
        let steps = &segment.steps;
        let (first_cell, first_count) = (self.cells.len(), self.counts.len());
        let elapsed =
            steps.times.first().zip(steps.times.last()).map_or(0, |(first, last)| last.abs_diff(*first));
        let width = elapsed / (steps.codes.len() as u64 / 256).clamp(1, BUCKETS);
        let mut growing: [Option<GrowingCell>; DEPTHS] = [None; DEPTHS];
        let mut counts = vec![0; segment.labels.len()];
        let mut open = steps.carried.clone();
        let leads = steps.args.columns.iter().find(|column| column.name.kind == ArgType::LAUNCH_LEAD);
        let mut launches =
            leads.into_iter().flat_map(|leads| leads.rows.iter().zip(&leads.values)).peekable();
        let mut next_launch = launches.peek().map_or(u32::MAX, |(row, _)| **row);
        let mut extent = Extent { kinds: Extent::bit(segment.kind), ..Extent::EMPTY };
        let mut row = 0;

        let (mut codes, mut times) = (&steps.codes[..], &steps.times[..]);
        while let (Some(&code), Some(&at)) = (codes.split_off_first(), times.split_off_first()) {
            let end = Nanos(at);
            let OpenRange { start, label } = if code > step::CUT {
                let position = step::label(code) as usize;
                counts[position] += 1;
                let range = OpenRange { start: end, label: LabelId(segment.labels[position]) };
                if !step::is_instant(code) {
                    open.push(range);
                    continue;
                }
                range
            } else {
                open.pop().expect("the writer ends only open ranges")
            };
            let end = end.max(start);
            extent.first_end = extent.first_end.min(end);
            while row == next_launch {
                let lead = launches.next().map_or(0, |(_, &lead)| lead);
                extent.start = extent.start.min(Nanos(start.0.saturating_sub(lead)));
                next_launch = launches.peek().map_or(u32::MAX, |(row, _)| **row);
            }
            row += 1;

            let (depth, duration) = (open.len().min(DEPTHS - 1), end.since(start));
            match &mut growing[depth] {
                Some(grown)
                    if end.max(grown.cell.end).since(start.min(grown.cell.start)) <= width
                        || self.cells.len() - first_cell >= MAX_CELLS =>
                {
                    grown.cell.start = grown.cell.start.min(start);
                    grown.add(start, end, || label);
                    if next_launch == u32::MAX && codes.get(1) == Some(&step::END) {
                        let added = grown.add_leaves(codes, times, width, &segment.labels, &mut counts);
                        (codes, times) = (&codes[2 * added..], &times[2 * added..]);
                        // They end no earlier than the cell starts.
                        extent.first_end = extent.first_end.min(grown.cell.start);
                    }
                }
                place => {
                    let cell = Cell { start, end, busy_ns: duration, count: 1, label, depth: depth as u16 };
                    self.cells
                        .extend(place.replace(GrowingCell { cell, longest: duration }).map(|done| done.cell));
                }
            }
        }

        self.cells.extend(growing.into_iter().flatten().map(|done| done.cell));
        let cells = &mut self.cells[first_cell..];
        cells.sort_unstable_by_key(|cell| (cell.depth, cell.start));
        if !segment.running.is_empty() {
            count_only_running(segment, cells);
        }
        extent.start = cells.iter().map(|cell| cell.start).fold(extent.start, Nanos::min);
        let ends = cells.iter().map(|cell| cell.end).chain(open.iter().map(|range| range.start));
        extent.end = ends.fold(extent.end, Nanos::max);
        for (&label, count) in segment.labels.iter().zip(counts).filter(|&(_, count)| count > 0) {
            self.count_labels.push(label);
            self.counts.push(count);
        }
        self.segments.push(SegmentOutline {
            track: segment.track,
            cells: (self.cells.len() - first_cell) as u32,
            counts: (self.counts.len() - first_count) as u32,
            open,
        });
        extent
    }

    pub fn finish(self) -> SummaryPayload {
        let field = |get: fn(&Cell) -> u64| self.cells.iter().map(get).collect::<Vec<_>>();
        SummaryPayload {
            cell_starts: Column::delta(&field(|cell| cell.start.0)),
            cell_lengths: Column::plain(&field(|cell| cell.end.since(cell.start))),
            cell_busy: Column::plain(&field(|cell| cell.busy_ns)),
            cell_counts: Column::plain(&field(|cell| cell.count.into())),
            cell_labels: Column::plain(&field(|cell| cell.label.0.into())),
            cell_depths: Column::plain(&field(|cell| cell.depth.into())),
            count_labels: Column::plain(&self.count_labels),
            counts: Column::plain(&self.counts),
            segments: self.segments,
        }
    }
}
