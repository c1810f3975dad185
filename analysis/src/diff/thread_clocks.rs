//! How much of each range and call its thread spent on a CPU, and how much waiting for one.

use crate::selection::Selection;
use rustc_hash::FxHashMap;
use trace_format::{Class, Event, Kind, Merge, Nanos, Order, ThreadId, Trace, Track};

/// The parts of some time. The rest of it was blocked.
#[derive(Clone, Copy, Default)]
pub struct Split {
    pub running: u64,
    pub waiting_for_cpu: u64,
}

#[derive(Default)]
struct Clock<'a> {
    /// Up to the start of the latest state.
    before: Split,
    state: (Class, Nanos, Nanos),
    /// The spans that have begun, each with the reading at its start. The first to end is last.
    open: Vec<(&'a Track, Event, Split)>,
}

impl<'a> Clock<'a> {
    fn read(&self, at: Nanos) -> Split {
        let (Split { running, waiting_for_cpu }, (class, from, to)) = (self.before, self.state);
        let more = at.min(to).since(from);
        match class {
            Class::RUNNING => Split { running: running.saturating_add(more), waiting_for_cpu },
            Class::PREEMPTED | Class::RUNNABLE => {
                Split { running, waiting_for_cpu: waiting_for_cpu.saturating_add(more) }
            }
            _ => self.before,
        }
    }

    fn close_until(&mut self, now: Nanos, visit: &mut impl FnMut(&'a Track, &Event, Split)) {
        while let Some((track, span, first)) = self.open.pop_if(|(_, span, _)| span.end <= now) {
            let last = self.read(span.end);
            let running = last.running.saturating_sub(first.running);
            visit(
                track,
                &span,
                Split {
                    running,
                    waiting_for_cpu: last.waiting_for_cpu.saturating_sub(first.waiting_for_cpu),
                },
            );
        }
    }
}

/// Visits each selected range and call that ended.
pub fn each_span<'a>(
    trace: &'a Trace,
    selection: &'a Selection,
    mut visit: impl FnMut(&'a Track, &Event, Split),
) {
    let (catalog, mut clocks) = (trace.catalog(), FxHashMap::<ThreadId, Clock>::default());
    let kinds = |kind| matches!(kind, Kind::RANGE | Kind::CALL | Kind::SWITCH);
    let mut events = Merge::new(trace, Order::Start, selection.window, kinds, |track| {
        kinds(track.kind) && selection.has_track(catalog, track)
    });
    while let Some((segment, event)) = events.next_event() {
        let track = &catalog[segment.track];
        let clock = clocks.entry(track.thread).or_default();
        clock.close_until(event.start, &mut visit);
        if track.kind == Kind::SWITCH {
            (clock.before, clock.state) =
                (clock.read(event.start), (catalog[event.label].class, event.start, event.end));
        } else if !event.open {
            let place = clock.open.partition_point(|(_, span, _)| span.end >= event.end);
            clock.open.insert(place, (track, event, clock.read(event.start)));
        }
    }
    clocks.values_mut().for_each(|clock| clock.close_until(Nanos(u64::MAX), &mut visit));
}
