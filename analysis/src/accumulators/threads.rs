//! How long each thread ran, was blocked and waited for a CPU.

use crate::scan::{Accumulator, Context, Detail};
use rustc_hash::FxHashMap;
use trace_format::{Arg, Class, Event, Kind, Segment, ThreadId, Window, counters};

#[derive(Clone, Copy, Default)]
pub struct ThreadTimes {
    pub running: u64,
    pub blocked: u64,
    pub preempted: u64,
    pub switches: u64,
    /// From its first state to its last.
    pub life: Option<Window>,
}

impl ThreadTimes {
    pub fn add(&mut self, other: &Self) {
        self.running = self.running.saturating_add(other.running);
        self.blocked = self.blocked.saturating_add(other.blocked);
        self.preempted = self.preempted.saturating_add(other.preempted);
        self.switches = self.switches.saturating_add(other.switches);
        self.life = self
            .life
            .into_iter()
            .chain(other.life)
            .reduce(|a, b| Window { from: a.from.min(b.from), to: a.to.max(b.to) });
    }
}

#[derive(Default)]
pub struct ThreadStates(pub FxHashMap<ThreadId, ThreadTimes>);

/// The part inside the window of a span between context switches. A state from a later version counts as nothing.
fn times_of_state(context: &Context, state: &Event) -> ThreadTimes {
    let (time, none) = (context.window.overlap(state.start, state.end), ThreadTimes::default());
    match context.catalog[state.label].class {
        Class::RUNNING => ThreadTimes { running: time, ..none },
        Class::RUNNABLE => ThreadTimes { preempted: time, ..none },
        Class::PREEMPTED => ThreadTimes { preempted: time, switches: 1, ..none },
        Class::BLOCKED => ThreadTimes { blocked: time, switches: 1, ..none },
        _ => none,
    }
}

/// The same for a reading of the counter that stands in for context switches.
fn times_of_reading(context: &Context, reading: &Event, args: &[Arg]) -> ThreadTimes {
    let time = context.window.overlap(reading.start, reading.end);
    let share = time as f64 / reading.duration().max(1) as f64;
    let read = |key| (context.catalog.find_arg(args, key).unwrap_or(0) as f64 * share) as u64;
    let [running, preempted, switches] = counters::THREAD_KEYS.map(read);
    ThreadTimes {
        running,
        blocked: time.saturating_sub(running.saturating_add(preempted)),
        preempted,
        switches,
        life: None,
    }
}

impl Accumulator for ThreadStates {
    fn wants(&self, kind: Kind) -> Detail {
        if matches!(kind, Kind::SWITCH | Kind::COUNTER) { Detail::Events } else { Detail::Nothing }
    }

    fn add(&mut self, context: &Context, segment: &Segment, events: &[Event]) {
        let is_counter = context.track.kind == Kind::COUNTER;
        if is_counter && &context.catalog[context.track.name] != counters::THREAD_TIMES {
            return;
        }
        let times = self.0.entry(context.track.thread).or_default();
        let life =
            events.first().zip(events.last()).map(|(first, last)| Window { from: first.start, to: last.end });
        times.add(&ThreadTimes { life, ..ThreadTimes::default() });
        for event in events {
            if is_counter {
                times.add(&times_of_reading(context, event, segment.args(event)));
            } else {
                times.add(&times_of_state(context, event));
            }
        }
    }
}
