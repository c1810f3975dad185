//! Finds the blocks of some strips, from the coarsest level that is fine enough: the cells in memory, the file's
//! summaries, or the events.

use super::blocks::{Block, BlockMerger, FRAME_COST, Lanes, Viewport, small_ns};
use super::code::{ChartOptions, draw_charts};
use super::ids::{Shows, StripId};
use super::index::SegmentOutline;
use super::model::OneTrace;
use super::series::is_kept_whole;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Class, Decoder, Kind, Part, Segment, TrackId};

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Cells,
    Summaries,
    Events,
}

/// How wide a block of a segment can be if it is not decoded.
fn width_undecoded(outline: &SegmentOutline, small_ns: u64) -> u64 {
    let if_open = outline.end.since(outline.start).min(small_ns.saturating_add(1));
    outline.widest_merged_cell.max(if outline.may_be_open { if_open } else { 0 })
}

fn needs_summary(outline: &SegmentOutline, small_ns: u64) -> bool {
    outline.is_folded && outline.end.since(outline.start) > small_ns
}

/// Spends the budget on the coarsest parts first.
fn choose_levels(
    parts: &BTreeMap<Part, Vec<&SegmentOutline>>,
    small_ns: u64,
    budget: u64,
) -> BTreeMap<Part, Level> {
    let widest = |outlines: &[&SegmentOutline]| {
        outlines.iter().map(|outline| width_undecoded(outline, small_ns)).max()
    };
    let mut coarsest: Vec<_> =
        parts.iter().map(|(&part, outlines)| (Reverse(widest(outlines)), part)).collect();
    coarsest.sort_unstable();
    let (mut on_events, mut on_summaries) = (0, 0);
    let choose = |(Reverse(width), part)| {
        let outlines: &[&SegmentOutline] = &parts[&part];
        if width > Some(small_ns) && on_events < budget {
            on_events += FRAME_COST + outlines.iter().map(|outline| u64::from(outline.events)).sum::<u64>();
            (part, Level::Events)
        } else if on_summaries < budget && outlines.iter().any(|outline| needs_summary(outline, small_ns)) {
            on_summaries += FRAME_COST;
            (part, Level::Summaries)
        } else {
            (part, Level::Cells)
        }
    };
    coarsest.into_iter().map(choose).collect()
}

impl OneTrace<'_> {
    /// Each strip's lanes, or `None` for one that is not ready.
    pub fn gather(&self, strips: &[StripId], view: Viewport, options: &ChartOptions) -> Vec<Option<Lanes>> {
        let (mut mergers, mut places, mut charts) = (Vec::new(), FxHashMap::default(), Vec::new());
        for (place, &strip) in strips.iter().enumerate() {
            let (kind, tracks) = (self.catalog[strip.track].kind, self.layout.strip_with(strip.track));
            let whole = match strip.shows {
                Shows::Projection(source) => {
                    self.series.projected(strip.track, self.layout.projected_source(source))
                }
                Shows::Events if is_kept_whole(kind) => {
                    Some(self.series.whole(self.trace, self.index, tracks))
                }
                Shows::Events => {
                    places.extend(tracks.iter().map(|&track| (track, place)));
                    Some(Default::default())
                }
                Shows::Code => {
                    charts.push((place, strip));
                    None
                }
            };
            mergers.push(whole.map(|blocks| {
                let mut merger = BlockMerger::new(view.window, view.pixels, kind == Kind::COUNTER);
                blocks.iter().for_each(|&block| merger.add(block));
                merger
            }));
        }
        self.read_blocks(&places, &mut mergers, view);
        let mut all: Vec<_> = mergers.into_iter().map(|merger| merger.map(BlockMerger::lanes)).collect();
        let (places, charts): (Vec<_>, Vec<_>) = charts.into_iter().unzip();
        for (place, lanes) in places.into_iter().zip(draw_charts(self, &charts, view, options)) {
            all[place] = Some(lanes);
        }
        all
    }

    /// `places` says which merger each track's blocks go to.
    fn read_blocks(
        &self,
        places: &FxHashMap<TrackId, usize>,
        mergers: &mut [Option<BlockMerger>],
        view: Viewport,
    ) {
        let small_ns = small_ns(view.window, view.pixels);
        let mut add = |track: TrackId, blocks: &mut dyn FnMut(&mut BlockMerger)| {
            places.get(&track).and_then(|&place| mergers[place].as_mut()).map(blocks);
        };
        let add_cells = |cells: &[trace_format::Cell], merger: &mut BlockMerger| {
            cells.iter().for_each(|cell| merger.add(Block::of_cell(cell)));
        };
        let outlines = || places.keys().flat_map(|&track| self.index.touching(track, view.window));
        let mut coarse = BTreeMap::<_, Vec<_>>::new();
        for outline in outlines().filter(|outline| {
            width_undecoded(outline, small_ns) > small_ns || needs_summary(outline, small_ns)
        }) {
            coarse.entry(outline.part).or_default().push(outline);
        }
        let mut levels = choose_levels(&coarse, small_ns, view.budget);
        levels.retain(|_, level| *level != Level::Cells);
        // A part that is read gives all its segments, the fine ones too.
        for outline in outlines().filter(|outline| !levels.contains_key(&outline.part)) {
            add(outline.track, &mut |merger| add_cells(self.index.cells(outline), merger));
        }
        let mut decoder = Decoder::new(self.trace);
        for (part, level) in levels {
            match (level == Level::Summaries).then(|| decoder.summaries(part)).flatten() {
                Some(summaries) => {
                    for summary in summaries {
                        add(summary.track, &mut |merger| add_cells(&summary.cells, merger));
                    }
                }
                None => decoder.read(
                    part,
                    |track| places.contains_key(&track),
                    |segment| add(segment.track, &mut |merger| self.add_events(segment, merger)),
                ),
            }
        }
    }

    fn add_events(&self, segment: &Segment, merger: &mut BlockMerger) {
        if self.catalog[segment.track].kind != Kind::SWITCH {
            return segment.events.iter().for_each(|event| merger.add(Block::of_event(event)));
        }
        for event in &segment.events {
            let running =
                if self.catalog[event.label].class == Class::RUNNING { event.duration() } else { 0 };
            merger.add(Block { amount: running, ..Block::of_event(event) });
        }
    }
}
