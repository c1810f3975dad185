//! Collectives: the time that ranks waited for the last of them, and the time in which data moved.

use super::report::{Data, Headline, KnownApi, Report};
use crate::table::{Cell, Table};
use std::cmp::Reverse;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    vec![
        Report::new("collective_sum", "Collectives, added up over their ranks", table)
            .headline(Headline::Collectives),
    ]
}

fn table(data: Data) -> Table {
    let waits = data.waits();
    let mut all: Vec<_> = waits.collectives.iter().collect();
    all.sort_by_key(|(_, totals)| Reverse(totals.time));
    let whole: f64 = all.iter().map(|(_, totals)| totals.time as f64).sum();
    let note = if waits.is_partial {
        Some("there were too many to match them all, so only the earlier ones are divided into waiting and moving".into())
    } else if let Some(note) = waits.missing_ranks() {
        Some(note)
    } else {
        all.iter().any(|(_, totals)| totals.matched < totals.calls).then(|| {
            "some could not be matched with another rank's, and count as neither waiting nor moving".into()
        })
    };
    let rows = all.into_iter().map(move |(&(source, operation, communicator), totals)| {
        let if_matched = |cell| if totals.matched > 0 { cell } else { Cell::Empty };
        let last = totals.last.iter().filter(|(_, count)| **count > 0).max_by_key(|(_, count)| **count);
        let (bytes, flowing) = totals.flow;
        vec![
            Cell::Percent(100.0 * totals.time as f64 / whole.max(1.0)),
            Cell::Nanos(totals.time),
            Cell::Count(totals.instances),
            Cell::Count(totals.ranks.unwrap_or(totals.ranks_seen)),
            if_matched(Cell::Nanos(totals.waiting)),
            if_matched(Cell::Nanos(totals.moving)),
            totals.bytes.map_or(Cell::Empty, |bytes| Cell::Count(bytes / totals.calls.max(1))),
            if flowing > 0 { Cell::Rate(1e3 * bytes as f64 / flowing as f64) } else { Cell::Empty },
            last.map_or(Cell::Empty, |(&rank, _)| Cell::Id(rank)),
            last.map_or(Cell::Empty, |(_, &count)| {
                Cell::Percent(100.0 * count as f64 / totals.last.values().sum::<u64>() as f64)
            }),
            Cell::Text(source.into()),
            communicator.text().map_or(Cell::Empty, |text| Cell::Text(text.into())),
            Cell::Text(operation.into()),
        ]
    });
    let columns: [&[&str]; 3] = [
        &["Time (%)", "Total Time (ns)", "Instances", "Ranks", "Waiting (ns)", "Moving (ns)"],
        &["Avg Bytes", "MB/s", "Last Rank", "Last (%)"],
        &["Source", "Communicator", "Operation"],
    ];
    Table { note, ..Table::new(&columns, rows) }
}
