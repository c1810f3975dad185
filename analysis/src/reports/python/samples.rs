//! Samples by Python function and line. Time in native code is charged to the innermost Python frame.

use crate::python_frames::{PythonFrame, has_python_frames, python_frames};
use crate::reports::cpu::{Samples, flat, samples};
use crate::reports::report::Data;
use crate::table::{Cell, Row, Table};
use crate::text;
use crate::weighted::Weighted;

/// The samples that have a Python frame.
pub fn python_samples(data: Data<'_>) -> impl Iterator<Item = Samples<'_>> {
    // This spares a trace of native code a walk over all its stacks.
    let has_any = data.inputs.iter().any(|input| has_python_frames(input.trace.catalog()));
    let all = has_any.then(|| samples(data)).into_iter().flatten();
    all.filter(|&(catalog, _, stack, _)| python_frames(catalog, stack).next().is_some())
}

fn total<'a>(samples: impl Iterator<Item = Samples<'a>>) -> Weighted {
    let mut sum = Weighted::default();
    for (.., more) in samples {
        sum += more;
    }
    sum
}

fn note_on_other_samples(data: Data) -> Option<String> {
    let (python, all) = (total(python_samples(data)), total(samples(data)));
    (python.count > 0 && python.count < all.count).then(|| {
        format!(
            "percentages are of the samples that have Python frames: {} of {}, or {:.1}% of the CPU time",
            text::count(python.count),
            text::count(all.count),
            100.0 * python.weight_ns as f64 / all.weight_ns as f64
        )
    })
}

pub fn by_function(data: Data) -> Table {
    let table = flat(
        python_samples(data),
        &["Function", "Module"],
        |catalog, _, stack| python_frames(catalog, stack).map(|frame| (frame.function, frame.file_name())),
        |(function, file)| vec![Cell::Text(function.into()), Cell::Text(file.into())],
    );
    Table { note: note_on_other_samples(data), ..table }
}

pub const LINE_COLUMNS: [&str; 3] = ["File", "Line", "Function"];

/// The cells under [`LINE_COLUMNS`].
pub fn line_cells(PythonFrame { file, line, function, .. }: PythonFrame) -> Row {
    let line = if line == 0 { Cell::Empty } else { Cell::Id(line.into()) };
    vec![Cell::Path(file), line, Cell::Text(function.into())]
}

pub fn by_line(data: Data) -> Table {
    let table = flat(
        python_samples(data),
        &LINE_COLUMNS,
        |catalog, _, stack| python_frames(catalog, stack),
        line_cells,
    );
    Table { note: note_on_other_samples(data), ..table }
}
