//! What some strips look like between two moments, at some number of pixels.

use super::fold::{Block, Folder, SMALL_PIXELS};
use super::index::Piece;
use super::{Timeline, series};
use crate::reports::durations::full_name;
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
        let (mut folders, mut pieces, mut places) =
            (Vec::new(), BTreeMap::<_, Vec<_>>::new(), FxHashMap::default());
        for (place, &id) in strips.iter().enumerate() {
            let strip = &self.layout.strips[id];
            let mut folder = Some(Folder::new(window, pixels, strip.kind == Kind::COUNTER));
            if strip.is_projection || series::is_kept_whole(strip.kind) {
                folder = folder.zip(self.series(id)).map(|(mut folder, blocks)| {
                    blocks.iter().for_each(|&block| folder.add(block));
                    folder
                });
            } else {
                for &track in &strip.tracks {
                    places.insert(track, place);
                    self.index
                        .touching(track, window)
                        .for_each(|piece| pieces.entry(piece.part).or_default().push((track, piece)));
                }
            }
            folders.push(folder);
        }

        let need = |piece: &Piece| {
            piece.blur.max(u64::from(piece.may_be_open) * piece.end.since(piece.start).min(small_ns + 1))
        };
        let mut coarsest: Vec<_> = pieces
            .iter()
            .map(|(&part, pieces)| (pieces.iter().map(|(_, piece)| need(piece)).max().unwrap_or(0), part))
            .collect();
        coarsest.sort_unstable_by_key(|&entry| Reverse(entry));
        let mut spent = 0;
        let affordable = coarsest.into_iter().take_while(|(blur, part)| {
            let cost = FRAME_COST + pieces[part].iter().map(|(_, piece)| piece.events).sum::<u64>();
            spent += cost;
            *blur > small_ns && spent - cost < BUDGET
        });
        let to_decode: FxHashSet<_> = affordable.map(|(_, part)| part).collect();

        let (catalog, mut decoder) = (self.catalog(), Decoder::new(&self.input.trace));
        for (part, pieces) in pieces {
            if !to_decode.contains(&part) {
                for (folder, piece) in pieces.iter().map(|(track, piece)| (places[track], piece)) {
                    folders[folder].iter_mut().for_each(|folder| {
                        piece.cells.iter().for_each(|cell| folder.add(Block::of_cell(cell)))
                    });
                }
                continue;
            }
            decoder.read(
                part,
                |track| places.contains_key(&track),
                |segment| {
                    let Some(folder) = &mut folders[places[&segment.track]] else { return };
                    if catalog[segment.track].kind != Kind::SWITCH {
                        return segment.events.iter().for_each(|event| folder.add(Block::of_event(event)));
                    }
                    for event in &segment.events {
                        let running =
                            if catalog[event.label].class == Class::RUNNING { event.duration() } else { 0 };
                        folder.add(Block { amount: running, ..Block::of_event(event) });
                    }
                },
            );
        }
        folders.into_iter().map(|folder| folder.map(Folder::lanes)).collect()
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
                        "{}{start},{},{},{count},{amount},{flags}",
                        if number > 0 { "," } else { "" },
                        end - start,
                        label.0
                    );
                    labels.insert(*label);
                }
                text.push(']');
            }
            text.push(']');
        }
        let catalog = self.catalog();
        let labels = labels.into_iter().map(|id| {
            let name =
                crate::text::shorten_function(&full_name(catalog, &catalog[id]), NAME_LETTERS).into_owned();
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
            .filter(|(_, strip)| is_shown(strip.kind) && !strip.is_projection);
        let strips: Vec<_> = shown.map(|(id, _)| id).collect();
        let (width, mut rows) =
            (window.to.since(from) as f64 / OVERVIEW_PIXELS as f64, [[0.0; OVERVIEW_PIXELS as usize]; 2]);
        for (&id, lanes) in strips.iter().zip(self.gather(&strips, window, OVERVIEW_PIXELS * SMALL_PIXELS)) {
            let is_gpu = self.layout.strips[id].kind == Kind::GPU;
            for block in lanes.iter().flatten().take(if is_gpu { 1 } else { usize::MAX }).flatten() {
                let end = if is_gpu || block.count > 1 { block.end } else { block.start };
                let [first, last] = [block.start, end].map(|time| {
                    ((time.saturating_sub(from.0) as f64 / width) as usize).min(OVERVIEW_PIXELS as usize - 1)
                });
                let amount = if is_gpu { block.amount as f64 / width } else { block.count.into() };
                rows[usize::from(is_gpu)][first..=last]
                    .iter_mut()
                    .for_each(|sum| *sum += amount / (last - first + 1) as f64);
            }
        }
        json!({"cpu": rows[0][..], "gpu": rows[1][..]})
    }
}
