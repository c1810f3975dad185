//! `thread_sum`: how long each thread ran, was blocked and waited for a CPU.

use super::report::{Data, KnownApi, Report};
use crate::accumulators::threads::{ThreadStates, ThreadTimes};
use crate::table::{Cell, Table, thread_cells};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::Kind;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let report = Report::new("thread_sum", "Threads, by time on a CPU", table);
    vec![report.accumulating::<ThreadStates>().sheddable(Kind::SWITCH)]
}

fn table(data: Data) -> Table {
    let mut threads = BTreeMap::<_, ThreadTimes>::new();
    for (input, _, ThreadStates(states)) in data.scan.results() {
        for (&thread, times) in states {
            threads.entry((input, thread)).or_default().add(times);
        }
    }
    let mut rows: Vec<_> = threads
        .into_iter()
        .filter(|(_, times)| times.running > 0 || times.blocked > 0 || times.switches > 0)
        .collect();
    rows.sort_by_key(|(_, times)| Reverse(times.running));
    let rows = rows.into_iter().map(move |((input, thread), times)| {
        let spent = [times.running, times.blocked, times.preempted].map(Cell::Nanos);
        thread_cells(data.inputs[input].trace.catalog(), thread)
            .into_iter()
            .chain(spent)
            .chain([Cell::Count(times.switches)])
            .collect()
    });
    Table::new(&[&["PID", "TID", "Name", "Running (ns)", "Blocked (ns)", "Preempted (ns)", "Switches"]], rows)
}
