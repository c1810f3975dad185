//! GPU time, by the Python line that launched the work.

use super::samples::{LINE_COLUMNS, line_cells};
use crate::gpu::launch_stacks::each_work_with_stack;
use crate::input::Input;
use crate::parallel;
use crate::python_frames::blamed_frame;
use crate::reports::report::Data;
use crate::selection::Selection;
use crate::table::{Cell, Table, percent};
use crate::text;
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{LabelId, StackId};

fn work_by_stack(input: &Input, selection: &Selection) -> FxHashMap<(StackId, LabelId), Weighted> {
    let mut sums = FxHashMap::<_, Weighted>::default();
    each_work_with_stack(&input.trace, selection, |work, stack| {
        *sums.entry((stack, work.label)).or_default() += Weighted::new(1, work.duration());
    });
    sums
}

pub fn table(data: Data) -> Table {
    let found = parallel::map(data.inputs, |input| work_by_stack(input, data.selection));
    let (mut lines, mut left_out) = (BTreeMap::<_, Weighted>::new(), Weighted::default());
    for (input, sums) in data.inputs.iter().zip(found) {
        let catalog = input.trace.catalog();
        for ((stack, label), work) in sums {
            match blamed_frame(catalog, stack) {
                Some(frame) => *lines.entry((frame, &catalog[catalog[label].name])).or_default() += work,
                None => left_out += work,
            }
        }
    }
    let note = (!lines.is_empty() && left_out.count > 0).then(|| {
        let time = text::duration(left_out.weight_ns as f64);
        format!("not counted: {time} of GPU work whose launch has no Python frames")
    });
    let mut rows: Vec<_> = lines.into_iter().collect();
    rows.sort_by_key(|(_, work)| Reverse(work.weight_ns));
    let whole = rows.iter().map(|(_, work)| work.weight_ns as f64).sum();
    let rows = rows.into_iter().map(move |((frame, name), Weighted { weight_ns, count })| {
        let mut row = vec![
            percent(weight_ns, whole),
            Cell::Nanos(weight_ns),
            Cell::Count(count),
            Cell::FineNanos(weight_ns as f64 / count as f64),
        ];
        row.extend(line_cells(frame));
        row.push(Cell::Function(name.into()));
        row
    });
    let first_columns = ["Time (%)", "Total Time (ns)", "Instances", "Avg (ns)"];
    Table { note, ..Table::new(&[&first_columns, &LINE_COLUMNS, &["Operation"]], rows) }
}
