//! Which events a command is to look at.

use std::io;
use trace_format::{
    Catalog, Event, Kind, Merge, Nanos, Order, ProcessId, Segment, ThreadId, Trace, Track, Window,
};

#[derive(Clone, Debug)]
pub struct Selection {
    pub window: Window,
    /// When not empty, only these processes.
    pub pids: Vec<u32>,
    /// When not empty, only these threads, with the GPU work that they launched.
    pub tids: Vec<u32>,
    /// Whether a stack with Python frames also shows those of the interpreter, and is blamed on native code.
    pub interpreter_frames: bool,
}

impl Selection {
    pub const ALL: Self = Self::of(Window::ALL);

    /// The segment's events that are wanted, given that its track is. `buffer` holds them if some are not.
    pub(crate) fn events_of<'a>(
        &self,
        catalog: &Catalog,
        segment: &'a Segment,
        buffer: &'a mut Vec<Event>,
    ) -> &'a [Event] {
        if self.keeps_whole_tracks() {
            return &segment.events;
        }
        buffer.clear();
        buffer.extend(segment.events.iter().filter(|event| self.has_event(catalog, segment, event)));
        buffer
    }

    /// Whether a trace has any event that is wanted. It reads only as far as the first.
    pub fn has_any_event(&self, trace: &Trace) -> bool {
        let catalog = trace.catalog();
        let mut events =
            Merge::new(trace, Order::End, self.window, |_| true, |track| self.has_track(catalog, track));
        while let Some((segment, event)) = events.next_event() {
            if self.has_event(catalog, segment, &event) {
                return true;
            }
        }
        false
    }

    /// Whether every event of a wanted track is wanted.
    pub(crate) fn keeps_whole_tracks(&self) -> bool {
        self.window == Window::ALL && self.tids.is_empty()
    }

    pub(crate) const fn of(window: Window) -> Self {
        Self { window, pids: Vec::new(), tids: Vec::new(), interpreter_frames: false }
    }

    pub(crate) fn has_process(&self, catalog: &Catalog, process: ProcessId) -> bool {
        self.pids.is_empty() || self.pids.contains(&catalog[process].pid)
    }

    pub(crate) fn has_thread(&self, catalog: &Catalog, thread: ThreadId) -> bool {
        self.tids.is_empty() || self.tids.contains(&catalog[thread].tid)
    }

    /// Whether any of a track's events may be wanted. Those of a CPU's track never are, since they repeat its threads'
    /// events. Nor are those of a kind from a later version.
    pub(crate) fn has_track(&self, catalog: &Catalog, track: &Track) -> bool {
        match track.kind {
            kind if kind != Kind::GAP && catalog.heading(track).is_none() => false,
            // These lost events may have belonged to any process.
            Kind::GAP if track.process == ProcessId::NONE => true,
            // These are a GPU's, the machine's or a control group's.
            Kind::COUNTER if track.process == ProcessId::NONE => self.tids.is_empty(),
            Kind::GAP | Kind::GPU if track.thread == ThreadId::NONE => {
                self.has_process(catalog, track.process)
            }
            _ => self.has_process(catalog, track.process) && self.has_thread(catalog, track.thread),
        }
    }

    /// Whether an event is wanted, given that its track is.
    #[inline]
    pub(crate) fn has_event(&self, catalog: &Catalog, segment: &Segment, event: &Event) -> bool {
        let launcher = || segment.launch(event).map_or(ThreadId::NONE, |launch| launch.thread);
        self.window.touches(event.start, event.end)
            && (self.tids.is_empty()
                || catalog[segment.track].kind != Kind::GPU
                || self.has_thread(catalog, launcher()))
    }
}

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
