//! The ranks of a parallel job, side by side.
//!
//! Ranks that meet at barriers all take the same time, so the straggler is not the one that ends last. It is the one
//! with most time of its own: its whole time, less what it spent waiting for the others.

use crate::reports::busy::{self, Shares};
use crate::reports::durations::full_name;
use crate::stacks::functions_of;
use crate::{Input, Selection, parallel};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use trace_format::*;

/// A thread with one of these on its stack is waiting for other ranks, even if it spins.
const MODULES: [&str; 6] = ["libmpi", "libopen-pal", "libnccl", "librccl", "libucp", "libgloo"];
const FUNCTIONS: [&str; 4] = ["MPI_", "PMPI_", "c10d::", "gloo::"];

#[derive(Default)]
pub struct Rank<'a> {
    /// `None` for a file that has no rank.
    pub number: Option<u64>,
    pub host: &'a str,
    pub file: &'a str,
    /// In `file`, which is its first if it has several.
    pub span: Window,
    /// Of all its files.
    pub length: u64,
    pub running: u64,
    pub gpu: Shares,
    /// Its trace has no end, so its times are too low.
    is_cut_short: bool,
    /// On the main threads. Others wait in these libraries all their lives.
    cpu_waiting: u64,
    ranges: BTreeMap<Cow<'a, str>, u64>,
}

impl Rank<'_> {
    /// Adds another window of the same rank.
    fn join(&mut self, other: &mut Self) {
        for (sum, more) in [
            (&mut self.length, other.length),
            (&mut self.running, other.running),
            (&mut self.cpu_waiting, other.cpu_waiting),
            (&mut self.gpu.compute, other.gpu.compute),
            (&mut self.gpu.copies, other.gpu.copies),
            (&mut self.gpu.communication, other.gpu.communication),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.is_cut_short |= other.is_cut_short;
        for (name, time) in std::mem::take(&mut other.ranges) {
            let sum = self.ranges.entry(name).or_default();
            *sum = sum.saturating_add(time);
        }
    }

    pub fn waiting(&self) -> u64 {
        self.cpu_waiting.max(self.gpu.communication).min(self.length)
    }

    pub fn own(&self) -> u64 {
        self.length - self.waiting()
    }
}

/// Those with most time of their own come first.
pub struct Ranks<'a>(pub Vec<Rank<'a>>);

fn lower_median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0)
}

impl<'a> Ranks<'a> {
    /// Empty unless there are at least two.
    pub fn of(inputs: &'a [Input], selection: &Selection) -> Self {
        let numbers = inputs.iter().flat_map(|input| {
            let catalog = input.trace.catalog();
            catalog.processes().filter_map(|(_, process)| catalog[process.rank].parse::<u64>().ok())
        });
        let has_several = numbers.collect::<BTreeSet<_>>().len() > 1;
        let wanted = if has_several || inputs.len() > 1 { inputs } else { &[] };
        let mut all: Vec<_> = parallel::map(wanted, |input| measure(input, selection, has_several))
            .into_iter()
            .flatten()
            .collect();
        all.sort_by_key(|rank| (rank.number, rank.host));
        all.dedup_by(|next, kept| {
            (has_several && (next.number, next.host) == (kept.number, kept.host))
                .then(|| kept.join(next))
                .is_some()
        });
        all.sort_by_key(|rank| std::cmp::Reverse(rank.own()));
        Self(all)
    }

    pub fn median_own(&self) -> u64 {
        lower_median(self.0.iter().map(Rank::own))
    }

    /// The first rank, if it has over a tenth more time of its own than the median, and that is over 20 ms.
    /// A rank that was cut short would make any other look slow.
    pub fn straggler(&self) -> Option<&Rank<'a>> {
        let median = self.median_own();
        let are_whole = !self.0.iter().any(|rank| rank.is_cut_short);
        self.0.first().filter(|rank| {
            are_whole && rank.number.is_some() && rank.own() - median > (median / 10).max(20_000_000)
        })
    }

    /// For each rank, the NVTX range in which it is furthest over the median, and by how much.
    pub fn worst_ranges(&self) -> Vec<Option<(Cow<'a, str>, u64)>> {
        let mut totals = BTreeMap::<_, Vec<u64>>::new();
        self.0
            .iter()
            .flat_map(|rank| &rank.ranges)
            .for_each(|(name, &total)| totals.entry(name).or_default().push(total));
        let with_zeros = |totals: Vec<u64>| {
            lower_median(totals.into_iter().chain(std::iter::repeat(0)).take(self.0.len()))
        };
        let medians: BTreeMap<_, _> =
            totals.into_iter().map(|(name, totals)| (name, with_zeros(totals))).collect();
        let worst = |rank: &Rank<'a>| {
            let excesses =
                rank.ranges.iter().map(|(name, total)| (name, total.saturating_sub(medians[name])));
            excesses
                .max_by_key(|&(_, excess)| excess)
                .filter(|&(_, excess)| excess > 0)
                .map(|(name, excess)| (name.clone(), excess))
        };
        self.0.iter().map(worst).collect()
    }
}

/// By rank and label.
type RangeTimes = BTreeMap<Option<u64>, FxHashMap<LabelId, u64>>;

fn adder(times: &mut RangeTimes, rank: Option<u64>) -> impl FnMut((LabelId, u64)) {
    let times = times.entry(rank).or_default();
    move |(label, time)| match times.get_mut(&label) {
        Some(sum) => *sum = sum.saturating_add(time),
        None => _ = times.insert(label, time),
    }
}

/// Where there are ranks, a process without one is their launcher, and is left out.
fn measure<'a>(
    input @ Input { name, trace }: &'a Input,
    selection: &Selection,
    by_number: bool,
) -> Vec<Rank<'a>> {
    let (catalog, window) = (trace.catalog(), selection.window);
    let number_of = |process: ProcessId| catalog[catalog[process].rank].parse::<u64>().ok();
    let mut ranks = BTreeMap::<_, Rank>::new();
    for (id, process) in catalog
        .processes()
        .filter(|&(id, _)| selection.has_process(catalog, id) && (!by_number || number_of(id).is_some()))
    {
        let span = Window { from: process.start.max(window.from), to: trace.end_of(id).min(window.to) };
        let (number, host) = (number_of(id), &catalog[process.host]);
        let rank = ranks.entry(number).or_insert(Rank { number, host, file: name, span, ..Rank::default() });
        rank.span = Window { from: rank.span.from.min(span.from), to: rank.span.to.max(span.to) };
    }
    let (mut decoder, mut waits, mut ranges) = (Decoder::new(trace), FxHashMap::default(), RangeTimes::new());
    let mut is_waiting = |stack| {
        let communicates = |(function, module): (Cow<str>, &str)| {
            MODULES.iter().any(|name| module.starts_with(name))
                || FUNCTIONS.iter().any(|name| function.starts_with(name))
        };
        *waits.entry(stack).or_insert_with(|| functions_of(catalog, stack).any(communicates))
    };
    let is_wanted = |track: &Track| match track.kind {
        Kind::SWITCH | Kind::SAMPLE => true,
        _ => matches!((track.kind, &catalog[track.source]), (Kind::CALL, "osrt") | (Kind::RANGE, "nvtx")),
    };
    for part in trace.parts(window, |_| true) {
        decoder.skim(
            part,
            &|track| is_wanted(&catalog[track]) && selection.has_track(catalog, &catalog[track]),
            &|track: TrackId| window == Window::ALL && catalog[track].kind == Kind::RANGE,
            &mut |decoded| {
                let segment = match decoded {
                    Decoded::Durations(spans) => {
                        return spans
                            .iter()
                            .for_each(adder(&mut ranges, number_of(catalog[spans.track].process)));
                    }
                    Decoded::Events(segment) => segment,
                };
                let (track, number) = (&catalog[segment.track], number_of(catalog[segment.track].process));
                let events = segment.events.iter().filter(|event| window.touches(event.start, event.end));
                if track.kind == Kind::RANGE {
                    return events
                        .map(|event| (event.label, window.overlap(event.start, event.end)))
                        .for_each(adder(&mut ranges, number));
                }
                let Some(rank) = ranks.get_mut(&number) else { return };
                let is_main = catalog[track.thread].tid == catalog[track.process].pid;
                for event in events {
                    let (sum, time) = match track.kind {
                        Kind::SWITCH if catalog[event.label].class == Class::RUNNING => {
                            (&mut rank.running, None)
                        }
                        Kind::SAMPLE | Kind::CALL
                            if is_main && segment.stack(event).is_some_and(&mut is_waiting) =>
                        {
                            (
                                &mut rank.cpu_waiting,
                                (track.kind == Kind::SAMPLE).then(|| catalog.sample_weight(event.label)),
                            )
                        }
                        _ => continue,
                    };
                    *sum = sum.saturating_add(time.unwrap_or(window.overlap(event.start, event.end)));
                }
            },
        );
    }
    for (number, times) in ranges {
        let Some(rank) = ranks.get_mut(&number) else { continue };
        for (label, time) in times {
            let sum = rank.ranges.entry(full_name(catalog, &catalog[label])).or_default();
            *sum = sum.saturating_add(time);
        }
    }
    for (number, shares) in busy::shares(trace, selection, |track| number_of(track.process)) {
        ranks.entry(number).and_modify(|rank| rank.gpu = shares);
    }
    let is_cut_short = input.is_warned(|code| code == "truncated");
    ranks
        .into_values()
        .map(|rank| Rank { length: rank.span.to.since(rank.span.from), is_cut_short, ..rank })
        .collect()
}
