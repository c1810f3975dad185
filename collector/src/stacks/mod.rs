//! Gives events their call stacks. Unwinding reads files, so it has a thread of its own, and an event is
//! written when its stack comes back.

mod frames;
mod locations;
mod modules;
pub mod registers;
mod space;
mod unwind;

pub use frames::CallFrames;
pub use locations::Coverage;
pub use space::Spaces;
pub use unwind::Capture;

use crate::symbols::Refusal;
use crate::tally::Missing;
use crate::timeline::{CPU, Owner, Timeline};
use crossbeam::channel::{Receiver, Sender, unbounded};
use locations::Locations;
use modules::Modules;
use space::AddressSpace;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use trace_format::{Arg, LabelId, Nanos, TrackId};
use trace_ringbuf::Cause;
use unwind::{Place, Unwinder};

/// With this much waiting to be unwound, further events keep only their leaf.
const MOST_WAITING_WORDS: usize = 16 << 20;

/// An event that lacks only its stack.
#[derive(Clone, Copy)]
pub struct Unstacked {
    pub track: TrackId,
    pub label: LabelId,
    pub start: Nanos,
    /// `None` for a sample.
    pub end: Option<Nanos>,
    pub open: bool,
}

struct Job {
    event: Unstacked,
    capture: Capture,
    space: Arc<AddressSpace>,
}

/// Each event with its stack, and how many words they had.
type Done = (Vec<(Unstacked, Vec<Place>)>, usize);

pub struct Stacks {
    pub modules: Modules,
    locations: Locations,
    batch: Vec<Job>,
    jobs: Sender<Vec<Job>>,
    done: Receiver<Done>,
    added: u64,
    waiting: u64,
    waiting_words: usize,
}

impl Stacks {
    /// `folders` are searched for debug files.
    pub fn new(folders: Vec<PathBuf>, timeline: &mut Timeline) -> io::Result<Self> {
        let ((jobs, batches), (finished, done)) = (unbounded::<Vec<Job>>(), unbounded());
        std::thread::Builder::new().name("trace-unwind".into()).spawn(move || {
            let mut unwinder = Unwinder::default();
            for batch in batches {
                let words = batch.iter().map(|job| job.capture.stack.len()).sum();
                let stacks = batch.into_iter().map(|Job { event, capture, space }| {
                    (event, unwinder.unwind(&capture, &space, event.end.is_none()))
                });
                let _ = finished.send((stacks.collect(), words));
            }
        })?;
        let mut modules = Modules::default();
        let locations = Locations::new(folders, &mut modules, timeline)?;
        Ok(Self { modules, locations, batch: Vec::new(), jobs, done, added: 0, waiting: 0, waiting_words: 0 })
    }

    pub fn add(&mut self, event: Unstacked, mut capture: Capture, spaces: &Spaces, timeline: &mut Timeline) {
        if self.waiting_words > MOST_WAITING_WORDS {
            capture.stack = Vec::new();
            timeline.lose(
                Owner::default(),
                CPU,
                Missing::Agent(Cause::NoStack),
                1,
                (event.start, event.start),
            );
        }
        (self.waiting, self.waiting_words) = (self.waiting + 1, self.waiting_words + capture.stack.len());
        self.added += 1;
        self.batch.push(Job { event, capture, space: spaces.at(event.start).clone() });
    }

    /// Sends off what has been added, and writes the events that have come back. If `patient`, it waits a moment.
    pub fn exchange(&mut self, timeline: &mut Timeline, patient: bool) {
        if !self.batch.is_empty() {
            let _ = self.jobs.send(std::mem::take(&mut self.batch));
        }
        let first = patient.then(|| self.done.recv_timeout(Duration::from_millis(50)));
        if first.as_ref().is_some_and(|first| first.as_ref().is_err_and(|error| error.is_disconnected())) {
            let now = timeline.clock.now();
            timeline.lose(
                Owner::default(),
                CPU,
                Missing::Unwinder,
                std::mem::take(&mut self.waiting),
                (now, now),
            );
        }
        for (events, words) in first.and_then(Result::ok).into_iter().chain(self.done.try_iter()) {
            (self.waiting, self.waiting_words) =
                (self.waiting - events.len() as u64, self.waiting_words - words);
            for (Unstacked { track, label, start, end, open }, places) in events {
                let stack =
                    [Arg::stack(self.locations.stack(&places, end.is_none(), &self.modules, timeline))];
                match end {
                    Some(end) => timeline.writer.span(track, label, start, end, open, &stack),
                    None => timeline.writer.instant(track, label, start, &stack),
                }
            }
        }
    }

    /// Stores the names that are ready, and closes files that are no longer needed.
    pub fn tidy(&mut self, now: Nanos, timeline: &mut Timeline) {
        self.locations.collect_names(timeline, false);
        self.modules.retire(now).iter().for_each(|code| self.locations.ask_again(code));
    }

    /// Asks again about generated code, and says how many events have been added.
    pub fn take_stock(&mut self) -> u64 {
        self.locations.symbolizer.hurry();
        self.locations.ask_all_again(&self.modules);
        self.added
    }

    /// Whether the first `count` events have been written, with names.
    pub fn have_names(&mut self, count: u64, timeline: &mut Timeline) -> bool {
        self.added - self.waiting >= count && self.locations.collect_names(timeline, false) == 0
    }

    /// Waits for every stack and name. `progress` hears how many of how many steps are done.
    pub fn finish(
        mut self,
        timeline: &mut Timeline,
        mut progress: impl FnMut(u64, u64),
    ) -> (Vec<Coverage>, Vec<Refusal>) {
        let total = self.waiting;
        self.locations.symbolizer.hurry();
        while self.waiting > 0 {
            self.exchange(timeline, true);
            if self.waiting > 0 {
                progress(total - self.waiting, total);
            }
        }
        self.locations.ask_all_again(&self.modules);
        let total = self.locations.collect_names(timeline, false);
        while let due @ 1.. = self.locations.collect_names(timeline, true) {
            progress(total - due, total);
        }
        (self.locations.coverage(timeline), self.locations.refusals)
    }
}
