//! Turns a thread's context switches into spans of running, being blocked and being preempted.

use super::State;
use crate::timeline::{CPU, Owner, Timeline};
use rustc_hash::FxHashMap;
use trace_format::{Arg, Class, Kind, LabelId, Nanos, TrackId, Value};

/// One thread's state.
#[derive(Default)]
pub struct Schedule {
    track: TrackId,
    /// `None` before its first switch, and after records were lost.
    since: Option<(State, Nanos)>,
}

impl Schedule {
    pub fn running_since(at: Nanos) -> Self {
        Self { track: TrackId::NONE, since: Some((State::Running, at)) }
    }

    pub fn is_known(&self) -> bool {
        self.since.is_some()
    }

    pub fn forget(&mut self) {
        self.since = None;
    }
}

/// How a state came to an end.
#[derive(Clone, Copy)]
pub enum Change {
    Switch { to: State, cpu: u32 },
    Exit,
    EndOfRecording,
}

#[derive(Default)]
pub struct Scheduler {
    labels: FxHashMap<(Class, Option<u32>), LabelId>,
}

impl Scheduler {
    pub fn change(
        &mut self,
        schedule: &mut Schedule,
        owner: Owner,
        change: Change,
        at: Nanos,
        timeline: &mut Timeline,
    ) {
        let (next, cpu) = match change {
            Change::Switch { to, cpu } => (Some((to, at)), Some(cpu)),
            _ => (None, None),
        };
        let Some((state, since)) = std::mem::replace(&mut schedule.since, next) else { return };
        let (class, cpu) = match state {
            State::Running => (Class::RUNNING, cpu),
            State::Blocked => (Class::BLOCKED, None),
            State::Preempted => (Class::PREEMPTED, None),
        };
        let label = *self.labels.entry((class, cpu)).or_insert_with(|| {
            let cpu = cpu.map(|cpu| Arg::new(timeline.text("cpu"), Value::Unsigned(cpu.into())));
            timeline.writer.catalog.label(class.name(), "", class, cpu.as_slice())
        });
        if schedule.track == TrackId::NONE {
            schedule.track = timeline.add_track(owner, Kind::SWITCH, CPU, "");
        }
        timeline.writer.span(schedule.track, label, since, at, matches!(change, Change::EndOfRecording), &[]);
        timeline.tally.switches += 1;
    }
}
