//! The ranks of a parallel job, side by side.
//!
//! Ranks that meet at barriers all end together, so the straggler is not the one that ends last. It is the one that
//! worked longest, not counting the time that it waited for the others.

use crate::activity::{Activity, ThreadIndex, call_of_wait, each_stretch};
use crate::gpu::busy::{BusyTime, busy_times};
use crate::input::Input;
use crate::names::{full_name, without_serial};
use crate::range_totals::{RangeNames, RangeTotals};
use crate::selection::Selection;
use crate::{parallel, recorded};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use trace_format::*;

/// A rank's steady state begins with the first range or kernel that comes this often, among its first few.
const REPEATS: u32 = 3;
const FIRST_FEW: usize = 20_000;

/// A part of a rank's run. Only main threads count, since helper threads wait in MPI all the time.
#[derive(Clone, Copy, Default)]
pub struct Period {
    pub length: u64,
    waiting_for_ranks: u64,
    pub waiting_for_cpu: u64,
}

impl Period {
    fn add(&mut self, other: Self) {
        self.length = self.length.saturating_add(other.length);
        self.waiting_for_ranks = self.waiting_for_ranks.saturating_add(other.waiting_for_ranks);
        self.waiting_for_cpu = self.waiting_for_cpu.saturating_add(other.waiting_for_cpu);
    }
}

#[derive(Default)]
pub struct Rank<'a> {
    /// `None` for a file that has no rank.
    pub number: Option<u64>,
    pub host: &'a str,
    /// The index of its file.
    pub input: usize,
    /// When it ran, in that file. A rank that has several files gives its first here.
    pub span: Window,
    steady_from: Option<Nanos>,
    /// These are added up over all its files.
    pub whole: Period,
    pub steady: Period,
    pub running: u64,
    pub gpu: BusyTime,
    /// Its trace has no end, so its times are too low.
    pub is_truncated: bool,
    /// From each of its files.
    ranges: Vec<RangeTotals>,
}

impl Rank<'_> {
    /// Adds another window of the same rank.
    fn join(&mut self, other: &mut Self) {
        for (sum, more) in [
            (&mut self.running, other.running),
            (&mut self.gpu.compute, other.gpu.compute),
            (&mut self.gpu.copies, other.gpu.copies),
            (&mut self.gpu.communication, other.gpu.communication),
            (&mut self.gpu.all_communication, other.gpu.all_communication),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.whole.add(other.whole);
        self.steady.add(other.steady);
        self.is_truncated |= other.is_truncated;
        self.ranges.append(&mut other.ranges);
    }

    pub fn waiting(&self, period: Period) -> u64 {
        period.waiting_for_ranks.max(self.gpu.communication).min(period.length)
    }

    /// The time that it worked, not counting waits for other ranks.
    pub fn working(&self, period: Period) -> u64 {
        period.length - self.waiting(period)
    }
}

pub struct Ranks<'a> {
    /// Those that worked longest come first.
    pub all: Vec<Rank<'a>>,
    /// Whether they are judged by their steady states, and not by their whole runs.
    pub by_steady_state: bool,
    names: RangeNames<'a>,
}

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
        let of_files = parallel::map(wanted, |input| measure(input, selection, has_several, &names));
        let numbered = of_files.into_iter().enumerate();
        let mut all: Vec<_> = numbered
            .flat_map(|(input, ranks)| ranks.into_iter().map(move |rank| Rank { input, ..rank }))
            .collect();
        all.sort_by_key(|rank| (rank.number, rank.host));
        all.dedup_by(|next, kept| {
            let is_same_rank = has_several && (next.number, next.host) == (kept.number, kept.host);
            if is_same_rank {
                kept.join(next);
            }
            is_same_rank
        });
        let mut ranks = Self {
            all,
            by_steady_state: false,
            names: names.into_inner().unwrap_or_else(PoisonError::into_inner),
        };
        ranks.judge_by(ranks.all.iter().all(|rank| rank.steady.length > 0));
        // A rank that starts slowly holds the others up too.
        if ranks.straggler().is_none() {
            ranks.judge_by(false);
        }
        ranks
    }

    fn judge_by(&mut self, steady_state: bool) {
        self.by_steady_state = steady_state;
        self.all.sort_by_key(|rank| {
            std::cmp::Reverse(rank.working(if steady_state { rank.steady } else { rank.whole }))
        });
    }

    /// The period that a rank is judged by.
    pub fn period(&self, rank: &Rank) -> Period {
        if self.by_steady_state { rank.steady } else { rank.whole }
    }

    pub fn working(&self, rank: &Rank) -> u64 {
        rank.working(self.period(rank))
    }

    pub fn median_working(&self) -> u64 {
        lower_median(self.all.iter().map(|rank| self.working(rank)))
    }

    /// The first rank, if it worked longer than the median by over a tenth, by over 20 ms, and by over a fiftieth of its run.
    /// There is none if any trace is truncated, since that would make the other ranks look slow.
    pub fn straggler(&self) -> Option<&Rank<'a>> {
        let first = self.all.first().filter(|rank| rank.number.is_some())?;
        let is_behind = |time: &dyn Fn(&Rank) -> u64| {
            let median = lower_median(self.all.iter().map(time));
            time(first).saturating_sub(median) > (median / 10).max(20_000_000).max(first.whole.length / 50)
        };
        // On one machine, it is chance which rank waits longest for a CPU.
        let is_chance = self.all.iter().all(|rank| rank.host == first.host)
            && !is_behind(&|rank| self.working(rank).saturating_sub(self.period(rank).waiting_for_cpu));
        let are_whole = !self.all.iter().any(|rank| rank.is_truncated);
        (are_whole && !is_chance && is_behind(&|rank| self.working(rank))).then_some(first)
    }

    /// For each rank, the range in which it is furthest over the median, and by how much.
    pub fn worst_ranges(&self) -> Vec<Option<(Cow<'a, str>, u64)>> {
        self.names.worst(&self.all.iter().map(|rank| &rank.ranges[..]).collect::<Vec<_>>())
    }
}

fn number_of(catalog: &Catalog, process: ProcessId) -> Option<u64> {
    catalog[catalog[process].rank].parse().ok()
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

/// Finds the first instance of the first range or kernel that each rank repeats.
fn find_repeats(trace: &Trace, selection: &Selection, ranks: &mut BTreeMap<Option<u64>, Rank>) {
    let catalog = trace.catalog();
    let is_wanted = |track: &Track| {
        let is_work = track.kind == Kind::GPU || recorded::names_work(catalog, track);
        is_work && selection.has_track(catalog, track)
    };
    let mut events = Merge::new(
        trace,
        Order::Start,
        selection.window,
        |kind| matches!(kind, Kind::RANGE | Kind::GPU),
        is_wanted,
    );
    let (mut seen, mut missing) = (FxHashMap::default(), ranks.len());
    while missing > 0
        && seen.len() < FIRST_FEW * ranks.len()
        && let Some((segment, event)) = events.next_event()
    {
        let (track, label) = (&catalog[segment.track], &catalog[event.label]);
        let number = number_of(catalog, track.process);
        let Some(rank) = ranks.get_mut(&number).filter(|rank| rank.steady_from.is_none()) else { continue };
        let (first, count) =
            seen.entry((number, without_serial(&catalog[label.name]))).or_insert((event.start, 0));
        *count += u32::from(track.kind == Kind::RANGE || label.class == Class::KERNEL);
        if *count == REPEATS {
            (rank.steady_from, missing) = (Some(*first), missing - 1);
        }
    }
}

/// Adds the waits of main threads. A rank that repeats nothing is in its steady state once it has first met the others.
fn add_waits(trace: &Trace, selection: &Selection, ranks: &mut BTreeMap<Option<u64>, Rank>) {
    let (catalog, index) = (trace.catalog(), ThreadIndex::new(trace));
    let is_main =
        |thread: ThreadId| index.is_main(thread) && selection.has_process(catalog, catalog[thread].process);
    let mut last_waits = FxHashMap::default();
    each_stretch(&index, selection.window, is_main, |thread, activity, at| {
        let Some(rank) = ranks.get_mut(&number_of(catalog, catalog[thread].process)) else { return };
        let in_steady_state = at.to.since(at.from.max(rank.steady_from.unwrap_or(Nanos::MAX)));
        for (period, time) in [(&mut rank.whole, at.to.since(at.from)), (&mut rank.steady, in_steady_state)] {
            match activity {
                Activity::WaitingForRanks(..) => period.waiting_for_ranks += time,
                Activity::Preempted => period.waiting_for_cpu += time,
                _ => {}
            }
        }
        match activity {
            _ if rank.steady_from.is_some() => {}
            Activity::WaitingForRanks(call, stack) => _ = last_waits.insert(thread, (call, stack)),
            _ => {
                let call =
                    last_waits.remove(&thread).and_then(|(call, stack)| call_of_wait(catalog, call, stack));
                let is_meeting =
                    |call: &Cow<str>| !call.starts_with("MPI_Init") && !call.starts_with("MPI_Finalize");
                rank.steady_from = call.filter(is_meeting).map(|_| at.from);
            }
        }
    });
}

/// The ranks in one trace. When they go `by_number`, a process that has no rank is their launcher, and is left out.
fn measure<'a>(
    input: &'a Input,
    selection: &Selection,
    by_number: bool,
    names: &Mutex<RangeNames<'a>>,
) -> Vec<Rank<'a>> {
    let (trace, catalog, window) = (&input.trace, input.trace.catalog(), selection.window);
    let number_of = |process: ProcessId| number_of(catalog, process);
    let mut ranks = BTreeMap::<_, Rank>::new();
    for (id, process) in catalog.processes() {
        let (number, host) = (number_of(id), &catalog[process.host]);
        if selection.has_process(catalog, id) && (!by_number || number.is_some()) {
            let span = Window { from: process.start.max(window.from), to: trace.end_of(id).min(window.to) };
            let rank = ranks.entry(number).or_insert(Rank { number, host, span, ..Rank::default() });
            rank.span = Window { from: rank.span.from.min(span.from), to: rank.span.to.max(span.to) };
        }
    }
    let is_wanted = |id: TrackId| {
        let track = &catalog[id];
        let has_wanted_kind = track.kind == Kind::SWITCH || recorded::is_annotation_ranges(catalog, track);
        has_wanted_kind && selection.has_track(catalog, track)
    };
    let durations_will_do = |id: TrackId| window == Window::ALL && catalog[id].kind == Kind::RANGE;
    let (mut decoder, mut ranges) = (Decoder::new(trace), BTreeMap::new());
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
                let events = segment.events.iter().filter(|event| window.touches(event.start, event.end));
                let times = events.map(|event| (event.label, window.overlap(event.start, event.end)));
                if track.kind == Kind::RANGE {
                    add_range_times(ranges.entry(number_of(track.process)).or_default(), times);
                } else if let Some(rank) = ranks.get_mut(&number_of(track.process)) {
                    let turns = times.filter(|&(label, _)| catalog[label].class == Class::RUNNING);
                    rank.running = turns.fold(rank.running, |sum, (_, time)| sum.saturating_add(time));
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
    find_repeats(trace, selection, &mut ranks);
    add_waits(trace, selection, &mut ranks);
    trace.release_pages();
    for rank in ranks.values_mut() {
        rank.is_truncated = input.is_truncated();
        rank.whole.length = rank.span.to.since(rank.span.from);
        rank.steady.length = rank.steady_from.map_or(0, |from| rank.span.to.since(from.max(rank.span.from)));
    }
    ranks.into_values().collect()
}
