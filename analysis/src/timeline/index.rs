//! Where each track's segments are, and the outline of each, from the file's summaries.

use rustc_hash::FxHashMap;
use trace_format::{Catalog, Cell, Decoder, Kind, LabelId, Nanos, Part, Trace, TrackId, Window};

/// What is known of a segment without decoding it.
pub struct SegmentOutline {
    pub part: Part,
    /// Of the events that end in it.
    pub start: Nanos,
    pub end: Nanos,
    pub events: u64,
    /// The length of its longest cell that stands for several events. A finer view needs the segment decoded.
    pub widest_merged_cell: u64,
    /// Whether it may hold an open event, which a summary does not show. Only a track's last two segments can.
    pub may_be_open: bool,
    pub cells: Box<[Cell]>,
}

#[derive(Default)]
pub struct Index {
    outlines: FxHashMap<TrackId, Vec<SegmentOutline>>,
    sampled_ns: FxHashMap<TrackId, u64>,
}

impl Index {
    pub fn read(trace: &Trace) -> Self {
        let (mut index, mut decoder) = (Self::default(), Decoder::new(trace));
        for part in trace.parts(Window::ALL, |_| true) {
            match decoder.summaries(part) {
                Some(summaries) => {
                    for summary in summaries {
                        index.add_samples(trace.catalog(), summary.track, summary.counts);
                        index.add(summary.track, part, summary.cells);
                    }
                }
                // With no summary, one cell stands for each segment, which is then always decoded.
                None => decoder.read(
                    part,
                    |_| true,
                    |segment| {
                        let counts = segment.events.iter().map(|event| (event.label, 1));
                        index.add_samples(trace.catalog(), segment.track, counts);
                        let whole = segment.events.iter().map(|event| Cell {
                            start: event.start,
                            end: event.end,
                            busy_ns: event.duration(),
                            count: 1,
                            label: event.label,
                            depth: 0,
                        });
                        let whole = whole.reduce(|all, one| Cell {
                            start: all.start.min(one.start),
                            end: all.end.max(one.end),
                            count: all.count + 1,
                            ..all
                        });
                        index.add(segment.track, part, whole.into_iter().collect());
                    },
                ),
            }
        }
        for outline in index.outlines.values_mut().flat_map(|outlines| outlines.iter_mut().rev().take(2)) {
            outline.may_be_open = true;
        }
        index
    }

    fn add(&mut self, track: TrackId, part: Part, cells: Vec<Cell>) {
        let (Some(start), Some(end)) =
            (cells.iter().map(|cell| cell.start).min(), cells.iter().map(|cell| cell.end).max())
        else {
            return;
        };
        let widest_merged_cell = cells
            .iter()
            .filter(|cell| cell.count > 1)
            .map(|cell| cell.end.since(cell.start))
            .max()
            .unwrap_or(0);
        let events = cells.iter().map(|cell| u64::from(cell.count)).sum();
        self.outlines.entry(track).or_default().push(SegmentOutline {
            part,
            start,
            end,
            events,
            widest_merged_cell,
            may_be_open: false,
            cells: cells.into(),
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

    /// In file order.
    pub fn outlines(&self, track: TrackId) -> &[SegmentOutline] {
        self.outlines.get(&track).map_or(&[], Vec::as_slice)
    }

    pub fn touching(&self, track: TrackId, window: Window) -> impl Iterator<Item = &SegmentOutline> {
        self.outlines(track).iter().filter(move |outline| window.touches(outline.start, outline.end))
    }

    pub fn events(&self, track: TrackId) -> u64 {
        self.outlines(track).iter().map(|outline| outline.events).sum()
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
}
