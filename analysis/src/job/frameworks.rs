//! The collectives of NCCL and Gloo.
//!
//! One of NCCL's is its kernel. What it is comes from the kernel's own arguments, as `torch.profiler` writes them, or else from
//! the NVTX range of NCCL's that launched it, or else from PyTorch's range, or else from the kernel's name. One of Gloo's is
//! PyTorch's range for its background work.

use super::part::{Communicator, Part};
use crate::element_sizes::element_size;
use crate::gpu::work::communicates;
use crate::recorded;
use rustc_hash::FxHashMap;
use trace_format::*;
use trace_vocabulary::{ArgKey, FactKey};

/// Each name, and how it is spelt without case and underscores. The first that is part of a name counts.
const OPERATIONS: [(&str, &str); 12] = [
    ("all_reduce", "allreduce"),
    ("all_gather", "allgather"),
    ("reduce_scatter", "reducescatter"),
    ("all_to_all", "alltoall"),
    ("broadcast", "broadcast"),
    ("broadcast", "bcast"),
    ("barrier", "barrier"),
    ("reduce", "reduce"),
    ("gather", "gather"),
    ("scatter", "scatter"),
    ("send_recv", "send"),
    ("send_recv", "recv"),
];

fn operation_in(name: &str) -> Option<&'static str> {
    let plain = name.split('(').next()?.to_ascii_lowercase().replace('_', "");
    OPERATIONS.into_iter().find(|(_, spelling)| plain.contains(spelling)).map(|(operation, _)| operation)
}

/// What a range on a thread says of the kernel that it leads to.
#[derive(Clone, Copy)]
struct Request<'a> {
    operation: &'static str,
    communicator: Communicator<'a>,
    bytes: Option<u64>,
    root: Option<u64>,
    /// A kernel that is launched later is not its own. NCCL launches a group's kernels as the group ends.
    until: Nanos,
}

fn is_nccl_range(catalog: &Catalog, label: &Label) -> bool {
    &catalog[label.domain] == "NCCL"
}

fn number(catalog: &Catalog, args: &[Arg], key: &str) -> Option<u64> {
    match catalog.value(args, key)? {
        Value::Unsigned(number) => Some(number),
        Value::Signed(number) => number.try_into().ok(),
        _ => None,
    }
}

fn of_kernel<'a>(catalog: &'a Catalog, args: &[Arg]) -> Option<Request<'a>> {
    let size = catalog.find_text(args, "dtype").and_then(element_size);
    Some(Request {
        operation: operation_in(catalog.find_text(args, "Collective name")?)?,
        communicator: catalog
            .find_text(args, "Process Group Name")
            .map_or(Communicator::Unknown, Communicator::Name),
        bytes: number(catalog, args, "In msg nelems")
            .zip(size)
            .and_then(|(count, size)| count.checked_mul(size)),
        root: None,
        until: Nanos::MAX,
    })
}

pub fn read(trace: &Trace) -> Vec<Part<'_>> {
    let catalog = trace.catalog();
    if !recorded::has_track(catalog, Kind::GPU)
        && !catalog.tracks().any(|(_, track)| recorded::is_operators(catalog, track))
    {
        return Vec::new();
    }
    let is_of_interest = |label: &Label| {
        let name = &catalog[label.name];
        communicates(catalog, label)
            || is_nccl_range(catalog, label)
            || name.starts_with("nccl:")
            || name.starts_with("gloo:")
    };
    let operations: FxHashMap<_, _> = catalog
        .labels()
        .filter(|(_, label)| is_of_interest(label))
        .map(|(id, label)| (id, operation_in(&catalog[label.name])))
        .collect();
    if operations.is_empty() {
        return Vec::new();
    }
    let is_wanted = |track: &Track| track.kind == Kind::GPU || recorded::names_work(catalog, track);
    let mut events = Merge::new(
        trace,
        Order::Launch,
        Window::ALL,
        |kind| matches!(kind, Kind::GPU | Kind::RANGE),
        is_wanted,
    );
    let (mut requests, mut parts) = (FxHashMap::<ThreadId, Request>::default(), Vec::new());
    while let Some((segment, event)) = events.next_event() {
        let Some(&named) = operations.get(&event.label) else { continue };
        let (track, label, launch) = (&catalog[segment.track], &catalog[event.label], segment.launch(&event));
        let args = &[&label.args[..], segment.args(&event)].concat();
        let (thread, asked) =
            launch.map_or((track.thread, event.start), |launch| (launch.thread, launch.start));
        let bytes = number(catalog, args, ArgKey::Bytes.name());
        let plain = named.map(|operation| Request {
            operation,
            communicator: Communicator::Unknown,
            bytes,
            root: None,
            until: event.end,
        });
        let (source, request) = if track.kind == Kind::GPU {
            if label.class != Class::KERNEL {
                continue;
            }
            let earlier = requests.remove(&thread).filter(|request| asked <= request.until);
            ("nccl", of_kernel(catalog, args).or(earlier).or(plain))
        } else if catalog[label.name].starts_with("gloo:") {
            ("gloo", plain)
        } else {
            let Some(mut request) = plain else { continue };
            if is_nccl_range(catalog, label) {
                // Those of one group have one kernel, and their bytes are added up.
                let group = requests.get(&thread).filter(|earlier| earlier.until == Nanos::MAX);
                let size = number(catalog, args, "Message size [bytes]");
                request = Request {
                    communicator: number(catalog, args, "NCCL communicator ID")
                        .map_or(Communicator::Unknown, Communicator::Number),
                    bytes: size
                        .map(|size| size.saturating_add(group.and_then(|group| group.bytes).unwrap_or(0))),
                    root: number(catalog, args, "Root"),
                    until: Nanos::MAX,
                    ..request
                };
            }
            requests.insert(thread, request);
            continue;
        };
        let Some(Request { operation, communicator, bytes, root, .. }) = request else { continue };
        let (wait, ranks) =
            (Window { from: event.start, to: event.end }, number(catalog, args, "Group size"));
        parts.push(Part {
            id: 0,
            process: track.process,
            thread,
            asked,
            entered: event.start,
            wait,
            open: event.open,
            source,
            operation,
            communicator,
            ranks,
            root,
            bytes,
            is_numbered: false,
        });
    }
    give_ids(catalog, &mut parts);
    parts
}

/// Counts each series from the start of the trace.
fn give_ids(catalog: &Catalog, parts: &mut [Part]) {
    let is_whole = [FactKey::Imported, FactKey::Window].iter().all(|key| catalog.fact(key.name()).is_none());
    let mut counts = FxHashMap::<_, u64>::default();
    for part in parts {
        let count = counts.entry((part.process, part.series())).or_default();
        *count += 1;
        part.id = 1 + part.series().wrapping_add(*count) % (1 << 52);
        // Ranks of other groups may have the same series, where the communicator is not known.
        part.is_numbered = is_whole && part.communicator != Communicator::Unknown;
    }
}
