//! The reports on GPU work that go beyond its durations. They treat every API alike.

use super::Data;
use crate::Selection;
use crate::distribution::Distribution;
use crate::table::{Cell, Row, SPREAD_COLUMNS, Table, spread};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Arg, Catalog, Event, Kind, Merge, Order, Segment, TextId, Trace, Track};

pub fn memory_sizes(data: Data) -> Table {
    let mut operations = BTreeMap::<_, Vec<_>>::new();
    for totals in data.totals {
        for ((_, label), sizes) in totals.sizes.iter().filter(|((source, _), _)| data.wants(source)) {
            operations.entry(&totals.catalog[totals.catalog[*label].name]).or_default().push(sizes);
        }
    }
    let mut rows: Vec<_> = operations
        .into_iter()
        .map(|(name, parts)| (name, Distribution::joined(parts).statistics()))
        .collect();
    rows.sort_by_key(|(_, sizes)| Reverse(sizes.total));
    let rows = rows.into_iter().map(|(name, sizes)| {
        let figures = [sizes.mean, sizes.median, sizes.min as f64, sizes.max as f64, sizes.deviation]
            .map(Cell::Megabytes);
        [Cell::Megabytes(sizes.total as f64), Cell::Count(sizes.count)]
            .into_iter()
            .chain(figures)
            .chain([Cell::Text(name.into())])
            .collect()
    });
    Table::new(
        &[&[
            "Total (MB)",
            "Count",
            "Avg (MB)",
            "Med (MB)",
            "Min (MB)",
            "Max (MB)",
            "StdDev (MB)",
            "Operation",
        ]],
        rows,
    )
}

pub fn kernel_execution(data: Data) -> Table {
    let mut launches = BTreeMap::<_, Vec<_>>::new();
    for totals in data.totals {
        let catalog = totals.catalog;
        for (key, phases) in totals.launches.iter().filter(|(key, _)| data.wants(key.source)) {
            let (thread, names) =
                (&catalog[key.thread], [key.call, key.kernel].map(|label| &catalog[catalog[label].name]));
            let ids = [catalog[thread.process].pid, thread.tid, catalog[key.device].number];
            launches.entry((totals.input, ids, names)).or_default().push(phases);
        }
    }
    let joined = |parts: &[&[Distribution; 4]]| {
        [0, 1, 2, 3].map(|phase| Distribution::joined(parts.iter().map(|phases| &phases[phase])).statistics())
    };
    let mut rows: Vec<_> = launches.into_iter().map(|(key, parts)| (key, joined(&parts))).collect();
    rows.sort_by_key(|(_, [whole, ..])| Reverse(whole.total));
    let rows =
        rows.into_iter().map(|((_, ids, [call, kernel]), phases)| {
            let mut row: Row = ids.map(|id| Cell::Id(id.into())).into();
            row.extend([Cell::Count(phases[0].count), Cell::Count(phases[2].count)]);
            row.extend(phases.iter().flat_map(|phase| {
                spread(phase).map(|cell| if phase.count > 0 { cell } else { Cell::Empty })
            }));
            row.extend([Cell::Text(call.into()), Cell::Function(kernel.into())]);
            row
        });
    let spreads: Vec<_> = ["T", "A", "Q", "K"]
        .iter()
        .flat_map(|phase| SPREAD_COLUMNS.map(|column| format!("{phase}{column}")))
        .collect();
    let spreads: Vec<_> = spreads.iter().map(String::as_str).collect();
    Table::new(&[&["PID", "TID", "DevId", "Count", "QCount"], &spreads, &["API Name", "Kernel Name"]], rows)
}

/// One input's GPU work, in order of its start.
pub struct WorkInOrder<'a>(Merge<'a>, &'a Catalog, &'a Selection);

impl<'a> WorkInOrder<'a> {
    pub fn new(trace: &'a Trace, selection: &'a Selection, source: Option<&'a str>) -> Self {
        let wanted = move |track: &Track| {
            source.is_none_or(|source| source == &trace.catalog()[track.source])
                && selection.has_track(trace.catalog(), track)
        };
        Self(
            Merge::new(trace, Order::Start, selection.window, |kind| kind == Kind::GPU, wanted),
            trace.catalog(),
            selection,
        )
    }

    pub fn next_with<T>(&mut self, read: impl FnOnce(&Segment, Event) -> T) -> Option<T> {
        loop {
            let (segment, event) = self.0.next_event()?;
            if self.2.has_event(self.1, segment, &event) {
                return Some(read(segment, event));
            }
        }
    }
}

pub fn listing(data: Data) -> Table {
    let rows = (0..data.inputs.len()).flat_map(move |input| {
        let mut work = WorkInOrder::new(&data.inputs[input].trace, data.selection, data.source);
        std::iter::from_fn(move || {
            work.next_with(|segment, event| listed(data.inputs[input].trace.catalog(), segment, &event))
        })
    });
    let shape = ["GrdX", "GrdY", "GrdZ", "BlkX", "BlkY", "BlkZ", "Reg/Trd", "StcSMem (MB)", "DymSMem (MB)"];
    let memory = ["Bytes (MB)", "Throughput (MB/s)", "SrcMemKd", "DstMemKd"];
    Table::new(
        &[&["Start (ns)", "Duration (ns)", "CorrId"], &shape, &memory, &["Device", "Ctx", "Strm", "Name"]],
        rows,
    )
}

fn listed<'a>(catalog: &'a Catalog, segment: &Segment, event: &Event) -> Row<'a> {
    let (track, args) = (&catalog[segment.track], segment.args(event));
    let item = |key: &str, item: u8| {
        args.iter().find(|arg: &&Arg| arg.item == item && &catalog[arg.key] == key).map(|arg| arg.bits)
    };
    let number = |value: Option<u64>| value.map_or(Cell::Empty, Cell::Id);
    let size = |key| item(key, 0).map_or(Cell::Empty, |bytes| Cell::Megabytes(bytes as f64));
    let text = |key| item(key, 0).map_or(Cell::Empty, |id| Cell::Text(catalog[TextId(id as u32)].into()));
    let block = |axis| item("block", axis).or(item("local_size", axis));
    // OpenCL counts work items where CUDA counts blocks.
    let grid = |axis| {
        item("grid", axis)
            .or_else(|| Some(item("global_size", axis)?.div_ceil(block(axis).unwrap_or(1).max(1))))
    };
    let rate = item("bytes", 0)
        .filter(|_| event.duration() > 0)
        .map(|bytes| Cell::Rate(bytes as f64 * 1e3 / event.duration() as f64));
    let device = &catalog[track.device];

    let mut row =
        vec![Cell::Moment(event.start.0), Cell::Nanos(event.duration()), number(segment.correlation(event))];
    row.extend(
        [1, 2, 3].map(grid).into_iter().chain([1, 2, 3].map(block)).chain([item("registers", 0)]).map(number),
    );
    row.extend([
        size("static_shared_bytes"),
        size("dynamic_shared_bytes"),
        size("bytes"),
        rate.unwrap_or(Cell::Empty),
    ]);
    row.extend([
        text("source_memory"),
        text("destination_memory"),
        Cell::Text(format!("{} ({})", &catalog[device.name], device.number).into()),
    ]);
    row.extend([
        number(item("context", 0)),
        Cell::Id(track.number),
        Cell::Function(catalog[catalog[event.label].name].into()),
    ]);
    row
}
