//! Strips that summaries cannot draw, and that have few enough events to keep: counters, frames, gaps, and ranges
//! projected onto the GPU.

use super::blocks::{Block, HITCH};
use super::index::Index;
use crate::args::Reading;
use crate::distribution::{Budget, Distribution};
use crate::frames::hitch_limit;
use crate::gpu::projection::project_ranges;
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use trace_format::{Arg, Catalog, Decoder, Event, Kind, TextId, Trace, TrackId, Window, counters};
use trace_vocabulary::ArgKey;

/// Past this many projected ranges in all the traces, the shortest are left out.
const MAX_PROJECTED: usize = 1 << 20;
/// The other strips are forgotten, and read again when they are needed, once they have this many events.
const MAX_KEPT: usize = 1 << 21;

type Series = Arc<Vec<Block>>;

#[derive(Default)]
pub struct SeriesCache {
    /// By a strip's first track.
    by_strip: Mutex<FxHashMap<TrackId, Series>>,
    /// By the queue, and by the source of the ranges.
    projected: OnceLock<FxHashMap<(TrackId, TextId), Series>>,
}

pub fn is_kept_whole(kind: Kind) -> bool {
    matches!(kind, Kind::COUNTER | Kind::FRAME | Kind::GAP)
}

impl SeriesCache {
    /// The trace is one of `trace_count`.
    pub fn project(&self, trace: &Trace, trace_count: usize) {
        let (mut all, mut shortest) = (Vec::new(), 0);
        project_ranges(trace, &Selection::ALL, None, None, |projected| {
            for &(queue, first, last) in &projected.queues {
                let amount = last.since(first);
                if amount >= shortest {
                    // Ranges of several tracks nest here, so their own depths say nothing.
                    let block = Block {
                        start: first.0,
                        end: last.0,
                        amount,
                        depth: 0,
                        ..Block::of_event(&projected.range)
                    };
                    all.push(((queue, projected.source), block, projected.range.duration()));
                }
            }
            while all.len() > MAX_PROJECTED / trace_count {
                shortest = 2 * shortest.max(500);
                all.retain(|(_, block, _)| block.amount >= shortest);
            }
        });
        // Of ranges that launched the very same work, the outer one comes first.
        all.sort_unstable_by_key(|&(key, block, length)| (key, block.start, Reverse((block.end, length))));
        let strips = all
            .chunk_by(|a, b| a.0 == b.0)
            .map(|run| (run[0].0, Arc::new(run.iter().map(|(_, block, _)| *block).collect())));
        let _ = self.projected.set(strips.collect());
    }

    /// The ranges from one source, projected onto a queue. `None` while they are still being worked out.
    pub fn projected(&self, queue: TrackId, source: TextId) -> Option<Series> {
        Some(self.projected.get()?.get(&(queue, source)).cloned().unwrap_or_default())
    }

    /// All the events of a strip whose kind [`is_kept_whole`].
    pub fn whole(&self, trace: &Trace, index: &Index, tracks: &[TrackId]) -> Series {
        let mut known = self.by_strip.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(&tracks[0])
            && known.values().map(|series| series.len()).sum::<usize>() > MAX_KEPT
        {
            known.clear();
        }
        known.entry(tracks[0]).or_insert_with(|| Arc::new(read_whole(trace, index, tracks))).clone()
    }
}

/// The height at which a counter's event is drawn. `None` if it has no number that can be.
fn counter_level(catalog: &Catalog, event: &Event, args: &[Arg]) -> Option<f64> {
    if let Some(reading) = Reading::of(catalog, args) {
        return Some(reading.to_f64()).filter(|level| level.is_finite());
    }
    let [running, ..] = counters::THREAD_KEYS;
    Some((catalog.find_arg(args, running)?.saturating_mul(100) / event.duration().max(1)) as f64)
}

fn read_whole(trace: &Trace, index: &Index, tracks: &[TrackId]) -> Vec<Block> {
    let kind = trace.catalog()[tracks[0]].kind;
    let (catalog, mut decoder, mut blocks) = (trace.catalog(), Decoder::new(trace), Vec::new());
    let block_of = |event: &Event, args: &[Arg]| {
        let amount = match kind {
            Kind::COUNTER => counter_level(catalog, event, args)?.to_bits(),
            Kind::GAP => catalog.find_arg(args, ArgKey::Lost.name()).unwrap_or(0),
            _ => event.duration(),
        };
        Some(Block { amount, ..Block::of_event(event) })
    };
    for part in index.parts(tracks, Window::ALL) {
        decoder.read(
            part,
            |track| tracks.contains(&track),
            |segment| {
                blocks.extend(segment.events.iter().filter_map(|event| block_of(event, segment.args(event))));
            },
        );
    }
    if kind == Kind::FRAME {
        let (mut lengths, budget) = (Distribution::default(), Budget::default());
        for frame in &blocks {
            lengths.add(&[frame.amount], &budget);
        }
        let limit = hitch_limit(&lengths.statistics());
        for frame in blocks.iter_mut().filter(|frame| frame.amount > limit) {
            frame.flags |= HITCH;
        }
    }
    blocks
}
