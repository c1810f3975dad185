//! Writes a trace's events for other tools.

mod chrome;
mod columns;
mod flame;
mod jsonl;
mod lanes;
mod parquet;
mod perfetto;
mod pids;

pub use self::parquet::{parquet_files, write_parquet};
pub use chrome::write_chrome;
pub(crate) use flame::add_up_stacks;
pub use flame::{Weight, write_flame_graph, write_folded};
pub(crate) use jsonl::args_of;
pub use jsonl::write_jsonl;
pub use perfetto::write_perfetto;
pub(crate) use pids::Pids;

use crate::Selection;
use std::io;
use trace_format::{Event, Merge, Nanos, Order, Segment, Trace};

/// Visits the selected events in order, and now and then tells `progress` how far into the recording they are.
pub(crate) fn each_event(
    trace: &Trace,
    selection: &Selection,
    order: Order,
    progress: &dyn Fn(Nanos),
    mut visit: impl FnMut(&Segment, &Event) -> io::Result<()>,
) -> io::Result<()> {
    let catalog = trace.catalog();
    let (mut events, mut count) = (
        Merge::new(trace, order, selection.window, |_| true, |track| selection.has_track(catalog, track)),
        0_u16,
    );
    while let Some((segment, event)) = events.next_event() {
        count = count.wrapping_add(1);
        if count == 0 {
            progress(if order == Order::End { event.end } else { event.start });
        }
        if selection.has_event(catalog, segment, &event) {
            visit(segment, &event)?;
        }
    }
    Ok(())
}
