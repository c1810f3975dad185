//! Which events a command is to look at.

use trace_format::{Catalog, Event, Kind, ProcessId, Segment, ThreadId, Track, Window};

#[derive(Clone, Debug)]
pub struct Selection {
    pub window: Window,
    /// When not empty, only these processes.
    pub pids: Vec<u32>,
    /// When not empty, only these threads, with the GPU work that they launched.
    pub tids: Vec<u32>,
}

impl Selection {
    pub const ALL: Self = Self::of(Window::ALL);

    pub(crate) const fn of(window: Window) -> Self {
        Self { window, pids: Vec::new(), tids: Vec::new() }
    }

    pub(crate) fn has_process(&self, catalog: &Catalog, process: ProcessId) -> bool {
        self.pids.is_empty() || self.pids.contains(&catalog[process].pid)
    }

    fn has_thread(&self, catalog: &Catalog, thread: ThreadId) -> bool {
        self.tids.is_empty() || self.tids.contains(&catalog[thread].tid)
    }

    /// Whether any of a track's events may be wanted. A CPU's track only repeats what threads' tracks say, and one
    /// of an unknown kind is skipped.
    pub(crate) fn has_track(&self, catalog: &Catalog, track: &Track) -> bool {
        match track.kind {
            kind if kind != Kind::GAP && catalog.heading(track).is_none() => false,
            // What was lost may have been anyone's.
            Kind::GAP if track.process == ProcessId::NONE => true,
            Kind::GAP | Kind::GPU if track.thread == ThreadId::NONE => {
                self.has_process(catalog, track.process)
            }
            _ => self.has_process(catalog, track.process) && self.has_thread(catalog, track.thread),
        }
    }

    /// For an event of a track that is wanted.
    #[inline]
    pub(crate) fn has_event(&self, catalog: &Catalog, segment: &Segment, event: &Event) -> bool {
        let launcher = || segment.launch(event).map_or(ThreadId::NONE, |launch| launch.thread);
        self.window.touches(event.start, event.end)
            && (self.tids.is_empty()
                || catalog[segment.track].kind != Kind::GPU
                || self.has_thread(catalog, launcher()))
    }
}
