//! `gpu_occupancy_sum`: how much of a multiprocessor each kernel can use, and how much of the GPU its grid fills.

use super::report::{Data, KnownApi, Report};
use crate::gpu::occupancy::{Block, Multiprocessors};
use crate::scan::{Accumulator, Context, Detail};
use crate::table::{Cell, Table, percent};
use crate::text;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Class, DeviceId, Event, Kind, LabelId, Segment};

const COLUMNS: [&str; 10] = [
    "Time (%)",
    "Total Time (ns)",
    "Instances",
    "Occupancy (%)",
    "Limited By",
    "Grid Fill (%)",
    "Block Size",
    "Reg/Trd",
    "SMem (MB)",
    "Name",
];

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let report = Report::new("gpu_occupancy_sum", "GPU kernels, with their occupancy in theory", table);
    vec![report.accumulating::<Launches>().when_empty("it needs CUDA kernels")]
}

#[derive(Clone, Copy, Default)]
struct Totals {
    count: u64,
    time: u64,
    /// Each launch's time, times the share of the GPU that its grid fills.
    filled_time: f64,
}

#[derive(Default)]
struct Launches(FxHashMap<(DeviceId, LabelId, Block), Totals>);

impl Accumulator for Launches {
    fn wants(&self, kind: Kind) -> Detail {
        if kind == Kind::GPU { Detail::Events } else { Detail::Nothing }
    }

    fn add(&mut self, context: &Context, segment: &Segment, events: &[Event]) {
        let (catalog, device) = (context.catalog, context.track.device);
        let gpu = Multiprocessors::of(catalog, device);
        for kernel in events.iter().filter(|work| !work.open && catalog[work.label].class == Class::KERNEL) {
            let Some((block, grid)) = Block::of(catalog, segment.args(kernel)) else { continue };
            let totals = self.0.entry((device, kernel.label, block)).or_default();
            totals.count += 1;
            totals.time = totals.time.saturating_add(kernel.duration());
            totals.filled_time +=
                gpu.map_or(0.0, |gpu| gpu.filled_by(block, grid)) * kernel.duration() as f64;
        }
    }
}

fn table(data: Data) -> Table {
    // GPUs on which a kernel has the same occupancy share its row.
    let mut rows = BTreeMap::<_, Totals>::new();
    for (_, catalog, Launches(launches)) in data.scan.results() {
        for (&(device, label, block), more) in launches {
            let occupancy = Multiprocessors::of(catalog, device).map(|gpu| gpu.occupancy(block));
            let occupancy = occupancy.map(|found| (found.percent.to_bits(), found.limits.join(", ")));
            let totals = rows.entry((&catalog[catalog[label].name], block, occupancy)).or_default();
            totals.count += more.count;
            totals.time = totals.time.saturating_add(more.time);
            totals.filled_time += more.filled_time;
        }
    }
    let whole = rows.values().map(|totals| totals.time as f64).sum();
    let unknown =
        rows.iter().filter(|((.., occupancy), _)| occupancy.is_none()).map(|(_, totals)| totals.count).sum();
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|(_, totals)| Reverse(totals.time));
    let rows = rows.into_iter().map(move |((name, block, occupancy), totals)| {
        let mut row = vec![percent(totals.time, whole), Cell::Nanos(totals.time), Cell::Count(totals.count)];
        row.extend(occupancy.map_or([Cell::Empty, Cell::Empty, Cell::Empty], |(bits, limits)| {
            let fill = 100.0 * totals.filled_time / totals.time.max(1) as f64;
            [Cell::Percent(f64::from_bits(bits)), Cell::Text(limits.into()), Cell::Percent(fill)]
        }));
        row.extend([Cell::Count(block.threads), Cell::Count(block.registers)]);
        row.extend([Cell::Megabytes(block.shared_bytes as f64), Cell::Function(name.into())]);
        row
    });
    let note = (unknown > 0).then(|| {
        format!(
            "{} launches have no occupancy, because the trace does not describe their GPU; \
             an import needs the table TARGET_INFO_GPU, or the key deviceProperties",
            text::count(unknown)
        )
    });
    Table { note, ..Table::new(&[&COLUMNS], rows) }
}
