//! A row for each rank, the straggler first.

use super::report::{Data, KnownApi, Report};
use crate::ranks::Ranks;
use crate::table::{Cell, Table};
use crate::text;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    vec![Report::new(
        "rank_sum",
        "Ranks, by the time that they worked, not counting waits for each other",
        table,
    )]
}

fn table(data: Data) -> Table {
    let ranks = Ranks::of(data.inputs, data.selection);
    let median = ranks.median_working();
    let note = ranks.straggler().map(|rank| {
        let (number, excess) =
            (rank.number.unwrap_or_default(), text::duration((rank.working() - median) as f64));
        format!(
            "rank {number} is the straggler: it worked {excess} longer than the median rank, \
             not counting waits for other ranks"
        )
    });
    let rows = ranks.0.iter().zip(ranks.worst_ranges()).enumerate().map(|(place, (rank, range))| {
        let mut row = vec![rank.number.map_or(Cell::Empty, Cell::Id), Cell::Text(rank.host.into())];
        row.extend(
            [rank.length, rank.running, rank.gpu.compute + rank.gpu.copies, rank.waiting(), rank.working()]
                .map(Cell::Nanos),
        );
        row.extend([
            Cell::Percent(100.0 * (rank.working() as f64 - median as f64) / median.max(1) as f64),
            Cell::Flag(place == 0 && note.is_some()),
            range.map_or(Cell::Empty, |(name, _)| Cell::Text(name)),
            Cell::Path(rank.file),
        ]);
        row
    });
    let times = ["Duration (ns)", "Running (ns)", "GPU Busy (ns)", "Waiting (ns)", "Own (ns)"];
    let table = Table::new(
        &[&["Rank", "Host"], &times, &["Over Median (%)", "Straggler", "Slowest Range", "File"]],
        rows.collect::<Vec<_>>(),
    );
    Table { note, ..table }
}
