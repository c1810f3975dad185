//! A thread's code over time, as a flame chart, from its samples and from the stacks of its blocking calls.
//!
//! A sample stands for the CPU time just before it. Where stacks are too close together to see, the chart shows at each
//! depth the function that took most of that time. A block's amount is the time that was really in its function.

use super::blocks::{Block, FRAME_COST, Lanes, UNREAD, Viewport, small_ns};
use super::ids::{StripId, label_number};
use super::model::OneTrace;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::rc::Rc;
use trace_format::{Decoder, Kind, LabelId, Nanos, StackId, TrackId, Window};

/// Stacks are also read this far beyond the window, since a sample just outside it may stand for time inside.
const MARGIN_NS: u64 = 50_000_000;
/// A deeper chart keeps its outermost and its innermost functions.
const MAX_LANES: usize = 96;

#[derive(Default)]
pub struct ChartOptions {
    /// The numbers of the strips that show every frame. The others are brief.
    pub full: Vec<u64>,
    /// The numbers of the functions that a brief chart must not leave out.
    pub kept: Vec<u64>,
}

/// Some time that a thread spent at one stack.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub start: u64,
    pub end: u64,
    pub stack: StackId,
    /// The blocking call, or none for a sample.
    pub call: LabelId,
}

#[derive(Default)]
pub struct Stretches {
    /// In order, with no overlaps.
    pub all: Vec<Stretch>,
    /// The times whose stacks the budget did not reach.
    unread: Vec<Window>,
}

/// Makes stretches follow one another. A sample within a blocking call is dropped, and the jitter between samples is
/// closed up.
fn put_in_order(stretches: &mut Vec<Stretch>) {
    stretches.sort_unstable_by_key(|one| if one.call == LabelId::NONE { one.end } else { one.start });
    let mut reached = 0;
    stretches.retain_mut(|one| {
        let slack = if one.call == LabelId::NONE { (one.end - one.start) / 2 } else { 0 };
        if reached > 0 && one.start <= reached + slack {
            one.start = reached;
        }
        reached = reached.max(one.end);
        one.start < one.end
    });
}

/// The stretches of each strip's thread. At most about `budget` events are decoded.
pub fn read_stretches(one: &OneTrace, strips: &[StripId], window: Window, budget: u64) -> Vec<Stretches> {
    let window =
        Window { from: Nanos(window.from.0.saturating_sub(MARGIN_NS)), to: Nanos(window.to.0 + MARGIN_NS) };
    let (mut places, mut parts) = (FxHashMap::<TrackId, usize>::default(), BTreeMap::<_, Vec<_>>::new());
    for (place, row) in strips.iter().map(|strip| one.layout.row_of(strip.track)).enumerate() {
        for track in row.map(|row| one.layout.tracks_with_stacks(one.catalog, row)).unwrap_or_default() {
            places.insert(track, place);
            one.index
                .touching(track, window)
                .for_each(|outline| parts.entry(outline.part).or_default().push(outline));
        }
    }
    let events: u64 = parts.values().flatten().map(|outline| u64::from(outline.events)).sum();
    // Over the budget, parts are read at even intervals.
    let interval = (events + FRAME_COST * parts.len() as u64).div_ceil(budget.max(1)).max(1) as usize;
    let (mut found, mut decoder) = (Vec::new(), Decoder::new(one.trace));
    found.resize_with(strips.len(), Stretches::default);
    for (number, (part, outlines)) in parts.into_iter().enumerate() {
        if number % interval != 0 {
            for outline in
                outlines.into_iter().filter(|outline| one.catalog[outline.track].kind == Kind::SAMPLE)
            {
                found[places[&outline.track]].unread.push(Window { from: outline.start, to: outline.end });
            }
            continue;
        }
        decoder.read(
            part,
            |track| places.contains_key(&track),
            |segment| {
                let (is_sample, all) =
                    (one.catalog[segment.track].kind == Kind::SAMPLE, &mut found[places[&segment.track]].all);
                for event in segment.events.iter().filter(|event| window.touches(event.start, event.end)) {
                    let Some(stack) = segment.stack(event).filter(|&stack| stack != StackId::NONE) else {
                        continue;
                    };
                    let (before, call) = if is_sample {
                        (one.catalog.sample_weight(event.label), LabelId::NONE)
                    } else {
                        (0, event.label)
                    };
                    all.push(Stretch {
                        start: event.start.0.saturating_sub(before),
                        end: event.end.0,
                        stack,
                        call,
                    });
                }
            },
        );
    }
    found.iter_mut().for_each(|stretches| put_in_order(&mut stretches.all));
    found
}

type Path = Rc<[LabelId]>;

/// At each depth, the function that has most of the weight of the paths that lead there, with that weight.
fn heaviest_path(mut paths: Vec<(Path, u64)>) -> Vec<(LabelId, u64)> {
    // A wait with nothing to show is like a pause, and must not hide the code around it.
    paths.retain(|(path, _)| !path.is_empty());
    paths.sort_unstable();
    let weight_of = |paths: &[(Path, u64)]| paths.iter().map(|(_, weight)| weight).sum::<u64>();
    let (mut rest, mut found) = (&paths[..], Vec::new());
    loop {
        let depth = found.len();
        let branches = rest.chunk_by(|a, b| a.0.get(depth) == b.0.get(depth));
        rest = branches.max_by_key(|branch| weight_of(branch)).unwrap_or_default();
        match rest.first().and_then(|(path, _)| path.get(depth)) {
            Some(&label) => found.push((label, weight_of(rest))),
            None => return found,
        }
    }
}

/// Joins neighbouring paths where they begin alike.
#[derive(Default)]
struct Chart {
    lanes: Lanes,
    /// The end and the length of the last path.
    reached: u64,
    depth: usize,
}

impl Chart {
    /// `whole` has the time, and the number of stretches. A gap of up to `small_ns` before it is closed.
    fn add(&mut self, path: &[(LabelId, u64)], whole: Block, small_ns: u64) {
        if path.is_empty() {
            return;
        }
        let mut is_joined = whole.start <= self.reached.saturating_add(small_ns);
        self.lanes.resize_with(self.lanes.len().max(path.len()), Vec::new);
        for (depth, (&(label, amount), lane)) in path.iter().zip(&mut self.lanes).enumerate() {
            is_joined &= depth < self.depth && lane.last().is_some_and(|last| last.label == label);
            match lane.last_mut().filter(|_| is_joined) {
                Some(last) => {
                    (last.end, last.amount) = (whole.end, last.amount + amount);
                    last.count = last.count.saturating_add(whole.count);
                }
                None => lane.push(Block { label, amount, ..whole }),
            }
        }
        (self.reached, self.depth) = (whole.end, path.len());
    }
}

fn draw_chart(
    stretches: &Stretches,
    small_ns: u64,
    mut path_of: impl FnMut(StackId, LabelId) -> Path,
) -> Lanes {
    let (mut chart, mut rest, mut weights) =
        (Chart::default(), &stretches.all[..], FxHashMap::<_, u64>::default());
    let block =
        |start, end| Block { start, end, amount: 0, count: 0, label: LabelId::NONE, depth: 0, flags: 0 };
    while let Some(first) = rest.first() {
        // Those that begin within a few pixels go together, unless one is large enough to see.
        let fits =
            |other: &&Stretch| other.start - first.start < small_ns && other.end - other.start <= small_ns;
        let near;
        (near, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        for one in near {
            *weights.entry((one.stack, one.call)).or_default() += one.end - one.start;
        }
        let whole = Block { count: near.len() as u32, ..block(first.start, near[near.len() - 1].end) };
        let paths = weights.drain().map(|((stack, call), weight)| (path_of(stack, call), weight)).collect();
        chart.add(&heaviest_path(paths), whole, small_ns);
    }
    if !stretches.unread.is_empty() {
        chart.lanes.resize_with(chart.lanes.len().max(1), Vec::new);
        let unread =
            stretches.unread.iter().map(|span| Block { flags: UNREAD, ..block(span.from.0, span.to.0) });
        chart.lanes[0].extend(unread);
        chart.lanes[0].sort_by_key(|block| block.start);
    }
    chart.lanes
}

pub fn draw_charts(one: &OneTrace, strips: &[StripId], view: Viewport, options: &ChartOptions) -> Vec<Lanes> {
    let mut paths = FxHashMap::default();
    let draw = |(strip, mut stretches): (&StripId, Stretches)| {
        stretches.all.retain(|stretch| view.window.touches(Nanos(stretch.start), Nanos(stretch.end)));
        let is_full = options.full.contains(&strip.number());
        let work_out = |stack, call| {
            let path = one.functions().path(one.catalog, stack);
            let is_kept = |label| options.kept.contains(&label_number(one.number, label));
            let mut path = if is_full {
                path.to_vec()
            } else {
                one.functions().brief(&path, call == LabelId::NONE, is_kept)
            };
            // With nothing above it, the call would only repeat the strip of blocking calls.
            path.extend(Some(call).filter(|&call| call != LabelId::NONE && !path.is_empty()));
            if path.len() > MAX_LANES {
                path.drain(MAX_LANES / 2..path.len() - MAX_LANES / 2);
            }
            Path::from(path)
        };
        draw_chart(&stretches, small_ns(view.window, view.pixels), |stack, call| {
            paths.entry((stack, call, is_full)).or_insert_with(|| work_out(stack, call)).clone()
        })
    };
    strips.iter().zip(read_stretches(one, strips, view.window, view.budget)).map(draw).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stack's digits are its path. Gives each lane's `label:start-end`, and the amount if that is less.
    fn chart(stretches: &[(u64, u64, u32, u32)], small_ns: u64) -> Vec<String> {
        let stretch =
            |&(start, end, stack, call)| Stretch { start, end, stack: StackId(stack), call: LabelId(call) };
        let mut all = stretches.iter().map(stretch).collect();
        put_in_order(&mut all);
        let path = |stack: StackId, _| {
            stack
                .0
                .to_string()
                .trim_start_matches('0')
                .bytes()
                .map(|digit| LabelId((digit - b'0').into()))
                .collect()
        };
        let lanes = draw_chart(&Stretches { all, unread: Vec::new() }, small_ns, path);
        let describe = |&Block { label, start, end, amount, .. }: &Block| {
            let amount = if amount < end - start { format!("({amount})") } else { String::new() };
            format!("{}:{start}-{end}{amount} ", label.0)
        };
        lanes.iter().map(|lane| lane.iter().map(describe).collect()).collect()
    }

    #[test]
    fn jitter_is_closed_a_pause_is_kept_and_a_blocking_call_hides_the_samples_in_it() {
        let stretches = [
            (0, 10, 12, 0),
            (12, 22, 13, 0),
            (25, 60, 14, 9),
            (30, 40, 15, 0),
            (55, 65, 13, 0),
            (90, 100, 13, 0),
        ];
        assert_eq!(
            chart(&stretches, 0),
            ["1:0-22 1:25-65 1:90-100 ", "2:0-10 3:10-22 4:25-60 3:60-65 3:90-100 "]
        );
    }

    #[test]
    fn waits_with_nothing_to_show_do_not_hide_the_code_between_them() {
        assert_eq!(chart(&[(0, 40, 0, 9), (40, 50, 1, 0), (50, 90, 0, 9)], 100), ["1:0-90(10) "]);
    }

    #[test]
    fn stacks_too_close_to_see_show_the_heaviest_function_at_each_depth() {
        // The commonest stack is 17, but 2 has more of the time than 7.
        let stacks = [17, 123, 17, 124, 124, 125, 17];
        let stretches: Vec<_> =
            (0..).zip(stacks).map(|(at, stack)| (10 * at, 10 * at + 10, stack, 0)).collect();
        assert_eq!(chart(&stretches, 100), ["1:0-70 ", "2:0-70(40) ", "4:0-70(20) "]);
    }
}
