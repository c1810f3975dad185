//! The reports on what threads and CPUs were doing.

use super::Data;
use crate::scan::ThreadTimes;
use crate::table::{Cell, Row, Table, percent};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Catalog, Shed, ThreadId};

fn who(catalog: &Catalog, thread: ThreadId) -> Row<'_> {
    let thread = &catalog[thread];
    vec![
        Cell::Id(catalog[thread.process].pid.into()),
        Cell::Id(thread.tid.into()),
        Cell::Text(catalog[thread.name].into()),
    ]
}

pub fn threads(data: Data) -> Table {
    let mut threads = BTreeMap::<_, ThreadTimes>::new();
    for totals in data.totals {
        totals
            .threads
            .iter()
            .for_each(|(&thread, times)| threads.entry((totals.input, thread)).or_default().add(times));
    }
    let mut rows: Vec<_> = threads
        .into_iter()
        .filter(|(_, times)| times.running > 0 || times.blocked > 0 || times.switches > 0)
        .collect();
    rows.sort_by_key(|(_, times)| Reverse(times.running));
    let rows = rows.into_iter().map(move |((input, thread), times)| {
        let spent = [times.running, times.blocked, times.preempted].map(Cell::Nanos);
        who(data.inputs[input].trace.catalog(), thread)
            .into_iter()
            .chain(spent)
            .chain([Cell::Count(times.switches)])
            .collect()
    });
    Table::new(&[&["PID", "TID", "Name", "Running (ns)", "Blocked (ns)", "Preempted (ns)", "Switches"]], rows)
}

/// Each CPU, with the thread that ran there longest.
pub fn cpus(data: Data) -> Table {
    let mut cpus = BTreeMap::<_, BTreeMap<ThreadId, u64>>::new();
    for totals in data.totals {
        for (&(thread, label), &time) in &totals.turns {
            if let Some(cpu) = totals.catalog.find_arg(&totals.catalog[label].args, "cpu") {
                let sum = cpus.entry((totals.input, cpu)).or_default().entry(thread).or_default();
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
        Some(row.into_iter().chain(who(trace.catalog(), thread)).collect())
    });
    Table::new(
        &[&["CPU", "Busy (%)", "Busy (ns)", "Threads", "Top (%)", "Top PID", "Top TID", "Top Name"]],
        rows,
    )
}

/// Who ended each thread's waits.
pub fn wakeups(data: Data) -> Table {
    let mut pairs = BTreeMap::<_, (u64, u64)>::new();
    for totals in data.totals {
        for (&key, &(time, count)) in &totals.wakeups {
            let sum = pairs.entry((totals.input, key)).or_default();
            *sum = (sum.0.saturating_add(time), sum.1 + count);
        }
    }
    let mut rows: Vec<_> = pairs.into_iter().collect();
    rows.sort_by_key(|&(_, sum)| Reverse(sum));
    let rows = rows.into_iter().map(move |((input, (thread, waker, otherwise)), (time, count))| {
        let catalog = data.inputs[input].trace.catalog();
        let waker = match waker {
            ThreadId::NONE => vec![Cell::Empty, Cell::Empty, Cell::Text(catalog[otherwise].into())],
            waker => who(catalog, waker),
        };
        [vec![Cell::Nanos(time), Cell::Count(count)], who(catalog, thread), waker].concat()
    });
    Table::new(
        &[&["Blocked (ns)", "Wake-ups", "PID", "TID", "Name", "Waker PID", "Waker TID", "Waker"]],
        rows,
    )
}
