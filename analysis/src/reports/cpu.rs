//! The reports on samples. Percentages and order go by the samples' weights, and the other columns are counts.
//!
//! They leave Python frames to the Python reports and the call trees.

use super::report::{Data, Headline, KnownApi, Report};
use crate::accumulators::samples::SampleCounts;
use crate::stacks::{functions_at, module_at, native_functions_of, native_locations};
use crate::table::{Cell, Row, Table, percent};
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::hash::Hash;
use trace_format::{Catalog, StackId, TextId, ThreadId};

pub const COUNT_COLUMNS: [&str; 4] = ["Self (%)", "Self Samples", "Total (%)", "Total Samples"];

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let reports = [
        Report::new("cpu_sum", "Functions, by CPU samples", by_function).headline(Headline::Code),
        Report::new("cpu_line_sum", "Source lines, by CPU samples", by_line),
        Report::new("cpu_module_sum", "Modules, by CPU samples", by_module),
        Report::new("cpu_thread_sum", "Threads, by CPU samples", by_thread),
    ];
    reports.map(Report::accumulating::<SampleCounts>).into()
}

/// The samples that one thread has of one stack.
pub type Samples<'a> = (&'a Catalog, ThreadId, StackId, Weighted);

pub fn samples(data: Data<'_>) -> impl Iterator<Item = Samples<'_>> {
    data.scan.results().flat_map(|(_, catalog, SampleCounts(counts))| {
        counts.iter().map(move |(&(thread, stack, weight), &count)| {
            (catalog, thread, stack, Weighted::new(count, weight))
        })
    })
}

/// The cells of [`COUNT_COLUMNS`].
pub fn count_cells<'a>(own: Weighted, total: Weighted, whole: Weighted) -> Row<'a> {
    let share = |part: Weighted| percent(part.weight_ns, whole.weight_ns as f64);
    vec![share(own), Cell::Count(own.count), share(total), Cell::Count(total.count)]
}

/// A row for each key. `keys` gives those of a stack, leaf first.
pub fn flat<'a, K: Hash + Ord + 'a, I: Iterator<Item = K>>(
    samples: impl Iterator<Item = Samples<'a>>,
    columns: &[&str],
    keys: impl Fn(&'a Catalog, ThreadId, StackId) -> I,
    cells: impl Fn(K) -> Row<'a> + 'a,
) -> Table<'a> {
    #[derive(Default)]
    struct Counts {
        own: Weighted,
        total: Weighted,
        /// The last stack that added to `total`, so that recursion counts once.
        last_stack: usize,
    }
    let (mut all, mut whole) = (FxHashMap::<K, Counts>::default(), Weighted::default());
    for (number, (catalog, thread, stack, samples)) in (1..).zip(samples) {
        whole += samples;
        for (depth, key) in keys(catalog, thread, stack).enumerate() {
            let counts = all.entry(key).or_default();
            if depth == 0 {
                counts.own += samples;
            }
            if counts.last_stack != number {
                counts.last_stack = number;
                counts.total += samples;
            }
        }
    }
    let mut rows: Vec<_> = all.into_iter().collect();
    let weights = |counts: &Counts| Reverse((counts.own.weight_ns, counts.total.weight_ns));
    rows.sort_unstable_by(|(a_key, a), (b_key, b)| (weights(a), a_key).cmp(&(weights(b), b_key)));
    let rows = rows.into_iter().map(move |(key, counts)| {
        let mut row = count_cells(counts.own, counts.total, whole);
        row.extend(cells(key));
        row
    });
    Table::new(&[&COUNT_COLUMNS, columns], rows)
}

fn by_function(data: Data) -> Table {
    flat(
        samples(data),
        &["Function", "Module"],
        |catalog, _, stack| native_functions_of(catalog, stack),
        |(function, module)| vec![Cell::Function(function), Cell::Text(module.into())],
    )
}

fn by_module(data: Data) -> Table {
    flat(
        samples(data),
        &["Module"],
        |catalog, _, stack| {
            let modules =
                native_locations(catalog, stack).map(|location| module_at(catalog, location)).enumerate();
            modules.filter(|&(depth, module)| depth == 0 || !module.is_empty()).map(|(_, module)| module)
        },
        |module| vec![Cell::Text(if module.is_empty() { "[unknown]" } else { module }.into())],
    )
}

fn by_line(data: Data) -> Table {
    let lines = |catalog, _, stack| {
        let symbols = native_locations(catalog, stack).flat_map(move |at| {
            catalog[at].symbols.iter().map(Some).chain([None]).zip(functions_at(catalog, at))
        });
        symbols.map(move |(symbol, (function, _))| {
            (&catalog[symbol.map_or(TextId::NONE, |at| at.file)], symbol.map_or(0, |at| at.line), function)
        })
    };
    let table = flat(samples(data), &["File", "Line", "Function"], lines, |(file, line, function)| {
        vec![Cell::Path(file), Cell::Id(line.into()), Cell::Function(function)]
    });
    Table { rows: Box::new(table.rows.filter(|row| row[5] != Cell::Id(0))), ..table }
}

fn by_thread(data: Data) -> Table {
    flat(
        samples(data),
        &["PID", "TID", "Process", "Name"],
        |catalog, thread, _| {
            let (thread, process) = (&catalog[thread], &catalog[catalog[thread].process]);
            [(process.pid, thread.tid, &catalog[process.name], &catalog[thread.name])].into_iter()
        },
        |(pid, tid, process, name)| {
            vec![
                Cell::Id(pid.into()),
                Cell::Id(tid.into()),
                Cell::Text(process.into()),
                Cell::Text(name.into()),
            ]
        },
    )
}
