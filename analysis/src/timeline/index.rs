//! Where each track's segments are, and the outline of each, from the file's summaries.
//!
//! A segment that is too short to see in the whole recording keeps only one cell for each depth. Its summary is read
//! again when a view needs more, so memory follows the number of segments and not of their cells.

use crate::parallel;
use rustc_hash::FxHashMap;
use trace_format::{Catalog, Cell, Decoder, Kind, LabelId, Nanos, Part, Segment, Trace, TrackId, Window};

/// A segment is folded if the recording is this many times as long.
const FOLDED_SHARE: u64 = 1024;
/// One thread reads this many parts at a time, and this many such batches are held before they are joined.
const BATCH_PARTS: usize = 32;
const BATCHES_HELD: usize = 64;

/// What is known of a segment without reading the file.
pub struct SegmentOutline {
    pub part: Part,
    /// Of the events that end in it.
    pub start: Nanos,
    pub end: Nanos,
    /// The length of its summary's longest cell that stands for several events. A finer view needs it decoded.
    pub widest_merged_cell: u64,
    pub track: TrackId,
    pub events: u32,
    /// Where its cells are in [`Index::cells`].
    first_cell: u32,
    cell_count: u16,
    /// Whether its summary has more cells than were kept.
    pub is_folded: bool,
    /// Whether it may hold an open event, which a summary does not show. Only a track's last two segments can.
    pub may_be_open: bool,
}

#[derive(Default)]
pub struct Index {
    /// By track, and then in file order.
    outlines: Vec<SegmentOutline>,
    cells: Vec<Cell>,
    sampled_ns: FxHashMap<TrackId, u64>,
}

/// One cell for cells of one depth. It is named after the busiest.
fn join(cells: &[Cell]) -> Cell {
    let busiest = cells.iter().max_by_key(|cell| cell.busy_ns).unwrap_or(&cells[0]);
    cells.iter().fold(Cell { busy_ns: 0, count: 0, ..*busiest }, |all, one| Cell {
        start: all.start.min(one.start),
        end: all.end.max(one.end),
        busy_ns: all.busy_ns.saturating_add(one.busy_ns),
        count: all.count.saturating_add(one.count),
        ..all
    })
}

/// With no summary, one cell stands for a whole segment, which is then always decoded.
fn cell_for(segment: &Segment) -> Option<Cell> {
    let cells = segment.events.iter().map(|event| Cell {
        start: event.start,
        end: event.end,
        busy_ns: event.duration(),
        count: 1,
        label: event.label,
        depth: 0,
    });
    cells.reduce(|all, one| join(&[all, one]))
}

impl Index {
    pub fn read(trace: &Trace) -> Self {
        let (mut index, parts) = (Self::default(), trace.parts(Window::ALL, |_| true));
        for held in parts.chunks(BATCH_PARTS * BATCHES_HELD) {
            let batches: Vec<_> = held.chunks(BATCH_PARTS).collect();
            for batch in parallel::map(&batches, |parts| Self::read_parts(trace, parts)) {
                index.append(batch);
            }
        }
        index.outlines.sort_unstable_by_key(|outline| (outline.track, outline.first_cell));
        for of_track in index.outlines.chunk_by_mut(|a, b| a.track == b.track) {
            for outline in of_track.iter_mut().rev().take(2) {
                outline.may_be_open = true;
            }
        }
        trace.release_pages();
        index
    }

    fn read_parts(trace: &Trace, parts: &[Part]) -> Self {
        let (mut index, mut decoder, span) = (Self::default(), Decoder::new(trace), trace.span());
        let folded_ns = span.to.since(span.from) / FOLDED_SHARE;
        for &part in parts {
            let Some(summaries) = decoder.summaries(part) else {
                let add = |segment: &Segment| {
                    let counts = segment.events.iter().map(|event| (event.label, 1));
                    index.add_samples(trace.catalog(), segment.track, counts);
                    index.add(segment.track, part, cell_for(segment).as_slice(), folded_ns);
                };
                decoder.read(part, |_| true, add);
                continue;
            };
            for summary in summaries {
                index.add_samples(trace.catalog(), summary.track, summary.counts);
                index.add(summary.track, part, &summary.cells, folded_ns);
            }
        }
        index
    }

    fn append(&mut self, other: Self) {
        let before = self.cells.len() as u32;
        let moved =
            |outline: SegmentOutline| SegmentOutline { first_cell: outline.first_cell + before, ..outline };
        self.outlines.extend(other.outlines.into_iter().map(moved));
        self.cells.extend(other.cells);
        for (track, more) in other.sampled_ns {
            let sum = self.sampled_ns.entry(track).or_default();
            *sum = sum.saturating_add(more);
        }
    }

    fn add(&mut self, track: TrackId, part: Part, cells: &[Cell], folded_ns: u64) {
        if cells.is_empty() {
            return;
        }
        let (Cell { start, end, count, .. }, first_cell) = (join(cells), self.cells.len());
        if end.since(start) <= folded_ns {
            self.cells.extend(cells.chunk_by(|a, b| a.depth == b.depth).map(join));
        } else {
            self.cells.extend(cells);
        }
        // Only a damaged summary has more.
        self.cells.truncate(first_cell + usize::from(u16::MAX));
        let merged = cells.iter().filter(|cell| cell.count > 1);
        self.outlines.push(SegmentOutline {
            part,
            start,
            end,
            widest_merged_cell: merged.map(|cell| cell.end.since(cell.start)).max().unwrap_or(0),
            track,
            events: count,
            first_cell: first_cell as u32,
            cell_count: (self.cells.len() - first_cell) as u16,
            is_folded: self.cells.len() - first_cell < cells.len(),
            may_be_open: false,
        });
    }

    fn add_samples(
        &mut self,
        catalog: &Catalog,
        track: TrackId,
        counts: impl IntoIterator<Item = (LabelId, u32)>,
    ) {
        if catalog[track].kind == Kind::SAMPLE {
            let sum = self.sampled_ns.entry(track).or_default();
            for (label, count) in counts {
                *sum = sum.saturating_add(catalog.sample_weight(label).saturating_mul(count.into()));
            }
        }
    }

    /// The CPU time that a track's samples stand for.
    pub fn sampled_ns(&self, track: TrackId) -> u64 {
        self.sampled_ns.get(&track).copied().unwrap_or(0)
    }

    /// The outlines of each track that has events, by rising id.
    pub fn by_track(&self) -> impl Iterator<Item = &[SegmentOutline]> {
        self.outlines.chunk_by(|a, b| a.track == b.track)
    }

    /// In file order.
    pub fn outlines(&self, track: TrackId) -> &[SegmentOutline] {
        let rest = &self.outlines[self.outlines.partition_point(|outline| outline.track < track)..];
        &rest[..rest.partition_point(|outline| outline.track == track)]
    }

    /// By depth, and then by time.
    pub fn cells(&self, outline: &SegmentOutline) -> &[Cell] {
        &self.cells[outline.first_cell as usize..][..outline.cell_count.into()]
    }

    pub fn touching(&self, track: TrackId, window: Window) -> impl Iterator<Item = &SegmentOutline> {
        self.outlines(track).iter().filter(move |outline| window.touches(outline.start, outline.end))
    }

    pub fn events(&self, track: TrackId) -> u64 {
        self.outlines(track).iter().map(|outline| u64::from(outline.events)).sum()
    }

    /// The parts that hold events of some tracks in a window, each once.
    pub fn parts(&self, tracks: &[TrackId], window: Window) -> Vec<Part> {
        let mut parts: Vec<_> = tracks
            .iter()
            .flat_map(|&track| self.touching(track, window))
            .map(|outline| outline.part)
            .collect();
        parts.sort_unstable();
        parts.dedup();
        parts
    }

    /// From the first event of some tracks to their last.
    pub fn extent(&self, tracks: &[TrackId]) -> Window {
        let outlines = || tracks.iter().flat_map(|&track| self.outlines(track));
        Window {
            from: outlines().map(|outline| outline.start).min().unwrap_or_default(),
            to: outlines().map(|outline| outline.end).max().unwrap_or_default(),
        }
    }
}
