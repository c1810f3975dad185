//! The reports on samples and on scheduling.

use super::Data;
use crate::scan::ThreadTimes;
use crate::table::{Cell, Table, percent};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Catalog, LocationId, StackId};

/// Each function of a stack, leaf first, with the file name of its module. One with no name is `module+0xoffset`.
pub fn functions_of(catalog: &Catalog, stack: StackId) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    catalog.unwind(stack).flat_map(|location| functions_at(catalog, location))
}

fn functions_at(catalog: &Catalog, location: LocationId) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    let location = &catalog[location];
    let module = catalog[catalog[location.module].path].rsplit('/').next().unwrap_or_default();
    let unnamed = location.symbols.is_empty().then(|| format!("{module}+{:#x}", location.offset).into());
    let named = location.symbols.iter().map(|symbol| catalog[symbol.function].into());
    named.chain(unnamed).map(move |function| (function, module))
}

pub fn functions(data: Data) -> Table {
    #[derive(Default)]
    struct Counts {
        own: u64,
        total: u64,
        /// The last stack that added to `total`, so that recursion counts once.
        last_stack: usize,
    }
    let (mut functions, mut whole) = (FxHashMap::<_, Counts>::default(), 0.0);
    let stacks =
        data.totals.iter().flat_map(|totals| totals.samples.iter().map(|entry| (totals.catalog, entry)));
    for (number, (catalog, (&stack, &samples))) in (1..).zip(stacks) {
        whole += samples as f64;
        let unknown = (stack == StackId::NONE).then_some(("[unknown]".into(), ""));
        for (depth, function) in functions_of(catalog, stack).chain(unknown).enumerate() {
            let counts = functions.entry(function).or_default();
            counts.own += if depth == 0 { samples } else { 0 };
            counts.total +=
                if std::mem::replace(&mut counts.last_stack, number) != number { samples } else { 0 };
        }
    }
    let mut rows: Vec<_> = functions
        .into_iter()
        .map(|(function, counts)| (Reverse((counts.own, counts.total)), function))
        .collect();
    rows.sort_unstable();
    let rows = rows.into_iter().map(move |(Reverse((own, total)), (function, module))| {
        let (function, module) = (Cell::Function(function), Cell::Text(module.into()));
        vec![
            percent(own, whole),
            Cell::Count(own),
            percent(total, whole),
            Cell::Count(total),
            function,
            module,
        ]
    });
    Table::new(&[&["Self (%)", "Self Samples", "Total (%)", "Total Samples", "Function", "Module"]], rows)
}

pub fn threads(data: Data) -> Table {
    let mut threads = BTreeMap::<_, ThreadTimes>::new();
    for totals in data.totals {
        for (&thread, times) in &totals.threads {
            let sum = threads.entry((totals.input, thread)).or_default();
            sum.running = sum.running.saturating_add(times.running);
            sum.blocked = sum.blocked.saturating_add(times.blocked);
            sum.preempted = sum.preempted.saturating_add(times.preempted);
            sum.switches += times.switches;
        }
    }
    let mut rows: Vec<_> =
        threads.into_iter().filter(|(_, times)| times.running > 0 || times.switches > 0).collect();
    rows.sort_by_key(|(_, times)| Reverse(times.running));
    let rows = rows.into_iter().map(move |((input, thread), times)| {
        let catalog = data.inputs[input].trace.catalog();
        let thread = &catalog[thread];
        let who = [
            Cell::Id(catalog[thread.process].pid.into()),
            Cell::Id(thread.tid.into()),
            Cell::Text(catalog[thread.name].into()),
        ];
        let spent = [times.running, times.blocked, times.preempted].map(Cell::Nanos);
        who.into_iter().chain(spent).chain([Cell::Count(times.switches)]).collect()
    });
    Table::new(&[&["PID", "TID", "Name", "Running (ns)", "Blocked (ns)", "Preempted (ns)", "Switches"]], rows)
}
