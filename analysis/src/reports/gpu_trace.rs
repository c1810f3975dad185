//! `gpu_trace`: a row for each piece of GPU work, in order of its start.

use super::report::{Data, KnownApi, Report};
use crate::args::integer_item;
use crate::gpu::work::WorkInOrder;
use crate::table::{Cell, Row, Table};
use trace_format::{Catalog, Event, Segment};
use trace_vocabulary::ArgKey;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    vec![Report::new("gpu_trace", "Each piece of GPU work", table).with_copies_by_api()]
}

fn table(data: Data) -> Table {
    let rows = (0..data.inputs.len()).flat_map(move |input| {
        let mut work = WorkInOrder::new(&data.inputs[input].trace, data.selection, data.gpu_api);
        std::iter::from_fn(move || {
            work.next_with(|segment, event| row_of(data.inputs[input].trace.catalog(), segment, &event))
        })
    });
    let shape = ["GrdX", "GrdY", "GrdZ", "BlkX", "BlkY", "BlkZ", "Reg/Trd", "StcSMem (MB)", "DymSMem (MB)"];
    let memory = ["Bytes (MB)", "Throughput (MB/s)", "SrcMemKd", "DstMemKd"];
    Table::new(
        &[&["Start (ns)", "Duration (ns)", "CorrId"], &shape, &memory, &["Device", "Ctx", "Strm", "Name"]],
        rows,
    )
}

fn row_of<'a>(catalog: &'a Catalog, segment: &Segment, event: &Event) -> Row<'a> {
    let (track, args) = (&catalog[segment.track], segment.args(event));
    let item = |key, item| integer_item(catalog, args, key, item);
    let number = |value: Option<u64>| value.map_or(Cell::Empty, Cell::Id);
    let size = |key| item(key, 0).map_or(Cell::Empty, |bytes| Cell::Megabytes(bytes as f64));
    let text =
        |key: ArgKey| catalog.find_text(args, key.name()).map_or(Cell::Empty, |text| Cell::Text(text.into()));
    let block = |axis| item(ArgKey::Block, axis).or(item(ArgKey::LocalSize, axis));
    // Some APIs count work items, and the columns count blocks.
    let grid = |axis| {
        item(ArgKey::Grid, axis)
            .or_else(|| Some(item(ArgKey::GlobalSize, axis)?.div_ceil(block(axis).unwrap_or(1).max(1))))
    };
    let rate = item(ArgKey::Bytes, 0)
        .filter(|_| event.duration() > 0)
        .map(|bytes| Cell::Rate(bytes as f64 * 1e3 / event.duration() as f64));
    let device = &catalog[track.device];

    let mut row =
        vec![Cell::Moment(event.start.0), Cell::Nanos(event.duration()), number(segment.correlation(event))];
    row.extend(
        [1, 2, 3]
            .map(grid)
            .into_iter()
            .chain([1, 2, 3].map(block))
            .chain([item(ArgKey::Registers, 0)])
            .map(number),
    );
    row.extend([
        size(ArgKey::StaticShared),
        size(ArgKey::DynamicShared),
        size(ArgKey::Bytes),
        rate.unwrap_or(Cell::Empty),
    ]);
    row.extend([
        text(ArgKey::SourceMemory),
        text(ArgKey::DestinationMemory),
        Cell::Text(format!("{} ({})", &catalog[device.name], device.number).into()),
    ]);
    row.extend([
        number(item(ArgKey::Context, 0)),
        Cell::Id(track.number),
        Cell::Function(catalog[catalog[event.label].name].into()),
    ]);
    row
}
