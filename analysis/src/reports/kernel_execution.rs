//! `kern_exec_sum`: each kernel's time from its launch to its end, and the three parts of that time.

use super::report::{Data, KnownApi, Report};
use crate::distribution::Distribution;
use crate::scan::{Accumulator, Context, Detail};
use crate::table::{Cell, Row, SPREAD_COLUMNS, Table, spread};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Class, DeviceId, Event, Kind, LabelId, Launch, Segment, TextId, ThreadId};

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let title = "Kernels from launch to end: Total, API call, Queue, Kernel";
    vec![Report::new("kern_exec_sum", title, table).accumulating::<LaunchTimes>().with_copies_by_api()]
}

/// A kernel, as launched by one function on one thread.
#[derive(PartialEq, Eq, Hash)]
struct LaunchedKernel {
    source: TextId,
    thread: ThreadId,
    device: DeviceId,
    call: LabelId,
    kernel: LabelId,
}

/// For each: the whole time, the call, the wait in the queue when there was one, and the kernel.
#[derive(Default)]
struct LaunchTimes(FxHashMap<LaunchedKernel, [Distribution; 4]>);

impl Accumulator for LaunchTimes {
    fn wants(&self, kind: Kind) -> Detail {
        if kind == Kind::GPU { Detail::Events } else { Detail::Nothing }
    }

    fn add(&mut self, context: &Context, segment: &Segment, events: &[Event]) {
        let &Context { catalog, track, budget, .. } = context;
        for work in events.iter().filter(|work| !work.open && catalog[work.label].class == Class::KERNEL) {
            let Some(Launch { thread, label, start, end, .. }) = segment.launch(work) else { continue };
            let key = LaunchedKernel {
                source: track.source,
                thread,
                device: track.device,
                call: label,
                kernel: work.label,
            };
            let [whole, call, queue, kernel] = self.0.entry(key).or_default();
            whole.add(&[end.max(work.end).since(start)], budget);
            call.add(&[end.since(start)], budget);
            kernel.add(&[work.duration()], budget);
            if work.start > end {
                queue.add(&[work.start.since(end)], budget);
            }
        }
    }
}

fn table(data: Data) -> Table {
    let mut launches = BTreeMap::<_, Vec<_>>::new();
    for (input, catalog, LaunchTimes(all)) in data.scan.results() {
        for (key, phases) in all.iter().filter(|(key, _)| data.wants_gpu_work_of(&catalog[key.source])) {
            let (thread, names) =
                (&catalog[key.thread], [key.call, key.kernel].map(|label| &catalog[catalog[label].name]));
            let ids = [catalog[thread.process].pid, thread.tid, catalog[key.device].number];
            launches.entry((input, ids, names)).or_default().push(phases);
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
