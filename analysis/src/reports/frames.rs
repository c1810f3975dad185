//! Frames: the time from each present to the next, on each surface.

use super::Data;
use crate::distribution::{Distribution, Statistics};
use crate::table::{Cell, SPREAD_COLUMNS, Table, spread};
use std::collections::BTreeMap;

/// A frame that takes longer is a hitch, unless the user has given a budget.
pub fn hitch_limit(times: &Statistics) -> u64 {
    (2.0 * times.median) as u64
}

pub fn table(data: Data) -> Table {
    let mut surfaces = BTreeMap::<_, Vec<_>>::new();
    for totals in data.totals {
        totals
            .frames
            .iter()
            .for_each(|(&track, frames)| surfaces.entry((totals.input, track)).or_default().push(frames));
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
