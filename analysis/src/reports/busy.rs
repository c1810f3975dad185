//! How much of the time each device was busy, and with what.

use super::Data;
use super::durations::is_memory;
use super::gpu::WorkInOrder;
use crate::{Selection, parallel};
use std::collections::BTreeMap;
use trace_format::{Catalog, Class, Label, Nanos, Trace, Track};

/// Each moment counts once: as compute if there was any, else as a copy, else as communication.
#[derive(Clone, Copy, Default)]
pub struct Shares {
    pub compute: u64,
    pub copies: u64,
    pub communication: u64,
}

pub struct Busy<'a> {
    pub number: u32,
    pub name: &'a str,
    pub uuid: &'a str,
    pub shares: Shares,
}

/// The length of a union of spans that come in order of their start.
#[derive(Clone, Copy, Default)]
struct Union {
    length: u64,
    reach: Nanos,
}

/// Kernels of these libraries spend their time waiting for other GPUs.
pub fn communicates(catalog: &Catalog, label: &Label) -> bool {
    let name = &catalog[label.name];
    let libraries = ["nccl", "rccl", "nvshmem", "mscclpp"];
    label.class == Class::KERNEL
        && libraries.iter().any(|library| name.strip_prefix("void ").unwrap_or(name).starts_with(library))
}

/// For each group of queues that `key` makes.
pub fn shares<K: Ord>(trace: &Trace, selection: &Selection, key: impl Fn(&Track) -> K) -> Vec<(K, Shares)> {
    let (catalog, mut work) = (trace.catalog(), WorkInOrder::new(trace, selection, None));
    // Compute; that or a copy; anything.
    let mut unions = BTreeMap::<_, [Union; 3]>::new();
    while let Some((track, event)) = work.next_with(|segment, event| (segment.track, event)) {
        let label = &catalog[event.label];
        // These enclose the time that the GPU spent waiting for their commands too.
        if matches!(label.class, Class::FRAME | Class::GROUP) {
            continue;
        }
        let level = if is_memory(label.class) { 1 } else { 2 * usize::from(communicates(catalog, label)) };
        for union in &mut unions.entry(key(&catalog[track])).or_default()[level..] {
            union.length += selection.window.overlap(event.start.max(union.reach), event.end);
            union.reach = union.reach.max(event.end);
        }
    }
    let split = |[compute, useful, any]: [u64; 3]| Shares {
        compute,
        copies: useful.saturating_sub(compute),
        communication: any.saturating_sub(useful),
    };
    unions.into_iter().map(|(key, unions)| (key, split(unions.map(|union| union.length)))).collect()
}

pub fn devices(data: Data<'_>) -> Vec<Busy<'_>> {
    let each = parallel::map(data.inputs, |input| shares(&input.trace, data.selection, |track| track.device));
    let all = data.inputs.iter().zip(each).flat_map(|(input, devices)| {
        let catalog = input.trace.catalog();
        devices.into_iter().map(move |(id, shares)| Busy {
            number: catalog[id].number,
            name: &catalog[catalog[id].name],
            uuid: &catalog[catalog[id].uuid],
            shares,
        })
    });
    all.collect()
}
