//! Who waited for Python's global interpreter lock, and who held it meanwhile.
//!
//! Waits and holds are swept in order of their start, so only those that are under way are held.

use crate::selection::Selection;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Catalog, Kind, LabelId, Merge, Order, ProcessId, ThreadId, Trace, Track, Window};
use trace_vocabulary::{ApiKind, ArgKey, RangeKind};

/// One thread's times, clipped to the selected window.
#[derive(Default)]
pub struct GilTimes {
    pub waited_ns: u64,
    pub waits: u64,
    pub longest_wait: Window,
    /// Only while another thread was waiting.
    pub held_ns: u64,
    /// How much of this thread's waits each other thread held the lock for.
    pub holders: BTreeMap<ThreadId, u64>,
}

impl GilTimes {
    pub fn longest_wait_ns(&self) -> u64 {
        self.longest_wait.to.since(self.longest_wait.from)
    }

    /// The thread that held the lock for most of this one's waits, and for how long.
    pub fn top_holder(&self) -> Option<(ThreadId, u64)> {
        self.holders.iter().map(|(&thread, &time)| (thread, time)).min_by_key(|&(_, time)| Reverse(time))
    }
}

pub fn is_gil_track(catalog: &Catalog, track: &Track) -> bool {
    track.kind == Kind::RANGE && catalog.is_from(track, ApiKind::InterpreterLock)
}

pub fn range_kind(catalog: &Catalog, label: LabelId) -> Option<RangeKind> {
    RangeKind::from_name(catalog.find_text(&catalog[label].args, ArgKey::RangeKind.name())?)
}

/// The waits and holds that are under way in one process.
#[derive(Default)]
struct UnderWay {
    waits: Vec<(ThreadId, Window)>,
    holds: Vec<(ThreadId, Window)>,
}

/// The times of each selected thread that waited, or that made another wait. A holder need not be selected.
pub fn gil_times(trace: &Trace, selection: &Selection) -> BTreeMap<ThreadId, GilTimes> {
    let (catalog, window) = (trace.catalog(), selection.window);
    let mut threads = BTreeMap::<ThreadId, GilTimes>::new();
    let is_wanted =
        |track: &Track| is_gil_track(catalog, track) && selection.has_process(catalog, track.process);
    if !catalog.tracks().any(|(_, track)| is_wanted(track)) {
        return threads;
    }
    let mut events = Merge::new(trace, Order::Start, window, |kind| kind == Kind::RANGE, is_wanted);
    let mut processes = FxHashMap::<ProcessId, UnderWay>::default();
    while let Some((segment, event)) = events.next_event() {
        let Track { process, thread, .. } = catalog[segment.track];
        let span = Window { from: event.start.max(window.from), to: event.end.min(window.to) };
        let length = span.to.since(span.from);
        let UnderWay { waits, holds } = processes.entry(process).or_default();
        // A thread does one of these at a time, so its new range replaces its last.
        for ranges in [&mut *waits, &mut *holds] {
            ranges.retain(|&(other, range)| other != thread && range.to > span.from);
        }
        match range_kind(catalog, event.label) {
            Some(RangeKind::LockWait) if selection.has_span(catalog, thread, &event) => {
                let times = threads.entry(thread).or_default();
                times.waited_ns = times.waited_ns.saturating_add(length);
                times.waits += 1;
                if length > times.longest_wait_ns() {
                    times.longest_wait = span;
                }
                for &(holder, hold) in holds.iter() {
                    add_overlap(times, holder, hold, span);
                }
                waits.push((thread, span));
            }
            Some(RangeKind::LockHold) => {
                let times = threads.entry(thread).or_default();
                let is_selected = selection.has_span(catalog, thread, &event);
                times.held_ns = times.held_ns.saturating_add(if is_selected { length } else { 0 });
                for &(waiter, wait) in waits.iter() {
                    add_overlap(threads.entry(waiter).or_default(), thread, span, wait);
                }
                holds.push((thread, span));
            }
            _ => {}
        }
    }
    threads.retain(|&thread, _| selection.has_thread(catalog, thread));
    threads
}

fn add_overlap(waiter: &mut GilTimes, holder: ThreadId, hold: Window, wait: Window) {
    if let overlap @ 1.. = hold.overlap(wait.from, wait.to) {
        let time = waiter.holders.entry(holder).or_default();
        *time = time.saturating_add(overlap);
    }
}
