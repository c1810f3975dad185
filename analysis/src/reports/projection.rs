//! For each API of annotations: its ranges, by the GPU work that they launched.

use super::report::{Data, KnownApi, Report};
use crate::distribution::{Budget, Distribution};
use crate::gpu::projection::project_ranges;
use crate::table::{Cell, SPREAD_COLUMNS, Table, spread};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{ApiDescription, Kind};
use trace_vocabulary::ApiKind;

pub fn reports(apis: &[KnownApi]) -> Vec<Report> {
    let report = |api: &ApiDescription| {
        let title = format!("{} {}, by the GPU work that they launched", api.title, api.ranges_word);
        let report = Report::new(format!("{}_gpu_proj_sum", api.name), title, table);
        report.of_api(api).sheddable(Kind::RANGE).with_copies_by_api()
    };
    apis.iter()
        .map(|api| &api.description)
        .filter(|api| api.kind == ApiKind::Annotations)
        .map(report)
        .collect()
}

#[derive(Default)]
struct Projected {
    lengths: Distribution,
    range_time: u64,
    operations: u64,
}

fn table(data: Data) -> Table {
    let (mut ranges, budget) = (BTreeMap::<_, Projected>::new(), Budget::default());
    for input in data.inputs {
        let catalog = input.trace.catalog();
        project_ranges(&input.trace, data.selection, data.api, data.gpu_api, |open| {
            let label = &catalog[open.range.label];
            let projected = ranges.entry((data.row_name(catalog, label), label.class.name())).or_default();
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
