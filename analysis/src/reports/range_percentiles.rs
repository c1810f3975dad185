//! `range_sum`: the percentiles of the program's own ranges, whichever API marked them.

use super::report::{Data, KnownApi, Report};
use crate::accumulators::spans::{LabelTimes, RangeTimes};
use crate::distribution::Distribution;
use crate::names::name_for_people;
use crate::table::{Cell, Table, percent};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Class, Kind};
use trace_vocabulary::ApiKind;

const PERCENTILES: [u64; 3] = [90, 95, 99];

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let report = Report::new("range_sum", "Ranges, with percentiles", table);
    let report = report.when_empty(
        "there are no ranges; mark the program's phases with NVTX or ITT, or record with --pytorch",
    );
    vec![Report { is_default: false, ..report.accumulating::<RangeTimes>().sheddable(Kind::RANGE) }]
}

fn table(data: Data) -> Table {
    let mut names = BTreeMap::<_, Vec<&LabelTimes>>::new();
    for (catalog, source, times) in RangeTimes::all(data.scan) {
        let label = &catalog[times.label];
        if label.class != Class::WAIT
            && catalog.api(source).is_none_or(|api| api.kind != ApiKind::InterpreterLock)
        {
            names.entry((name_for_people(catalog, label), &catalog[source])).or_default().push(times);
        }
    }
    let total = |parts: &[&LabelTimes]| {
        parts.iter().fold(0_u64, |sum, part| sum.saturating_add(part.durations.total()))
    };
    let mut rows: Vec<_> = names.into_iter().collect();
    rows.sort_by_cached_key(|(_, parts)| Reverse(total(parts)));
    let whole = rows.iter().map(|(_, parts)| total(parts) as f64).sum();
    let rows = rows.into_iter().map(move |((name, source), parts)| {
        let durations = Distribution::joined(parts.iter().map(|part| &part.durations));
        let times = durations.statistics();
        let mut figures =
            vec![Cell::FineNanos(times.mean), Cell::Nanos(times.min), Cell::FineNanos(times.median)];
        figures.extend(PERCENTILES.map(|percent| Cell::FineNanos(durations.percentile(percent))));
        figures.push(Cell::Nanos(times.max));
        if times.count == 0 {
            figures.fill(Cell::Empty);
        }
        let open: u64 = parts.iter().map(|part| part.open).sum();
        let longest_open = parts.iter().filter(|part| part.open > 0).map(|part| part.longest_open).max();
        let open = if open == 0 && data.is_for_people { Cell::Empty } else { Cell::Count(open) };
        let first = vec![percent(times.total, whole), Cell::Nanos(times.total), Cell::Count(times.count)];
        let last = vec![
            open,
            longest_open.map_or(Cell::Empty, Cell::AtLeast),
            Cell::Text(source.into()),
            Cell::Text(name),
        ];
        [first, figures, last].concat()
    });
    let figures = ["Avg (ns)", "Min (ns)", "P50 (ns)", "P90 (ns)", "P95 (ns)", "P99 (ns)", "Max (ns)"];
    Table::new(
        &[
            &["Time (%)", "Total Time (ns)", "Instances"],
            &figures,
            &["Open", "Open Max (ns)", "Source", "Range"],
        ],
        rows,
    )
}
