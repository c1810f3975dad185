//! The ranks of a parallel job, side by side.
//!
//! Ranks that meet at barriers all end together, so the straggler is not the one that ends last. It is the one that
//! worked longest, not counting the time that it waited for the others.

use crate::gpu::busy::{BusyTime, busy_times};
use crate::input::Input;
use crate::names::full_name;
use crate::range_totals::{RangeNames, RangeTotals};
use crate::selection::Selection;
use crate::stacks::functions_of;
use crate::{parallel, recorded};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use trace_format::{
    Catalog, Class, Decoded, Decoder, Kind, LabelId, ProcessId, Segment, StackId, TrackId, Window,
};

/// A thread with one of these on its stack is waiting for other ranks, even if it spins.
const MODULES: [&str; 6] = ["libmpi", "libopen-pal", "libnccl", "librccl", "libucp", "libgloo"];
const FUNCTIONS: [&str; 4] = ["MPI_", "PMPI_", "c10d::", "gloo::"];

#[derive(Default)]
pub struct Rank<'a> {
    /// `None` for a file that has no rank.
    pub number: Option<u64>,
    pub host: &'a str,
    pub file: &'a str,
    /// When it ran, in `file`. A rank that has several files gives its first here.
    pub span: Window,
    /// Added up over all its files.
    pub length: u64,
    pub running: u64,
    pub gpu: BusyTime,
    /// Its trace has no end, so its times are too low.
    is_truncated: bool,
    /// Only main threads count, since helper threads wait in these libraries all the time.
    cpu_waiting: u64,
    /// From each of its files.
    ranges: Vec<RangeTotals>,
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
        self.is_truncated |= other.is_truncated;
        self.ranges.append(&mut other.ranges);
    }

    pub fn waiting(&self) -> u64 {
        self.cpu_waiting.max(self.gpu.communication).min(self.length)
    }

    /// The time that it worked, not counting waits for other ranks.
    pub fn working(&self) -> u64 {
        self.length - self.waiting()
    }
}

/// Those that worked longest come first.
pub struct Ranks<'a>(pub Vec<Rank<'a>>, RangeNames<'a>);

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
        let names = Mutex::default();
        let mut all: Vec<_> = parallel::map(wanted, |input| measure(input, selection, has_several, &names))
            .into_iter()
            .flatten()
            .collect();
        all.sort_by_key(|rank| (rank.number, rank.host));
        all.dedup_by(|next, kept| {
            let is_same_rank = has_several && (next.number, next.host) == (kept.number, kept.host);
            if is_same_rank {
                kept.join(next);
            }
            is_same_rank
        });
        all.sort_by_key(|rank| std::cmp::Reverse(rank.working()));
        Self(all, names.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn median_working(&self) -> u64 {
        lower_median(self.0.iter().map(Rank::working))
    }

    /// The first rank, if it worked longer than the median by over a tenth, and by over 20 ms.
    /// There is none if any trace is truncated, since that would make the other ranks look slow.
    pub fn straggler(&self) -> Option<&Rank<'a>> {
        let median = self.median_working();
        let are_whole = !self.0.iter().any(|rank| rank.is_truncated);
        self.0.first().filter(|rank| {
            are_whole && rank.number.is_some() && rank.working() - median > (median / 10).max(20_000_000)
        })
    }

    /// For each rank, the range in which it is furthest over the median, and by how much.
    pub fn worst_ranges(&self) -> Vec<Option<(Cow<'a, str>, u64)>> {
        self.1.worst(&self.0.iter().map(|rank| &rank.ranges[..]).collect::<Vec<_>>())
    }
}

/// Whether a thread with this stack is waiting for other ranks.
fn is_waiting_for_ranks(catalog: &Catalog, stack: StackId) -> bool {
    functions_of(catalog, stack).any(|(function, module)| {
        MODULES.iter().any(|name| module.starts_with(name))
            || FUNCTIONS.iter().any(|name| function.starts_with(name))
    })
}

fn add_range_times(sums: &mut FxHashMap<LabelId, u64>, times: impl Iterator<Item = (LabelId, u64)>) {
    for (label, time) in times {
        if let Some(sum) = sums.get_mut(&label) {
            *sum = sum.saturating_add(time);
        } else {
            sums.insert(label, time);
        }
    }
}

/// Adds a segment of context switches, samples or blocking calls. `waits` remembers which stacks are waiting.
fn add_thread_times(
    rank: &mut Rank,
    catalog: &Catalog,
    segment: &Segment,
    window: Window,
    waits: &mut FxHashMap<StackId, bool>,
) {
    let track = &catalog[segment.track];
    let is_main = catalog[track.thread].tid == catalog[track.process].pid;
    for event in segment.events.iter().filter(|event| window.touches(event.start, event.end)) {
        let time = window.overlap(event.start, event.end);
        if track.kind == Kind::SWITCH {
            if catalog[event.label].class == Class::RUNNING {
                rank.running = rank.running.saturating_add(time);
            }
        } else if is_main
            && let Some(stack) = segment.stack(event)
            && *waits.entry(stack).or_insert_with(|| is_waiting_for_ranks(catalog, stack))
        {
            let time = if track.kind == Kind::SAMPLE { catalog.sample_weight(event.label) } else { time };
            rank.cpu_waiting = rank.cpu_waiting.saturating_add(time);
        }
    }
}

/// The ranks in one trace. When they go `by_number`, a process that has no rank is their launcher, and is left out.
fn measure<'a>(
    input: &'a Input,
    selection: &Selection,
    by_number: bool,
    names: &Mutex<RangeNames<'a>>,
) -> Vec<Rank<'a>> {
    let (trace, catalog, window) = (&input.trace, input.trace.catalog(), selection.window);
    let number_of = |process: ProcessId| catalog[catalog[process].rank].parse::<u64>().ok();
    let mut ranks = BTreeMap::<_, Rank>::new();
    for (id, process) in catalog.processes() {
        let (number, host) = (number_of(id), &catalog[process.host]);
        if selection.has_process(catalog, id) && (!by_number || number.is_some()) {
            let span = Window { from: process.start.max(window.from), to: trace.end_of(id).min(window.to) };
            let rank = ranks.entry(number).or_insert(Rank {
                number,
                host,
                file: &input.name,
                span,
                ..Rank::default()
            });
            rank.span = Window { from: rank.span.from.min(span.from), to: rank.span.to.max(span.to) };
        }
    }
    let is_wanted = |id: TrackId| {
        let track = &catalog[id];
        let has_wanted_kind = matches!(track.kind, Kind::SWITCH | Kind::SAMPLE)
            || recorded::is_blocking_calls(catalog, track)
            || recorded::is_annotation_ranges(catalog, track);
        has_wanted_kind && selection.has_track(catalog, track)
    };
    let durations_will_do = |id: TrackId| window == Window::ALL && catalog[id].kind == Kind::RANGE;
    let (mut decoder, mut waits, mut ranges) = (Decoder::new(trace), FxHashMap::default(), BTreeMap::new());
    for part in trace.parts(window, |_| true) {
        decoder.skim(part, &is_wanted, &durations_will_do, &mut |decoded| match decoded {
            Decoded::Durations(spans) => {
                add_range_times(
                    ranges.entry(number_of(catalog[spans.track].process)).or_default(),
                    spans.iter(),
                );
            }
            Decoded::Events(segment) => {
                let track = &catalog[segment.track];
                if track.kind == Kind::RANGE {
                    let events = segment.events.iter().filter(|event| window.touches(event.start, event.end));
                    let times = events.map(|event| (event.label, window.overlap(event.start, event.end)));
                    add_range_times(ranges.entry(number_of(track.process)).or_default(), times);
                } else if let Some(rank) = ranks.get_mut(&number_of(track.process)) {
                    add_thread_times(rank, catalog, segment, window, &mut waits);
                }
            }
        });
    }
    for (number, times) in ranges {
        let Some(rank) = ranks.get_mut(&number) else { continue };
        // In order of id, the names are read from memory in order too.
        let mut times: Vec<_> = times.into_iter().collect();
        times.sort_unstable();
        let named = times.into_iter().map(|(label, time)| (full_name(catalog, &catalog[label]), time));
        rank.ranges.push(names.lock().unwrap_or_else(PoisonError::into_inner).pack(named));
    }
    for (number, busy) in busy_times(trace, selection, |track| number_of(track.process)) {
        if let Some(rank) = ranks.get_mut(&number) {
            rank.gpu = busy;
        }
    }
    trace.release_pages();
    let is_truncated = input.is_truncated();
    ranks
        .into_values()
        .map(|rank| Rank { length: rank.span.to.since(rank.span.from), is_truncated, ..rank })
        .collect()
}
