//! How much of the time each device was busy, and with what.

use super::Data;
use super::durations::is_memory;
use super::gpu::WorkInOrder;
use std::collections::BTreeMap;
use trace_format::{Class, Nanos};

/// Kernels of these libraries spend their time waiting for other GPUs.
const COMMUNICATION: [&str; 4] = ["nccl", "rccl", "nvshmem", "mscclpp"];

/// Each moment counts once: as compute if there was any, else as a copy, else as communication.
pub struct Busy<'a> {
    pub number: u32,
    pub name: &'a str,
    pub uuid: &'a str,
    pub compute: u64,
    pub copies: u64,
    pub communication: u64,
}

/// The length of a union of spans that come in order of their start.
#[derive(Clone, Copy, Default)]
struct Union {
    length: u64,
    reach: Nanos,
}

pub fn devices(data: Data<'_>) -> Vec<Busy<'_>> {
    let mut all = Vec::new();
    for input in 0..data.inputs.len() {
        let (catalog, mut work) = (data.inputs[input].trace.catalog(), WorkInOrder::new(data, input));
        // Compute; that or a copy; anything.
        let mut unions = BTreeMap::<_, [Union; 3]>::new();
        while let Some((track, event)) = work.next_with(|segment, event| (segment.track, event)) {
            let label = &catalog[event.label];
            // These enclose the time that the GPU spent waiting for their commands too.
            if matches!(label.class, Class::FRAME | Class::GROUP) {
                continue;
            }
            let name = &catalog[label.name];
            let communicates = COMMUNICATION
                .iter()
                .any(|library| name.strip_prefix("void ").unwrap_or(name).starts_with(library));
            let rank = if is_memory(label.class) {
                1
            } else {
                2 * usize::from(label.class == Class::KERNEL && communicates)
            };
            for union in &mut unions.entry(catalog[track].device).or_default()[rank..] {
                union.length += data.selection.window.overlap(event.start.max(union.reach), event.end);
                union.reach = union.reach.max(event.end);
            }
        }
        all.extend(unions.into_iter().map(|(device, [compute, useful, any])| Busy {
            number: catalog[device].number,
            name: &catalog[catalog[device].name],
            uuid: &catalog[catalog[device].uuid],
            compute: compute.length,
            copies: useful.length.saturating_sub(compute.length),
            communication: any.length.saturating_sub(useful.length),
        }));
    }
    all
}
