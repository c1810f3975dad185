//! Across the whole recording: how many events began on CPUs in each stretch, and how busy each GPU was.

use super::blocks::{Block, SMALL_PIXELS, Viewport};
use super::code::ChartOptions;
use super::model::{OneTrace, Timeline};
use crate::gpu::work::{WorkInOrder, is_command, is_memory};
use crate::selection::Selection;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Kind, Nanos, Window};

const STRETCHES: usize = 600;
/// This many of a trace's strips, the busiest, are drawn as finely as the budget allows. The rest go by their cells.
const FINE_STRIPS: usize = 256;
const BUDGET: u64 = 1_000_000;

/// A sum for each stretch of the recording.
struct Sums {
    window: Window,
    values: Vec<f64>,
}

impl Sums {
    fn new(window: Window) -> Self {
        Self { window, values: vec![0.0; STRETCHES] }
    }

    /// In stretches from the start.
    fn place(&self, time: Nanos) -> f64 {
        (time.since(self.window.from) as f64 / self.window.to.since(self.window.from) as f64).min(1.0)
            * STRETCHES as f64
    }

    /// Adds the share of each stretch that a span covers.
    fn add_busy(&mut self, start: Nanos, end: Nanos) {
        let (from, to) = (self.place(start), self.place(end));
        for stretch in from as usize..(to.ceil() as usize).min(STRETCHES) {
            self.values[stretch] += (to.min(stretch as f64 + 1.0) - from.max(stretch as f64)).max(0.0);
        }
    }

    /// A lone event counts where it begins, and several are spread evenly.
    fn add_events(&mut self, block: &Block) {
        let end = if block.count > 1 { block.end } else { block.start };
        if !self.window.touches(Nanos(block.start), Nanos(end)) {
            return;
        }
        let [first, last] =
            [block.start, end].map(|time| (self.place(Nanos(time)) as usize).min(STRETCHES - 1));
        for sum in self.values.get_mut(first..=last).unwrap_or_default() {
            *sum += f64::from(block.count) / (last - first + 1) as f64;
        }
    }
}

fn add_cpu_events(one: OneTrace, budget: u64, sums: &mut Sums) {
    let strips = one.layout.all_rows().iter().flat_map(|row| one.layout.event_strips(row));
    let mut strips: Vec<_> = strips
        .filter(|tracks| {
            matches!(one.catalog[tracks[0]].kind, Kind::RANGE | Kind::MARK | Kind::CALL | Kind::SAMPLE)
        })
        .collect();
    strips.sort_by_cached_key(|tracks| Reverse(one.index.events(tracks[0])));
    let (busiest, rest) = strips.split_at(FINE_STRIPS.min(strips.len()));
    let busiest: Vec<_> = busiest.iter().filter_map(|tracks| one.strip_of(tracks[0])).collect();
    let view = Viewport { window: sums.window, pixels: STRETCHES as u64 * SMALL_PIXELS, budget };
    for block in one.gather(&busiest, view, &ChartOptions::default()).iter().flatten().flatten().flatten() {
        sums.add_events(block);
    }
    for outline in rest.iter().copied().flatten().flat_map(|&track| one.index.outlines(track)) {
        one.index.cells(outline).iter().for_each(|cell| sums.add_events(&Block::of_cell(cell)));
    }
}

/// The union of spans that come in order of their start.
struct Union {
    sums: Sums,
    reach: Nanos,
}

/// By each GPU's number: all its work, and its work but for copies. A moment counts once, however much there was in it.
fn busy_shares(one: OneTrace, window: Window) -> impl Iterator<Item = (u32, [Vec<f64>; 2])> {
    let selection = Selection::of(window);
    let (mut work, mut gpus) = (WorkInOrder::new(one.trace, &selection, None), BTreeMap::new());
    let empty = || [(); 2].map(|()| Union { sums: Sums::new(window), reach: Nanos(0) });
    while let Some((device, event)) =
        work.next_with(|segment, event| (one.catalog[segment.track].device, event))
    {
        let class = one.catalog[event.label].class;
        if !is_command(class) {
            continue;
        }
        let unions = gpus.entry((one.catalog[device].number, device)).or_insert_with(empty);
        for Union { sums, reach } in &mut unions[..if is_memory(class) { 1 } else { 2 }] {
            sums.add_busy(event.start.max(*reach), event.end);
            *reach = event.end.max(*reach);
        }
    }
    gpus.into_iter().map(|((number, _), unions)| (number, unions.map(|union| union.sums.values)))
}

impl Timeline {
    /// `gpu` is the mean of `gpus`, which has at most the first eight.
    pub(super) fn overview(&self, Window { from, to }: Window) -> Value {
        const MAX_GPUS: usize = 8;
        let window = Window { from, to: to.max(Nanos(from.0 + 1)) };
        let (mut cpu, mut all, mut count, mut gpus) = (Sums::new(window), Sums::new(window), 0, Vec::new());
        for one in self.traces() {
            add_cpu_events(one, BUDGET / self.inputs.len() as u64, &mut cpu);
            for (number, [values, computing]) in busy_shares(one, window) {
                count += 1;
                all.values.iter_mut().zip(&values).for_each(|(sum, share)| *sum += share);
                let span = one.trace.span();
                // Its share is of its own trace, which may be only a part of the window.
                let stretches = all.place(span.to) - all.place(span.from);
                let [share, computed] = [&values, &computing]
                    .map(|values| values.iter().sum::<f64>() / stretches.max(f64::MIN_POSITIVE));
                let gpu = json!({
                    "number": number, "trace": one.number, "share": share, "copyShare": share - computed,
                    "busy": values, "computing": computing,
                });
                gpus.extend((count <= MAX_GPUS).then_some(gpu));
            }
            one.trace.release_pages();
        }
        let mean: Value = all.values.iter().map(|sum| sum / count.max(1) as f64).collect();
        json!({"cpu": cpu.values, "gpu": mean, "gpus": gpus, "gpuCount": count})
    }
}
