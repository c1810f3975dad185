//! Which events a command is to look at.

use crate::input::Input;
use crate::names::is_called;
use crate::within::Within;
use rustc_hash::FxHashSet;
use std::io;
use trace_format::{
    Catalog, Decoder, Event, Kind, Merge, Nanos, Order, ProcessId, Segment, ThreadId, Trace, Track, TrackId,
    Window,
};

#[derive(Clone, Debug)]
pub struct Selection {
    pub window: Window,
    /// When not empty, only these processes.
    pub pids: Vec<u32>,
    /// If there is one, only the processes of this rank.
    pub rank: Option<u32>,
    /// When not empty, only these threads, with the GPU work that they launched.
    pub tids: Vec<u32>,
    /// Whether a stack with Python frames also shows those of the interpreter, and is blamed on native code.
    pub interpreter_frames: bool,
    /// Set by [`Selection::keep_within`].
    pub within: Option<Within>,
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
        let (track, kept) = (
            &catalog[segment.track],
            segment.events.iter().filter(|event| self.has_event(catalog, segment, event)),
        );
        match &self.within {
            Some(within) if track.kind == Kind::SWITCH => buffer.extend(kept.flat_map(|&state| {
                let ranges = within.touching(catalog, track.thread, state.start, state.end).iter();
                ranges.map(move |range| {
                    let mut part = state;
                    (part.start, part.end) = (state.start.max(range.from), state.end.min(range.to));
                    part
                })
            })),
            _ => buffer.extend(kept),
        }
        buffer
    }

    /// Keeps only what threads did inside the ranges with this name, with the GPU work that they launched there.
    /// `inputs` must stay where they are. The error is for the user.
    pub fn keep_within(&mut self, inputs: &[Input], name: &str) -> Result<(), String> {
        const MAX_RANGES: usize = 20_000_000;
        let (mut within, mut count) = (Within::default(), 0);
        for Input { trace, .. } in inputs {
            let catalog = trace.catalog();
            let labels: FxHashSet<_> = catalog
                .labels()
                .filter(|(_, label)| is_called(catalog, label, name))
                .map(|(id, _)| id)
                .collect();
            read_segments(
                trace,
                self,
                |track| track.kind == Kind::RANGE && !labels.is_empty(),
                |segment, events| {
                    let named = events.iter().filter(|event| labels.contains(&event.label));
                    count += named.clone().count();
                    if count <= MAX_RANGES {
                        within.add(
                            catalog,
                            catalog[segment.track].thread,
                            named.map(|event| Window { from: event.start, to: event.end }),
                        );
                    }
                },
            );
        }
        match count {
            0 => {
                return Err(format!(
                    "there is no range called '{name}'; `trace stats FILE -r range_sum` lists them"
                ));
            }
            1..=MAX_RANGES => within.put_in_order(),
            _ => {
                return Err(format!(
                    "'{name}' has over 20 million instances; choose fewer with --from and --to"
                ));
            }
        }
        self.within = Some(within);
        Ok(())
    }

    /// Whether a span of a thread is wanted, given that its track is.
    #[inline]
    pub(crate) fn has_span(&self, catalog: &Catalog, thread: ThreadId, span: &Event) -> bool {
        self.window.touches(span.start, span.end)
            && self.within.as_ref().is_none_or(|within| within.holds(catalog, thread, span.start, span.end))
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
        self.window == Window::ALL && self.tids.is_empty() && self.within.is_none()
    }

    pub(crate) const fn of(window: Window) -> Self {
        Self {
            window,
            pids: Vec::new(),
            rank: None,
            tids: Vec::new(),
            interpreter_frames: false,
            within: None,
        }
    }

    pub(crate) fn has_process(&self, catalog: &Catalog, process: ProcessId) -> bool {
        (self.pids.is_empty() || self.pids.contains(&catalog[process].pid))
            && self.rank.is_none_or(|rank| catalog[catalog[process].rank].parse() == Ok(rank))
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
            && self.within.as_ref().is_none_or(|within| within.has_event(catalog, segment, event))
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

pub(crate) fn kinds_of(catalog: &Catalog, wanted: impl Fn(&Track) -> bool) -> FxHashSet<Kind> {
    catalog.tracks().filter(|(_, track)| wanted(track)).map(|(_, track)| track.kind).collect()
}

/// Visits the segments of the `wanted` tracks, with those of their events that are selected.
pub(crate) fn read_segments(
    trace: &Trace,
    selection: &Selection,
    wanted: impl Fn(&Track) -> bool,
    mut visit: impl FnMut(&Segment, &[Event]),
) {
    let (catalog, mut decoder, mut selected) = (trace.catalog(), Decoder::new(trace), Vec::new());
    let kinds = kinds_of(catalog, &wanted);
    let is_wanted = |id: TrackId| wanted(&catalog[id]) && selection.has_track(catalog, &catalog[id]);
    for part in trace.parts(selection.window, |kind| kinds.contains(&kind)) {
        decoder.read(part, is_wanted, |segment| {
            visit(segment, selection.events_of(catalog, segment, &mut selected))
        });
    }
}
