//! What a piece of GPU work is, and a reader for it.

use crate::selection::Selection;
use trace_format::{Catalog, Class, Event, Kind, Label, Merge, Order, Segment, Trace, Track};

/// How to see the kernels inside a graph.
pub const GRAPH_ADVICE: &str = "record with `--cuda-graph-trace node` to see them";

/// Whether work of this class copies, fills or maps memory.
pub fn is_memory(class: Class) -> bool {
    matches!(class, Class::COPY | Class::FILL | Class::MAP)
}

/// Whether the GPU was surely busy throughout work of this class. A frame or a debug group also covers the time that
/// the GPU waited for its commands, and a class from a later version might too.
pub fn is_command(class: Class) -> bool {
    class.is_known() && !matches!(class, Class::FRAME | Class::GROUP)
}

/// Whether it is a kernel of a communication library. Those spend most of their time waiting for other GPUs.
pub fn communicates(catalog: &Catalog, label: &Label) -> bool {
    let name = &catalog[label.name];
    let libraries = ["nccl", "rccl", "nvshmem", "mscclpp"];
    label.class == Class::KERNEL
        && libraries.iter().any(|library| name.strip_prefix("void ").unwrap_or(name).starts_with(library))
}

/// One trace's selected GPU work, in order of its start.
pub struct WorkInOrder<'a> {
    events: Merge<'a>,
    catalog: &'a Catalog,
    selection: &'a Selection,
}

impl<'a> WorkInOrder<'a> {
    /// The work of the API with this name, or of every API.
    pub fn new(trace: &'a Trace, selection: &'a Selection, api: Option<&'a str>) -> Self {
        let catalog = trace.catalog();
        let wanted = move |track: &Track| {
            api.is_none_or(|api| api == &catalog[track.source]) && selection.has_track(catalog, track)
        };
        let events = Merge::new(trace, Order::Start, selection.window, |kind| kind == Kind::GPU, wanted);
        Self { events, catalog, selection }
    }

    /// What `read` makes of the next piece of work.
    pub fn next_with<T>(&mut self, read: impl FnOnce(&Segment, Event) -> T) -> Option<T> {
        loop {
            let (segment, event) = self.events.next_event()?;
            if self.selection.has_event(self.catalog, segment, &event) {
                return Some(read(segment, event));
            }
        }
    }
}
