//! `process_sum`: how long each process lived and ran, what its command was, and who started it.

use super::report::{Data, KnownApi, Report};
use crate::accumulators::threads::ThreadStates;
use crate::recorded;
use crate::table::{Cell, Table};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let report = Report::new("process_sum", "Processes, by how long they lived", table);
    vec![Report { is_default: false, ..report.accumulating::<ThreadStates>() }]
}

fn table(data: Data) -> Table {
    let (mut running, window) = (FxHashMap::<_, u64>::default(), data.selection.window);
    for (input, _, ThreadStates(states)) in data.scan.results() {
        for (&thread, times) in states {
            let sum = running.entry((input, data.inputs[input].trace.catalog()[thread].process)).or_default();
            *sum = sum.saturating_add(times.running);
        }
    }
    let mut rows = Vec::new();
    for (number, input) in data.inputs.iter().enumerate() {
        let catalog = input.trace.catalog();
        for (id, process) in catalog.processes().filter(|&(id, _)| data.selection.has_process(catalog, id)) {
            let (start, end) = (process.start.max(input.trace.span().from), input.trace.end_of(id));
            if !window.touches(start, end) {
                continue;
            }
            let (life, parent) = (window.overlap(start, end), &catalog[process.parent]);
            let row = vec![
                Cell::Id(process.pid.into()),
                Cell::Text(catalog[process.name].into()),
                Cell::Moment(start.0),
                Cell::Nanos(life),
                running.get(&(number, id)).map_or(Cell::Empty, |&time| Cell::Nanos(time)),
                if parent.pid == 0 { Cell::Empty } else { Cell::Id(parent.pid.into()) },
                Cell::Text(catalog[parent.name].into()),
                Cell::Text(recorded::command_of(catalog, id).into()),
            ];
            rows.push((life, row));
        }
    }
    rows.sort_by_key(|&(life, _)| Reverse(life));
    let columns: [&[_]; _] = [
        &["PID", "Name", "Start (ns)", "Duration (ns)", "Running (ns)"],
        &["Parent PID", "Parent", "Command"],
    ];
    Table::new(&columns, rows.into_iter().map(|(_, row)| row))
}
