//! What some strips look like between two moments, at some number of pixels.

use super::blocks::{Block, BlockMerger, SMALL_PIXELS};
use super::index::SegmentOutline;
use super::model::Timeline;
use super::series;
use crate::names::name_for_people;
use crate::short_names::shorten;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use trace_format::{Class, Decoder, Kind, Nanos, Window};

/// How many events one answer may decode. Unpacking a frame at all counts as `FRAME_COST` more.
const BUDGET: u64 = 1_000_000;
const FRAME_COST: u64 = 1500;
const OVERVIEW_PIXELS: u64 = 600;
/// The page draws no more of a name than this.
const NAME_LETTERS: usize = 200;

impl Timeline<'_> {
    /// Each strip's lanes, or `None` for one that is not ready.
    fn gather(&self, strips: &[usize], window: Window, pixels: u64) -> Vec<Option<Vec<Vec<Block>>>> {
        let small_ns = window.to.since(window.from) / pixels * SMALL_PIXELS;
        let (mut mergers, mut outlines, mut places) =
            (Vec::new(), BTreeMap::<_, Vec<_>>::new(), FxHashMap::default());
        for (place, &id) in strips.iter().enumerate() {
            let strip = &self.layout.strips[id];
            let mut merger = Some(BlockMerger::new(window, pixels, strip.kind == Kind::COUNTER));
            if strip.projection_of.is_some() || series::is_kept_whole(strip.kind) {
                merger = merger.zip(self.series(id)).map(|(mut merger, blocks)| {
                    for &block in blocks.iter() {
                        merger.add(block);
                    }
                    merger
                });
            } else {
                for &track in &strip.tracks {
                    places.insert(track, place);
                    for outline in self.index.touching(track, window) {
                        outlines.entry(outline.part).or_default().push((track, outline));
                    }
                }
            }
            mergers.push(merger);
        }

        // Decode the parts whose summaries are coarsest first, until the rest are fine enough or the budget is spent.
        let need = |outline: &SegmentOutline| {
            outline
                .widest_merged_cell
                .max(u64::from(outline.may_be_open) * outline.end.since(outline.start).min(small_ns + 1))
        };
        let mut coarsest: Vec<_> = outlines
            .iter()
            .map(|(&part, outlines)| {
                (outlines.iter().map(|(_, outline)| need(outline)).max().unwrap_or(0), part)
            })
            .collect();
        coarsest.sort_unstable_by_key(|&entry| Reverse(entry));
        let mut spent = 0;
        let mut to_decode = FxHashSet::default();
        for (coarseness, part) in coarsest {
            if coarseness <= small_ns || spent >= BUDGET {
                break;
            }
            spent += FRAME_COST + outlines[&part].iter().map(|(_, outline)| outline.events).sum::<u64>();
            to_decode.insert(part);
        }

        let (catalog, mut decoder) = (self.catalog(), Decoder::new(&self.input.trace));
        for (part, outlines) in outlines {
            if !to_decode.contains(&part) {
                for (merger, outline) in outlines.iter().map(|(track, outline)| (places[track], outline)) {
                    let Some(merger) = &mut mergers[merger] else { continue };
                    for cell in &outline.cells {
                        merger.add(Block::of_cell(cell));
                    }
                }
                continue;
            }
            decoder.read(
                part,
                |track| places.contains_key(&track),
                |segment| {
                    let Some(merger) = &mut mergers[places[&segment.track]] else { return };
                    if catalog[segment.track].kind != Kind::SWITCH {
                        for event in &segment.events {
                            merger.add(Block::of_event(event));
                        }
                        return;
                    }
                    for event in &segment.events {
                        let running =
                            if catalog[event.label].class == Class::RUNNING { event.duration() } else { 0 };
                        merger.add(Block { amount: running, ..Block::of_event(event) });
                    }
                },
            );
        }
        mergers.into_iter().map(|merger| merger.map(BlockMerger::lanes)).collect()
    }

    /// Each lane is a flat list, six numbers to a block.
    pub(super) fn tile(&self, strips: &[usize], window: Window, pixels: u64) -> String {
        let (gathered, mut labels) = (self.gather(strips, window, pixels), FxHashSet::default());
        let mut text = format!(r#"{{"pending":{},"strips":{{"#, gathered.iter().any(Option::is_none));
        for (place, (id, lanes)) in strips.iter().zip(gathered).enumerate() {
            let _ = write!(text, r#"{}"{id}":["#, if place > 0 { "," } else { "" });
            for (number, lane) in lanes.iter().flatten().enumerate() {
                text.push_str(if number > 0 { ",[" } else { "[" });
                for (number, Block { start, end, amount, count, label, flags, .. }) in lane.iter().enumerate()
                {
                    let _ = write!(
                        text,
                        "{}{start},{},{},{count},",
                        if number > 0 { "," } else { "" },
                        end - start,
                        label.0
                    );
                    let _ = if self.layout.strips[*id].kind == Kind::COUNTER {
                        write!(text, "{},{flags}", f64::from_bits(*amount))
                    } else {
                        write!(text, "{amount},{flags}")
                    };
                    labels.insert(*label);
                }
                text.push(']');
            }
            text.push(']');
        }
        let catalog = self.catalog();
        let labels = labels.into_iter().map(|id| {
            let name = shorten(&name_for_people(catalog, &catalog[id]), NAME_LETTERS).into_owned();
            (id.0.to_string(), json!({"name": name, "class": catalog[id].class.name()}))
        });
        text + &format!(r#"}},"labels":{}}}"#, labels.collect::<Value>())
    }

    /// Across the whole recording: how many events began on CPUs in each stretch, and how long GPUs were busy.
    pub(super) fn overview(&self) -> Value {
        let Window { from, to } = self.input.trace.span();
        let window = Window { from, to: to.max(Nanos(from.0 + 1)) };
        let is_shown =
            |kind| matches!(kind, Kind::RANGE | Kind::MARK | Kind::CALL | Kind::SAMPLE | Kind::GPU);
        let shown = self
            .layout
            .strips
            .iter()
            .enumerate()
            .filter(|(_, strip)| is_shown(strip.kind) && strip.projection_of.is_none());
        let strips: Vec<_> = shown.map(|(id, _)| id).collect();
        let (width, mut rows) =
            (window.to.since(from) as f64 / OVERVIEW_PIXELS as f64, [[0.0; OVERVIEW_PIXELS as usize]; 2]);
        for (&id, lanes) in strips.iter().zip(self.gather(&strips, window, OVERVIEW_PIXELS * SMALL_PIXELS)) {
            let is_gpu = self.layout.strips[id].kind == Kind::GPU;
            for block in lanes.iter().flatten().take(if is_gpu { 1 } else { usize::MAX }).flatten() {
                if is_gpu && !self.catalog()[block.label].class.is_known() {
                    continue;
                }
                let end = if is_gpu || block.count > 1 { block.end } else { block.start };
                let [first, last] = [block.start, end].map(|time| {
                    ((time.saturating_sub(from.0) as f64 / width) as usize).min(OVERVIEW_PIXELS as usize - 1)
                });
                let amount = if is_gpu { block.amount as f64 / width } else { block.count.into() };
                for sum in &mut rows[usize::from(is_gpu)][first..=last] {
                    *sum += amount / (last - first + 1) as f64;
                }
            }
        }
        json!({"cpu": rows[0][..], "gpu": rows[1][..]})
    }
}
