//! NVTX ranges projected onto the GPU: each spans the work that its thread launched inside it.
//!
//! Ranges and launches are swept together in order of their start, so only the ranges that are open are held.

use super::Data;
use super::durations::full_name;
use crate::Selection;
use crate::distribution::{Budget, Distribution};
use crate::table::{Cell, SPREAD_COLUMNS, Table, spread};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Event, Kind, Merge, Nanos, Order, ThreadId, Trace, TrackId, Window};

pub struct Open {
    pub range: Event,
    /// Each queue that it launched work on, with the first start and the last end there.
    pub queues: Vec<(TrackId, Nanos, Nanos)>,
    operations: u64,
}

impl Open {
    fn add(&mut self, queue: TrackId, work: &Event) {
        match self.queues.iter_mut().find(|(known, ..)| *known == queue) {
            Some((_, first, last)) => (*first, *last) = (work.start.min(*first), work.end.max(*last)),
            None => self.queues.push((queue, work.start, work.end)),
        }
        self.operations += 1;
    }

    fn length(&self) -> u64 {
        let (firsts, lasts) =
            (self.queues.iter().map(|queue| queue.1), self.queues.iter().map(|queue| queue.2));
        lasts.max().unwrap_or_default().since(firsts.min().unwrap_or_default())
    }
}

#[derive(Default)]
struct Projected {
    lengths: Distribution,
    range_time: u64,
    operations: u64,
}

/// Visits each range that is selected and launched any work, of one `source` or of all.
pub fn sweep(trace: &Trace, selection: &Selection, source: Option<&str>, mut visit: impl FnMut(&Open)) {
    let (catalog, window) = (trace.catalog(), selection.window);
    let is_projected = |track: &trace_format::Track| {
        track.kind == Kind::RANGE && &catalog[track.source] == "nvtx" && selection.has_track(catalog, track)
    };
    if !catalog.tracks().any(|(_, track)| track.kind == Kind::GPU)
        || !catalog.tracks().any(|(_, track)| is_projected(track))
    {
        return;
    }
    // A range in the window may have launched work that is not.
    let kinds = |kind| matches!(kind, Kind::RANGE | Kind::GPU);
    let mut events = Merge::new(trace, Order::Launch, Window::ALL, kinds, |track| {
        (track.kind == Kind::GPU && source.is_none_or(|source| source == &catalog[track.source]))
            || is_projected(track)
    });
    let mut threads = FxHashMap::<ThreadId, Vec<Open>>::default();
    let mut retire = |open: &mut Vec<Open>, now: Nanos| {
        open.extract_if(.., |open| open.range.end < now)
            .filter(|open| open.operations > 0)
            .for_each(|open| visit(&open));
    };
    while let Some((segment, event)) = events.next_event() {
        let track = &catalog[segment.track];
        if let Some((launch, open)) =
            segment.launch(&event).and_then(|launch| Some((launch, threads.get_mut(&launch.thread)?)))
        {
            retire(open, launch.start);
            for open in open.iter_mut().filter(|open| launch.end <= open.range.end) {
                open.add(segment.track, &event);
            }
        } else if track.kind == Kind::RANGE && !event.open && window.touches(event.start, event.end) {
            let open = threads.entry(track.thread).or_default();
            if open.len() == open.capacity() {
                retire(open, event.start);
                open.reserve(open.len().max(16));
            }
            open.push(Open { range: event, queues: Vec::new(), operations: 0 });
        }
    }
    threads.values_mut().for_each(|open| retire(open, Nanos(u64::MAX)));
}

pub fn table(data: Data) -> Table {
    let (mut ranges, budget) = (BTreeMap::<_, Projected>::new(), Budget::default());
    for input in data.inputs {
        let catalog = input.trace.catalog();
        sweep(&input.trace, data.selection, data.source, |open| {
            let label = &catalog[open.range.label];
            let projected = ranges.entry((full_name(catalog, label), label.class.name())).or_default();
            projected.lengths.add(&[open.length()], &budget);
            projected.range_time = projected.range_time.saturating_add(open.range.duration());
            projected.operations += open.operations;
        });
    }
    let mut rows: Vec<_> = ranges.into_iter().collect();
    rows.sort_by_key(|(_, projected)| Reverse(projected.lengths.total()));
    let rows = rows.into_iter().map(|((name, style), Projected { lengths, range_time, operations })| {
        let lengths = lengths.statistics();
        let mut row = vec![
            Cell::Text(name),
            Cell::Text(style.into()),
            Cell::Nanos(lengths.total),
            Cell::Nanos(range_time),
            Cell::Count(lengths.count),
        ];
        row.extend(spread(&lengths));
        row.extend([Cell::Count(operations), Cell::Rate(operations as f64 / lengths.count as f64)]);
        row
    });
    let spreads = SPREAD_COLUMNS.map(|column| format!("Proj {column}"));
    let first = ["Range", "Style", "Total Proj Time (ns)", "Total Range Time (ns)", "Range Instances"];
    Table::new(&[&first, &spreads.each_ref().map(String::as_str), &["Total GPU Ops", "Avg GPU Ops"]], rows)
}
