//! Finds the Python stack behind each piece of GPU work.
//!
//! It is the stack of the launching call or, if that has none, of the innermost call or range around it that has one.
//! PyTorch runs a backward pass on a thread with no Python frames, so an operator there takes its forward operator's.

use super::work::is_command;
use crate::python_frames::{has_python_frames, python_frames};
use crate::recorded;
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use trace_format::{
    Event, Kind, LinkEnd, Merge, Nanos, Order, ProcessId, StackId, ThreadId, Trace, Track, Window,
};
use trace_vocabulary::{ApiKind, LinkKind};

/// At least this many of the latest forward operators are remembered. That is far more than one step has.
const FORWARD_OPERATORS: usize = 1 << 18;

/// The calls and ranges with Python stacks that one thread is inside.
#[derive(Default)]
struct Enclosing(Vec<(Window, StackId)>);

impl Enclosing {
    fn push(&mut self, event: &Event, stack: StackId) {
        self.0.retain(|(span, _)| span.to >= event.start);
        self.0.push((Window { from: event.start, to: event.end }, stack));
    }

    /// The stack of the innermost that lasts until `end`. All of them began no later than what is asked about.
    fn stack_until(&self, end: Nanos) -> Option<StackId> {
        let around = self.0.iter().filter(|(span, _)| span.to >= end);
        around.max_by_key(|(span, _)| (span.from, Reverse(span.to))).map(|&(_, stack)| stack)
    }
}

/// The stacks of the latest forward operators, by their process and the id of their link.
#[derive(Default)]
struct ForwardStacks {
    newer: FxHashMap<(ProcessId, u64), StackId>,
    older: FxHashMap<(ProcessId, u64), StackId>,
}

impl ForwardStacks {
    fn insert(&mut self, key: (ProcessId, u64), stack: StackId) {
        if self.newer.len() == FORWARD_OPERATORS {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(key, stack);
    }

    fn get(&self, key: (ProcessId, u64)) -> Option<StackId> {
        self.newer.get(&key).or_else(|| self.older.get(&key)).copied()
    }
}

/// Visits each selected command that ended, with its stack or [`StackId::NONE`]. In a trace with no Python frames, it
/// visits nothing.
pub fn each_work_with_stack(trace: &Trace, selection: &Selection, mut visit: impl FnMut(&Event, StackId)) {
    let catalog = trace.catalog();
    if !recorded::has_track(catalog, Kind::GPU) || !has_python_frames(catalog) {
        return;
    }
    let is_wanted = |track: &Track| match track.kind {
        Kind::GPU => selection.has_track(catalog, track),
        _ => {
            selection.has_process(catalog, track.process)
                && !catalog.is_from(track, ApiKind::Blocking)
                && !catalog.is_from(track, ApiKind::InterpreterLock)
        }
    };
    // Work in the window may have been launched before it.
    let kinds = |kind| matches!(kind, Kind::CALL | Kind::RANGE | Kind::GPU);
    let mut events = Merge::new(trace, Order::Launch, Window::ALL, kinds, is_wanted);
    let (mut threads, mut forward) = (FxHashMap::<ThreadId, Enclosing>::default(), ForwardStacks::default());
    while let Some((segment, event)) = events.next_event() {
        let track = &catalog[segment.track];
        if track.kind == Kind::GPU {
            let is_counted = is_command(catalog[event.label].class) && !event.open;
            if is_counted && selection.has_event(catalog, segment, &event) {
                let launch = segment.launch(&event);
                let stack = launch.and_then(|launch| threads.get(&launch.thread)?.stack_until(launch.end));
                visit(&event, stack.unwrap_or_default());
            }
            continue;
        }
        let autograd_key = |end: LinkEnd| {
            let mut links = segment.links(&event);
            let link = links.find(|link| link.end == end && &catalog[link.kind] == LinkKind::Autograd.name());
            link.map(|link| (track.process, link.id))
        };
        let enclosing = threads.entry(track.thread).or_default();
        let own = segment.stack(&event).filter(|&stack| python_frames(catalog, stack).next().is_some());
        if let Some(stack) = own.or_else(|| forward.get(autograd_key(LinkEnd::In)?)) {
            enclosing.push(&event, stack);
        }
        if let Some(key) = autograd_key(LinkEnd::Out)
            && let Some(stack) = enclosing.stack_until(event.end)
        {
            forward.insert(key, stack);
        }
    }
}
