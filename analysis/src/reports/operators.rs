//! PyTorch's operators and modules, by CPU time and by the GPU work that they launched.

use super::operator_times::{Grouping, Times, Totals, add_up};
use super::report::{Data, Headline, KnownApi, Report};
use crate::recorded;
use crate::table::{Cell, Table, percent};
use crate::text;
use std::cmp::Reverse;
use trace_format::Kind;
use trace_vocabulary::Api;

const TIME_COLUMNS: [&str; 3] = ["Time (%)", "Total Time (ns)", "Self Time (ns)"];
const GPU_COLUMNS: [&str; 3] = ["GPU Time (ns)", "Self GPU Time (ns)", "Backward GPU Time (ns)"];
const NO_SHAPES: &str =
    "no shapes were recorded; use --pytorch=shapes, or torch.profiler's record_shapes=True";

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let by_shapes =
        Report::new("torch_op_shape_sum", "PyTorch operators, by the shapes of their inputs", |data| {
            let totals = add_up(data.inputs, data.selection, Grouping::NameAndShapes);
            operators(data, &totals, Grouping::NameAndShapes)
        });
    let reports = [
        Report::new("torch_op_sum", "PyTorch operators", |data| {
            operators(data, by_name(data), Grouping::Name)
        })
        .headline(Headline::Operators)
        .when_empty("operators are recorded with --pytorch"),
        Report::new("torch_module_sum", "PyTorch modules", modules)
            .when_empty("modules are recorded with --pytorch, or by torch.profiler with with_stack=True"),
        Report { is_default: false, ..by_shapes.when_empty(NO_SHAPES) },
    ];
    reports.map(|report| report.of_api(&Api::Pytorch.description().into()).sheddable(Kind::RANGE)).into()
}

fn by_name(data: Data<'_>) -> &Totals {
    data.operator_times.get_or_init(|| add_up(data.inputs, data.selection, Grouping::Name))
}

fn time_cells(times: &Times, whole: f64) -> Vec<Cell<'static>> {
    vec![percent(times.total, whole), Cell::Nanos(times.total), Cell::Nanos(times.own)]
}

/// A table for people leaves out columns that are empty.
fn shows_gpu(data: Data) -> bool {
    !data.is_for_people
        || data.inputs.iter().any(|input| recorded::has_track(input.trace.catalog(), Kind::GPU))
}

fn gpu_cells(times: &Times, is_shown: bool) -> [Cell<'static>; 3] {
    [times.gpu, times.own_gpu, times.backward_gpu]
        .map(|time| if is_shown { Cell::Nanos(time) } else { Cell::Empty })
}

fn operators<'a>(data: Data<'a>, totals: &Totals, grouping: Grouping) -> Table<'a> {
    let mut found: Vec<_> = totals.operators.iter().collect();
    found.sort_by_key(|(_, times)| Reverse(times.total));
    let (whole, shows_gpu) = (found.iter().map(|(_, times)| times.own as f64).sum(), shows_gpu(data));
    let has_shapes = grouping == Grouping::NameAndShapes;
    let rows = found.iter().map(|((name, shapes), times)| {
        let mut row = time_cells(times, whole);
        row.extend([
            Cell::Count(times.instances),
            Cell::FineNanos(times.total as f64 / times.instances as f64),
        ]);
        row.extend(gpu_cells(times, shows_gpu));
        row.push(Cell::Text(name.clone().into()));
        row.extend(has_shapes.then(|| Cell::Text(shapes.clone().into())));
        row
    });
    let lacks_shapes =
        has_shapes && !found.is_empty() && found.iter().all(|((_, shapes), _)| shapes.is_empty());
    let notes = [
        (totals.still_open > 0)
            .then(|| format!("not counted: {} still open at the end", text::count(totals.still_open))),
        lacks_shapes.then(|| NO_SHAPES.into()),
    ];
    let names: &[_] = if has_shapes { &["Name", "Shapes"] } else { &["Name"] };
    Table {
        note: notes.into_iter().flatten().reduce(|first, second| format!("{first}; {second}")),
        ..Table::new(
            &[&TIME_COLUMNS, &["Instances", "Avg (ns)"], &GPU_COLUMNS, names],
            rows.collect::<Vec<_>>(),
        )
    }
}

fn modules(data: Data) -> Table {
    let Totals { modules, outside_modules: outside, .. } = by_name(data);
    let mut found: Vec<_> = modules.iter().collect();
    found.sort_by_key(|(_, times)| Reverse(times.total));
    let whole = modules.values().chain([outside]).map(|times| times.own as f64).sum();
    let note = (!found.is_empty() && outside.total > 0).then(|| {
        let [cpu, gpu] = [outside.total, outside.gpu].map(|time| text::duration(time as f64));
        let gpu = if outside.gpu > 0 { format!(", and launched {gpu} of GPU work") } else { String::new() };
        format!("operators in no module took {cpu}{gpu}")
    });
    let shows_gpu = shows_gpu(data);
    let rows = found.into_iter().map(move |(class, times)| {
        let mut row = time_cells(times, whole);
        row.extend([Cell::Nanos(times.backward), Cell::Count(times.instances)]);
        row.extend(gpu_cells(times, shows_gpu));
        row.push(Cell::Text(class.into()));
        row
    });
    Table {
        note,
        ..Table::new(&[&TIME_COLUMNS, &["Backward Time (ns)", "Instances"], &GPU_COLUMNS, &["Name"]], rows)
    }
}
