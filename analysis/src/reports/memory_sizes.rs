//! `gpu_mem_size_sum`: how many bytes GPU memory operations moved.

use super::report::{Data, KnownApi, Report};
use crate::distribution::Distribution;
use crate::scan::{Accumulator, Context, Detail};
use crate::table::{Cell, Table};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Class, Event, Kind, LabelId, Segment, TextId};
use trace_vocabulary::ArgKey;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let report = Report::new("gpu_mem_size_sum", "GPU memory operations, by size", table);
    vec![report.accumulating::<Sizes>().with_copies_by_api()]
}

/// In bytes, by source and label.
#[derive(Default)]
struct Sizes(FxHashMap<(TextId, LabelId), Distribution>);

impl Accumulator for Sizes {
    fn wants(&self, kind: Kind) -> Detail {
        if kind == Kind::GPU { Detail::Events } else { Detail::Nothing }
    }

    fn add(&mut self, context: &Context, segment: &Segment, events: &[Event]) {
        for work in events.iter().filter(|work| !work.open) {
            let class = context.catalog[work.label].class;
            if class != Class::KERNEL
                && class.is_known()
                && let Some(bytes) = context.catalog.find_arg(segment.args(work), ArgKey::Bytes.name())
            {
                self.0.entry((context.track.source, work.label)).or_default().add(&[bytes], context.budget);
            }
        }
    }
}

fn table(data: Data) -> Table {
    let mut operations = BTreeMap::<_, Vec<_>>::new();
    for (_, catalog, Sizes(all)) in data.scan.results() {
        for (&(source, label), sizes) in all {
            if data.wants_gpu_work_of(&catalog[source]) {
                operations.entry(&catalog[catalog[label].name]).or_default().push(sizes);
            }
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
