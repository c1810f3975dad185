//! How much of the time each device was busy, and with what.

use super::work::{WorkInOrder, communicates, is_command, is_memory};
use crate::selection::Selection;
use std::collections::BTreeMap;
use trace_format::{Nanos, Trace, Track};

/// Each moment counts once: as compute if there was any, else as a copy, else as communication.
#[derive(Clone, Copy, Default)]
pub struct BusyTime {
    pub compute: u64,
    pub copies: u64,
    pub communication: u64,
    /// With the moments at which it overlapped the others.
    pub all_communication: u64,
}

/// The length of a union of spans that come in order of their start.
#[derive(Clone, Copy, Default)]
struct Union {
    length: u64,
    reach: Nanos,
}

/// The busy time of each group of queues. Queues for which `key` gives the same value form a group.
pub fn busy_times<K: Ord>(
    trace: &Trace,
    selection: &Selection,
    key: impl Fn(&Track) -> K,
) -> Vec<(K, BusyTime)> {
    let (catalog, mut work) = (trace.catalog(), WorkInOrder::new(trace, selection, None));
    // Four unions for each key: of compute, of compute and copies, of all work, and of communication.
    let mut unions = BTreeMap::<_, [Union; 4]>::new();
    while let Some((track, event)) = work.next_with(|segment, event| (segment.track, event)) {
        let label = &catalog[event.label];
        if !is_command(label.class) {
            continue;
        }
        let level = if is_memory(label.class) { 1 } else { 2 * usize::from(communicates(catalog, label)) };
        for union in
            &mut unions.entry(key(&catalog[track])).or_default()[level..if level == 2 { 4 } else { 3 }]
        {
            union.length += selection.window.overlap(event.start.max(union.reach), event.end);
            union.reach = union.reach.max(event.end);
        }
    }
    let split = |[compute, useful, any, all_communication]: [u64; 4]| BusyTime {
        all_communication,
        compute,
        copies: useful.saturating_sub(compute),
        communication: any.saturating_sub(useful),
    };
    unions.into_iter().map(|(key, unions)| (key, split(unions.map(|union| union.length)))).collect()
}
