//! Where each track's segments are, and the outline of each, from the file's summaries.

use rustc_hash::FxHashMap;
use trace_format::{Catalog, Cell, Decoder, Kind, LabelId, Nanos, Part, Trace, TrackId, Window};

/// A segment.
pub struct Piece {
    pub part: Part,
    /// Of the events that end in it.
    pub start: Nanos,
    pub end: Nanos,
    pub events: u64,
    /// The length of its longest cell that stands for several events: the detail that its summary lacks.
    pub blur: u64,
    /// Only one of the last of its track can hold an open event, which a summary does not show.
    pub may_be_open: bool,
    pub cells: Box<[Cell]>,
}

#[derive(Default)]
pub struct Index {
    pieces: FxHashMap<TrackId, Vec<Piece>>,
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
        index
            .pieces
            .values_mut()
            .flat_map(|pieces| pieces.iter_mut().rev().take(2))
            .for_each(|piece| piece.may_be_open = true);
        index
    }

    fn add(&mut self, track: TrackId, part: Part, cells: Vec<Cell>) {
        let (Some(start), Some(end)) =
            (cells.iter().map(|cell| cell.start).min(), cells.iter().map(|cell| cell.end).max())
        else {
            return;
        };
        let blur = cells
            .iter()
            .filter(|cell| cell.count > 1)
            .map(|cell| cell.end.since(cell.start))
            .max()
            .unwrap_or(0);
        let events = cells.iter().map(|cell| u64::from(cell.count)).sum();
        self.pieces.entry(track).or_default().push(Piece {
            part,
            start,
            end,
            events,
            blur,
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
    pub fn pieces(&self, track: TrackId) -> &[Piece] {
        self.pieces.get(&track).map_or(&[], Vec::as_slice)
    }

    pub fn touching(&self, track: TrackId, window: Window) -> impl Iterator<Item = &Piece> {
        self.pieces(track).iter().filter(move |piece| window.touches(piece.start, piece.end))
    }

    pub fn events(&self, track: TrackId) -> u64 {
        self.pieces(track).iter().map(|piece| piece.events).sum()
    }

    /// The parts that hold events of some tracks in a window, each once.
    pub fn parts(&self, tracks: &[TrackId], window: Window) -> Vec<Part> {
        let mut parts: Vec<_> =
            tracks.iter().flat_map(|&track| self.touching(track, window)).map(|piece| piece.part).collect();
        parts.sort_unstable();
        parts.dedup();
        parts
    }
}
