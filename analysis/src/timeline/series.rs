//! Strips that summaries cannot draw, and that have few enough events to keep: counters, frames, gaps, and ranges
//! projected onto the GPU.

use super::blocks::{Block, HITCH};
use super::index::Index;
use super::layout::Strip;
use crate::args::Reading;
use crate::distribution::{Budget, Distribution};
use crate::frames::hitch_limit;
use crate::gpu::projection::project_ranges;
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use trace_format::{Arg, Catalog, Decoder, Event, Kind, TextId, Trace, TrackId, Window, counters};
use trace_vocabulary::ArgKey;

/// Past this many projected ranges, the shortest are left out.
const MAX_PROJECTED: usize = 1 << 20;

type Series = Arc<Vec<Block>>;

#[derive(Default)]
pub struct SeriesCache {
    by_strip: Mutex<FxHashMap<usize, Series>>,
    /// By the queue, and by the source of the ranges.
    projected: OnceLock<FxHashMap<(TrackId, TextId), Series>>,
}

pub fn is_kept_whole(kind: Kind) -> bool {
    matches!(kind, Kind::COUNTER | Kind::FRAME | Kind::GAP)
}

impl SeriesCache {
    pub fn project(&self, trace: &Trace) {
        let (mut all, mut shortest) = (Vec::new(), 0);
        project_ranges(trace, &Selection::ALL, None, None, |projected| {
            for &(queue, first, last) in &projected.queues {
                let amount = last.since(first);
                if amount >= shortest {
                    let block =
                        Block { start: first.0, end: last.0, amount, ..Block::of_event(&projected.range) };
                    all.push(((queue, projected.source), block));
                }
            }
            while all.len() > MAX_PROJECTED {
                shortest = 2 * shortest.max(500);
                all.retain(|(_, block)| block.amount >= shortest);
            }
        });
        all.sort_unstable_by_key(|(key, block)| (*key, block.start));
        let strips = all
            .chunk_by(|a, b| a.0 == b.0)
            .map(|run| (run[0].0, Arc::new(run.iter().map(|(_, block)| *block).collect())));
        let _ = self.projected.set(strips.collect());
    }

    /// All of a strip's events. `None` while they are still being worked out.
    pub fn of(&self, trace: &Trace, index: &Index, id: usize, strip: &Strip) -> Option<Series> {
        if let Some(source) = strip.projection_of {
            return Some(self.projected.get()?.get(&(strip.tracks[0], source)).cloned().unwrap_or_default());
        }
        let mut known = self.by_strip.lock().unwrap_or_else(PoisonError::into_inner);
        Some(known.entry(id).or_insert_with(|| Arc::new(read_whole(trace, index, strip))).clone())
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

fn read_whole(trace: &Trace, index: &Index, strip: &Strip) -> Vec<Block> {
    let (catalog, mut decoder, mut blocks) = (trace.catalog(), Decoder::new(trace), Vec::new());
    let block_of = |event: &Event, args: &[Arg]| {
        let amount = match strip.kind {
            Kind::COUNTER => counter_level(catalog, event, args)?.to_bits(),
            Kind::GAP => catalog.find_arg(args, ArgKey::Lost.name()).unwrap_or(0),
            _ => event.duration(),
        };
        Some(Block { amount, ..Block::of_event(event) })
    };
    for part in index.parts(&strip.tracks, Window::ALL) {
        decoder.read(
            part,
            |track| strip.tracks.contains(&track),
            |segment| {
                blocks.extend(segment.events.iter().filter_map(|event| block_of(event, segment.args(event))));
            },
        );
    }
    if strip.kind == Kind::FRAME {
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
