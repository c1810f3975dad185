//! A row for each rank, the straggler first.

use super::report::{Data, Headline, KnownApi, Report};
use crate::ranks::Ranks;
use crate::table::{Cell, Table};
use crate::text;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    vec![
        Report::new(
            "rank_sum",
            "Ranks, by the time that they worked, not counting waits for each other",
            table,
        )
        .headline(Headline::Ranks),
    ]
}

fn table(data: Data) -> Table {
    let ranks = Ranks::of(data.inputs, data.selection);
    let median = ranks.median_working();
    let note = ranks.straggler().map(|rank| {
        let (number, excess) =
            (rank.number.unwrap_or_default(), text::duration((ranks.working(rank) - median) as f64));
        let when = if ranks.by_steady_state { " in its steady state" } else { "" };
        format!(
            "rank {number} is the straggler: it worked {excess} longer than the median rank{when}, \
             not counting waits for other ranks"
        )
    });
    let rows = ranks.all.iter().zip(ranks.worst_ranges()).enumerate().map(|(place, (rank, range))| {
        let mut row = vec![rank.number.map_or(Cell::Empty, Cell::Id), Cell::Text(rank.host.into())];
        row.extend(
            [
                rank.whole.length,
                rank.running,
                rank.gpu.compute + rank.gpu.copies,
                rank.waiting(rank.whole),
                rank.working(rank.whole),
            ]
            .map(Cell::Nanos),
        );
        row.extend([
            Cell::Percent(100.0 * (ranks.working(rank) as f64 - median as f64) / median.max(1) as f64),
            Cell::Flag(place == 0 && note.is_some()),
            range.map_or(Cell::Empty, |(name, _)| Cell::Text(name)),
            Cell::Path(&data.inputs[rank.input].name),
        ]);
        let steady = [rank.steady.length, rank.working(rank.steady)];
        row.extend(steady.map(|time| if rank.steady.length > 0 { Cell::Nanos(time) } else { Cell::Empty }));
        let totals = rank.number.and_then(|number| data.waits().ranks.get(&number)).copied();
        row.push(
            totals.map_or(Cell::Empty, |totals| {
                Cell::Nanos(totals.for_last.saturating_add(totals.for_senders))
            }),
        );
        let (in_flight, overlapped) = totals.map_or((0, 0), |totals| (totals.in_flight, totals.overlapped));
        let in_flight = in_flight.saturating_add(rank.gpu.all_communication);
        let overlapped =
            overlapped.saturating_add(rank.gpu.all_communication.saturating_sub(rank.gpu.communication));
        row.extend(match in_flight {
            0 => [Cell::Empty, Cell::Empty],
            _ => [Cell::Nanos(in_flight), Cell::Percent(100.0 * overlapped as f64 / in_flight as f64)],
        });
        row
    });
    let times = ["Duration (ns)", "Running (ns)", "GPU Busy (ns)", "Waiting (ns)", "Own (ns)"];
    let table = Table::new(
        &[
            &["Rank", "Host"],
            &times,
            &["Over Median (%)", "Straggler", "Slowest Range", "File"],
            &["Steady (ns)", "Steady Own (ns)"],
            &["For Late Ranks (ns)", "Communication (ns)", "Overlap (%)"],
        ],
        rows.collect::<Vec<_>>(),
    );
    Table { note, ..table }
}
