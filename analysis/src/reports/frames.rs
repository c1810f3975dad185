//! Frames: the time from each present to the next, on each surface.

use super::report::{Data, Headline, KnownApi, Report};
use crate::accumulators::frames::FrameTimes;
use crate::distribution::Distribution;
use crate::frames::hitch_limit;
use crate::table::{Cell, SPREAD_COLUMNS, Table, spread};
use std::collections::BTreeMap;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    vec![Report::new("frame_sum", "Frames", table).headline(Headline::Frames).accumulating::<FrameTimes>()]
}

fn table(data: Data) -> Table {
    let mut surfaces = BTreeMap::<_, Vec<_>>::new();
    for (input, _, FrameTimes(times)) in data.scan.results() {
        for (&track, frames) in times {
            surfaces.entry((input, track)).or_default().push(frames);
        }
    }
    let rows = surfaces.into_iter().map(move |((input, track), parts)| {
        let (catalog, frames) = (data.inputs[input].trace.catalog(), Distribution::joined(parts));
        let (track, times) = (&catalog[track], frames.statistics());
        let hitches = frames.count_above(data.frame_budget_ns.unwrap_or(hitch_limit(&times)));
        let mut row =
            vec![Cell::Id(catalog[track.process].pid.into()), Cell::Text(catalog[track.source].into())];
        row.extend([
            Cell::Text(format!("{:#x}", track.number).into()),
            Cell::Count(times.count),
            Cell::Rate(1e9 / times.mean.max(1.0)),
        ]);
        row.extend(spread(&times));
        row.extend([Cell::FineNanos(frames.percentile(99)), Cell::Count(hitches)]);
        row
    });
    Table::new(
        &[&["PID", "API", "Surface", "Frames", "FPS"], &SPREAD_COLUMNS, &["P99 (ns)", "Hitches"]],
        rows,
    )
}
