//! `core_sum`: how busy each CPU was, and which thread ran there longest.

use super::report::{Data, KnownApi, Report};
use crate::scan::{Accumulator, Context, Detail};
use crate::table::{Cell, Table, percent, thread_cells};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use trace_format::{Class, Event, Kind, LabelId, Segment, Shed, ThreadId};
use trace_vocabulary::ArgKey;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let report = Report::new("core_sum", "CPUs, with the thread that ran longest on each", table);
    vec![report.accumulating::<RunningTimes>().sheddable(Kind::SWITCH)]
}

/// By thread, and by the label that says which CPU it ran on.
#[derive(Default)]
struct RunningTimes(FxHashMap<(ThreadId, LabelId), u64>);

impl Accumulator for RunningTimes {
    fn wants(&self, kind: Kind) -> Detail {
        if kind == Kind::SWITCH { Detail::Events } else { Detail::Nothing }
    }

    fn add(&mut self, context: &Context, _: &Segment, events: &[Event]) {
        for turn in events.iter().filter(|state| context.catalog[state.label].class == Class::RUNNING) {
            let time = self.0.entry((context.track.thread, turn.label)).or_default();
            *time = time.saturating_add(context.window.overlap(turn.start, turn.end));
        }
    }
}

fn table(data: Data) -> Table {
    let mut cpus = BTreeMap::<_, BTreeMap<ThreadId, u64>>::new();
    for (input, catalog, RunningTimes(times)) in data.scan.results() {
        for (&(thread, label), &time) in times {
            if let Some(cpu) = catalog.find_arg(&catalog[label].args, ArgKey::Cpu.name()) {
                let sum = cpus.entry((input, cpu)).or_default().entry(thread).or_default();
                *sum = sum.saturating_add(time);
            }
        }
    }
    let rows = cpus.into_iter().filter_map(move |((input, cpu), threads)| {
        let (trace, busy) =
            (&data.inputs[input].trace, threads.values().copied().fold(0, u64::saturating_add));
        let (&thread, &time) = threads.iter().max_by_key(|&(_, time)| time)?;
        let end =
            Shed::Switches.time_in(trace.catalog()).map_or(trace.duration(), |at| at.min(trace.duration()));
        let whole = data.selection.window.overlap(trace.span().from, end) as f64;
        let row = [
            Cell::Id(cpu),
            percent(busy, whole),
            Cell::Nanos(busy),
            Cell::Count(threads.len() as u64),
            percent(time, whole),
        ];
        Some(row.into_iter().chain(thread_cells(trace.catalog(), thread)).collect())
    });
    Table::new(
        &[&["CPU", "Busy (%)", "Busy (ns)", "Threads", "Top (%)", "Top PID", "Top TID", "Top Name"]],
        rows,
    )
}
