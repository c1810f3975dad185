//! The reports on samples.

use super::Data;
use crate::stacks::{functions_at, functions_of, module_at};
use crate::table::{Cell, Row, Table, percent};
use crate::tree::Tree;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::hash::Hash;
use trace_format::{Catalog, StackId, TextId, ThreadId};

const COUNT_COLUMNS: [&str; 4] = ["Self (%)", "Self Samples", "Total (%)", "Total Samples"];
/// A tree leaves out branches with less than one in this many of the samples.
const SMALLEST_BRANCH: u64 = 1000;

#[derive(Clone, Copy)]
pub enum Samples {
    Functions,
    Modules,
    Lines,
    Threads,
    TopDown,
    BottomUp,
}

fn samples(data: Data<'_>) -> impl Iterator<Item = (&Catalog, ThreadId, StackId, u64)> {
    data.totals.iter().flat_map(|totals| {
        totals.samples.iter().map(|(&(thread, stack), &count)| (totals.catalog, thread, stack, count))
    })
}

/// A row for each key. `keys` gives those of a stack, leaf first.
fn flat<'a, K: Hash + Ord + 'a, I: Iterator<Item = K>>(
    data: Data<'a>,
    columns: &[&str],
    keys: impl Fn(&'a Catalog, ThreadId, StackId) -> I,
    cells: impl Fn(K) -> Row<'a> + 'a,
) -> Table<'a> {
    #[derive(Default)]
    struct Counts {
        own: u64,
        total: u64,
        /// The last stack that added to `total`, so that recursion counts once.
        last_stack: usize,
    }
    let (mut all, mut whole) = (FxHashMap::<K, Counts>::default(), 0.0);
    for (number, (catalog, thread, stack, samples)) in (1..).zip(samples(data)) {
        whole += samples as f64;
        for (depth, key) in keys(catalog, thread, stack).enumerate() {
            let counts = all.entry(key).or_default();
            counts.own += if depth == 0 { samples } else { 0 };
            counts.total +=
                if std::mem::replace(&mut counts.last_stack, number) != number { samples } else { 0 };
        }
    }
    let mut rows: Vec<_> =
        all.into_iter().map(|(key, counts)| (Reverse((counts.own, counts.total)), key)).collect();
    rows.sort_unstable();
    let rows = rows.into_iter().map(move |(Reverse((own, total)), key)| {
        [percent(own, whole), Cell::Count(own), percent(total, whole), Cell::Count(total)]
            .into_iter()
            .chain(cells(key))
            .collect()
    });
    Table::new(&[&COUNT_COLUMNS, columns], rows)
}

fn tree(data: Data, from_leaves: bool) -> Table {
    let mut tree = Tree::new();
    for (catalog, _, stack, samples) in samples(data) {
        let mut path: Vec<_> = functions_of(catalog, stack).collect();
        if !from_leaves {
            path.reverse();
        }
        tree.add(path, samples);
    }
    let whole = tree.total() as f64;
    let rows = tree.walk(tree.total().div_ceil(SMALLEST_BRANCH)).map(|(node, depth, _)| {
        let own = if from_leaves { node.total * u64::from(depth == 0) } else { node.own };
        let mut row =
            vec![percent(own, whole), Cell::Count(own), percent(node.total, whole), Cell::Count(node.total)];
        row.extend([
            Cell::Id(depth as u64),
            Cell::Branch(depth, node.function.0.clone()),
            Cell::Text(node.function.1.into()),
        ]);
        row
    });
    Table::new(&[&COUNT_COLUMNS, &["Depth", "Function", "Module"]], rows.collect::<Vec<_>>())
}

impl Samples {
    pub fn table(self, data: Data) -> Table {
        match self {
            Self::Functions => flat(
                data,
                &["Function", "Module"],
                |catalog, _, stack| functions_of(catalog, stack),
                |(function, module)| vec![Cell::Function(function), Cell::Text(module.into())],
            ),
            Self::Modules => flat(
                data,
                &["Module"],
                |catalog, _, stack| {
                    let modules =
                        catalog.unwind(stack).map(|location| module_at(catalog, location)).enumerate();
                    modules
                        .filter(|&(depth, module)| depth == 0 || !module.is_empty())
                        .map(|(_, module)| module)
                },
                |module| vec![Cell::Text(if module.is_empty() { "[unknown]" } else { module }.into())],
            ),
            Self::Lines => {
                let lines = |catalog, _, stack| {
                    let symbols = Catalog::unwind(catalog, stack).flat_map(move |at| {
                        catalog[at].symbols.iter().map(Some).chain([None]).zip(functions_at(catalog, at))
                    });
                    symbols.map(move |(symbol, (function, _))| {
                        (
                            &catalog[symbol.map_or(TextId::NONE, |at| at.file)],
                            symbol.map_or(0, |at| at.line),
                            function,
                        )
                    })
                };
                let table = flat(data, &["File", "Line", "Function"], lines, |(file, line, function)| {
                    vec![Cell::Path(file), Cell::Id(line.into()), Cell::Function(function)]
                });
                Table { rows: Box::new(table.rows.filter(|row| row[5] != Cell::Id(0))), ..table }
            }
            Self::Threads => flat(
                data,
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
            ),
            Self::TopDown => tree(data, false),
            Self::BottomUp => tree(data, true),
        }
    }
}
