//! OpenMP's parallel regions, and how unevenly their threads share the work.

use super::report::{Data, Headline, KnownApi, Report};
use crate::activity::ThreadIndex;
use crate::job::rank_of;
use crate::table::{Cell, Table};
use crate::teams::region_totals;
use crate::{parallel, recorded};
use trace_vocabulary::Role;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    vec![Report::new("openmp_sum", "OpenMP regions", table).headline(Headline::Regions)]
}

fn table(data: Data) -> Table {
    let of_inputs = parallel::map(data.inputs, |input| {
        let catalog = input.trace.catalog();
        if !catalog.tracks().any(|(_, track)| recorded::has_calls_for(catalog, track, Role::Fork)) {
            return Vec::new();
        }
        let regions = region_totals(&ThreadIndex::new(&input.trace), data.selection);
        input.trace.release_pages();
        regions.into_iter().map(|entry| (catalog, entry)).collect()
    });
    let mut all: Vec<_> = of_inputs.into_iter().flatten().collect();
    all.sort_by_key(|(_, (_, totals))| std::cmp::Reverse(totals.time));
    let whole: f64 = all.iter().map(|(_, (_, totals))| totals.time as f64).sum();
    let rows = all.into_iter().map(move |(catalog, ((process, region), totals))| {
        let place = if region.line > 0 {
            [Cell::Path(region.file), Cell::Id(region.line.into())]
        } else {
            [Cell::Empty, Cell::Empty]
        };
        let mut row = vec![
            Cell::Percent(100.0 * totals.time as f64 / whole.max(1.0)),
            Cell::Nanos(totals.time),
            Cell::Count(totals.instances),
            Cell::Count(totals.threads),
            Cell::Nanos(totals.work),
            Cell::Nanos(totals.waiting),
            Cell::Percent(100.0 * totals.excess as f64 / totals.most.max(1) as f64),
            totals.busiest().map_or(Cell::Empty, |(thread, _)| Cell::Id(catalog[thread].tid.into())),
            rank_of(catalog, process).map_or(Cell::Empty, Cell::Id),
            Cell::Id(catalog[process].pid.into()),
            Cell::Function(region.function.into()),
        ];
        row.extend(place);
        row
    });
    Table::new(
        &[
            &[
                "Time (%)",
                "Total Time (ns)",
                "Instances",
                "Threads",
                "Work (ns)",
                "Barrier Wait (ns)",
                "Imbalance (%)",
            ],
            &["Busiest TID", "Rank", "PID", "Region", "File", "Line"],
        ],
        rows,
    )
}
