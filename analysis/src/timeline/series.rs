//! Strips that summaries cannot draw, and that have few enough events to keep: counters, frames, gaps, and ranges
//! projected onto the GPU.

use super::Timeline;
use super::fold::{Block, HITCH};
use crate::Selection;
use crate::distribution::{Budget, Distribution};
use crate::reports::{frames, projection};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use trace_format::{Decoder, Kind, Trace, TrackId, Window, counters};

/// Past this many projected ranges, the shortest are left out.
const MAX_PROJECTED: usize = 1 << 20;

#[derive(Default)]
pub struct Cache {
    by_strip: Mutex<FxHashMap<usize, Arc<Vec<Block>>>>,
    projected: OnceLock<FxHashMap<TrackId, Arc<Vec<Block>>>>,
}

pub fn is_kept_whole(kind: Kind) -> bool {
    matches!(kind, Kind::COUNTER | Kind::FRAME | Kind::GAP)
}

impl Cache {
    pub fn project(&self, trace: &Trace) {
        let (mut all, mut shortest) = (Vec::<(TrackId, Block)>::new(), 0);
        projection::sweep(trace, &Selection::ALL, None, |projected| {
            for &(track, first, last) in
                projected.queues.iter().filter(|(_, first, last)| last.since(*first) >= shortest)
            {
                all.push((
                    track,
                    Block {
                        start: first.0,
                        end: last.0,
                        amount: last.since(first),
                        ..Block::of_event(&projected.range)
                    },
                ));
            }
            while all.len() > MAX_PROJECTED {
                shortest = 2 * shortest.max(500);
                all.retain(|(_, block)| block.amount >= shortest);
            }
        });
        all.sort_unstable_by_key(|(track, block)| (*track, block.start));
        let tracks = all
            .chunk_by(|a, b| a.0 == b.0)
            .map(|run| (run[0].0, Arc::new(run.iter().map(|(_, block)| *block).collect())));
        let _ = self.projected.set(tracks.collect());
    }
}

impl Timeline<'_> {
    /// All of a strip's events. `None` while they are still being worked out.
    pub(super) fn series(&self, id: usize) -> Option<Arc<Vec<Block>>> {
        let strip = &self.layout.strips[id];
        if strip.is_projection {
            return Some(self.series.projected.get()?.get(&strip.tracks[0]).cloned().unwrap_or_default());
        }
        let mut known = self.series.by_strip.lock().unwrap_or_else(PoisonError::into_inner);
        Some(known.entry(id).or_insert_with(|| Arc::new(self.read_whole(strip.kind, &strip.tracks))).clone())
    }

    fn read_whole(&self, kind: Kind, tracks: &[TrackId]) -> Vec<Block> {
        let (catalog, mut decoder, mut blocks) =
            (self.catalog(), Decoder::new(&self.input.trace), Vec::new());
        for part in self.index.parts(tracks, Window::ALL) {
            decoder.read(
                part,
                |track| tracks.contains(&track),
                |segment| {
                    blocks.extend(segment.events.iter().map(|event| {
                        let arg = |key| catalog.find_arg(segment.args(event), key);
                        let busy = || {
                            Some(arg(counters::THREAD_KEYS[0])?.saturating_mul(100) / event.duration().max(1))
                        };
                        let amount = arg(counters::VALUE)
                            .or_else(busy)
                            .or_else(|| arg("lost"))
                            .unwrap_or(event.duration());
                        Block { amount, ..Block::of_event(event) }
                    }));
                },
            );
        }
        if kind == Kind::FRAME {
            let (mut lengths, budget) = (Distribution::default(), Budget::default());
            blocks.iter().for_each(|frame| lengths.add(&[frame.amount], &budget));
            let limit = frames::hitch_limit(&lengths.statistics());
            blocks.iter_mut().filter(|frame| frame.amount > limit).for_each(|frame| frame.flags |= HITCH);
        }
        blocks
    }
}
