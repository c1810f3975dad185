//! The report on Python's global interpreter lock, by thread.

use super::report::{Data, KnownApi, Report};
use crate::gil::gil_times;
use crate::parallel;
use crate::table::{Cell, Table, percent, thread_cells};
use std::cmp::Reverse;

const THREAD_COLUMNS: [&str; 3] = ["PID", "TID", "Name"];
const TIME_COLUMNS: [&str; 4] = ["Waited (ns)", "Waits", "Max Wait (ns)", "Held (ns)"];
const HOLDER_COLUMNS: [&str; 3] = ["Holder (%)", "Holder TID", "Holder"];

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let hint = "either no thread waited, or the GIL was not recorded, as with --pid";
    vec![Report::new("gil_sum", "Threads, by their waits for Python's GIL", table).when_empty(hint)]
}

fn table(data: Data) -> Table {
    let found = parallel::map(data.inputs, |input| gil_times(&input.trace, data.selection));
    let mut threads = Vec::new();
    for (input, times) in data.inputs.iter().zip(found) {
        threads.extend(times.into_iter().map(|(thread, times)| (input.trace.catalog(), thread, times)));
    }
    threads.sort_by_key(|(.., times)| Reverse((times.waited_ns, times.held_ns)));
    let rows = threads.into_iter().map(|(catalog, thread, times)| {
        let mut row = thread_cells(catalog, thread);
        row.extend([
            Cell::Nanos(times.waited_ns),
            Cell::Count(times.waits),
            Cell::Nanos(times.longest_wait_ns()),
            Cell::Nanos(times.held_ns),
        ]);
        row.extend(match times.top_holder() {
            Some((holder, time)) => [
                percent(time, times.waited_ns as f64),
                Cell::Id(catalog[holder].tid.into()),
                Cell::Text(catalog[catalog[holder].name].into()),
            ],
            None => [Cell::Empty, Cell::Empty, Cell::Empty],
        });
        row
    });
    Table::new(&[&THREAD_COLUMNS, &TIME_COLUMNS, &HOLDER_COLUMNS], rows)
}
