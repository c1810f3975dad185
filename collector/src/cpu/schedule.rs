//! Turns context switches into each thread's spans of running and waiting, and each CPU's of who ran there.

use super::State;
use crate::timeline::{CPU, Owner, Timeline};
use rustc_hash::FxHashMap;
use trace_format::{Arg, Class, Kind, LabelId, Nanos, TextId, ThreadId, Track, TrackId, Value};

#[derive(Clone, Copy)]
pub enum Waker {
    Thread(ThreadId),
    /// Such as a timer or a device.
    Interrupt,
    /// A thread that is not being recorded.
    Stranger,
}

/// One thread's state.
#[derive(Default)]
pub struct Schedule {
    track: TrackId,
    /// `None` before its first switch, and after records were lost.
    since: Option<(State, Nanos)>,
    cpu: Option<u32>,
    /// A thread can be woken before it has left its CPU.
    early_waker: Option<Waker>,
}

impl Schedule {
    /// Says what it is doing, unless that is known.
    pub fn assume(&mut self, state: State, since: Nanos, cpu: u32) {
        if self.since.is_none() {
            (self.since, self.cpu) = (Some((state, since)), Some(cpu));
        }
    }

    pub fn forget(&mut self) {
        self.since = None;
    }
}

/// How a state came to an end.
#[derive(Clone, Copy)]
pub enum Change {
    Switch {
        to: State,
        cpu: u32,
    },
    Wake(Waker),
    Exit,
    /// Records are being lost, so what follows is not known.
    Unknown,
    EndOfRecording,
}

/// A thread, as the scheduler needs it.
pub struct Runner<'a> {
    pub schedule: &'a mut Schedule,
    pub owner: Owner,
    pub name: TextId,
}

#[derive(Default)]
pub struct Scheduler {
    states: FxHashMap<(Class, Option<u32>), LabelId>,
    names: FxHashMap<TextId, LabelId>,
    cpus: FxHashMap<u32, TrackId>,
}

impl Scheduler {
    pub fn change(
        &mut self,
        Runner { schedule, owner, name }: Runner,
        change: Change,
        at: Nanos,
        timeline: &mut Timeline,
    ) {
        let (next, waker) = match (change, schedule.since) {
            (Change::Switch { to, cpu }, _) => {
                schedule.cpu = Some(cpu);
                (Some(to), schedule.early_waker.take_if(|_| to != State::Blocked))
            }
            (Change::Wake(waker), Some((State::Blocked, _))) => (Some(State::Runnable), Some(waker)),
            (Change::Wake(waker), Some((State::Running, _))) => return schedule.early_waker = Some(waker),
            (Change::Wake(_), _) => return,
            (Change::Exit | Change::Unknown | Change::EndOfRecording, _) => (None, None),
        };
        let Some((state, since)) = std::mem::replace(&mut schedule.since, next.map(|next| (next, at))) else {
            return;
        };
        let (class, cpu) = match state {
            // /proc calls a thread running when it is only ready to.
            State::Running if next == Some(State::Running) => (Class::PREEMPTED, None),
            State::Running => (Class::RUNNING, schedule.cpu),
            State::Blocked => (Class::BLOCKED, None),
            State::Runnable => (Class::RUNNABLE, None),
            State::Preempted => (Class::PREEMPTED, None),
        };
        let label = *self.states.entry((class, cpu)).or_insert_with(|| {
            let cpu = cpu.map(|cpu| Arg::new(timeline.text("cpu"), Value::Unsigned(cpu.into())));
            timeline.writer.catalog.label(class.name(), "", class, cpu.as_slice())
        });
        if schedule.track == TrackId::NONE {
            schedule.track = timeline.add_track(owner, Kind::SWITCH, CPU, "");
        }
        let mut told = |who| Arg::new(timeline.text("woken_by"), Value::Text(timeline.text(who)));
        let waker = waker.filter(|_| state == State::Blocked).map(|waker| match waker {
            Waker::Thread(thread) => Arg::thread(thread),
            Waker::Interrupt => told("an interrupt"),
            Waker::Stranger => told("another process"),
        });
        let open = matches!(change, Change::EndOfRecording);
        timeline.writer.span(schedule.track, label, since, at, open, waker.as_slice());
        timeline.tally.switches += 1;
        if let Some(cpu) = cpu {
            let (track, label) = (self.track_of(cpu, timeline), self.label_of(name, timeline));
            timeline.writer.span(track, label, since, at, open, &[Arg::thread(owner.thread)]);
        }
    }

    /// Writes a thread's state as open at `at`, and leaves it in that state.
    pub fn glimpse(&mut self, Runner { schedule, owner, name }: Runner, at: Nanos, timeline: &mut Timeline) {
        let since = schedule.since;
        self.change(Runner { schedule, owner, name }, Change::EndOfRecording, at, timeline);
        schedule.since = since;
    }

    fn track_of(&mut self, cpu: u32, timeline: &mut Timeline) -> TrackId {
        *self.cpus.entry(cpu).or_insert_with(|| {
            let source = timeline.text(CPU);
            timeline.writer.catalog.add_track(Track {
                number: cpu.into(),
                source,
                kind: Kind::CPU,
                ..Track::default()
            })
        })
    }

    fn label_of(&mut self, name: TextId, timeline: &mut Timeline) -> LabelId {
        *self.names.entry(name).or_insert_with(|| {
            let name = timeline.writer.catalog.text_of(name).to_owned();
            timeline.writer.catalog.label(&name, "", Class::RUNNING, &[])
        })
    }
}
