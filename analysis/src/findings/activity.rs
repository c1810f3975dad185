//! What a thread was doing during each of a series of stretches.
//!
//! Events are swept in order of their start, so only what each thread is in the middle of is held.

use super::survey::Survey;
use rustc_hash::FxHashMap;
use trace_format::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Activity {
    /// Or, without context switches, anything but a call.
    Running,
    /// In this call of libc, if that is known, with this stack.
    Blocked(LabelId, StackId),
    Preempted,
    Api(LabelId),
    /// Not the thread's doing: the work had been launched, and had not started.
    Queued,
    /// The work's launch is not in the trace.
    Unknown,
}

/// Some time in one activity, or a sample of it.
#[derive(Clone, Copy)]
pub struct Slice {
    pub activity: Activity,
    pub time: u64,
    /// A sample's stack, and the nanoseconds that it stands for.
    pub sample: Option<(StackId, u64)>,
    /// The innermost NVTX range.
    pub range: LabelId,
    pub waker: ThreadId,
}

impl Slice {
    pub fn of(activity: Activity, time: u64) -> Self {
        Self { activity, time, sample: None, range: LabelId::NONE, waker: ThreadId::NONE }
    }
}

/// Each thing that a thread is in the middle of comes with its end.
#[derive(Default)]
struct Doing {
    api: (Nanos, LabelId),
    blocking: (Nanos, LabelId, StackId),
    state: (Nanos, Class, ThreadId),
    ranges: Vec<(Nanos, LabelId)>,
}

#[derive(Clone, Copy)]
enum Step {
    Api(LabelId),
    Blocking(LabelId, StackId),
    State(Class, ThreadId),
    Range(LabelId),
    Sample(StackId, u64),
}

impl Doing {
    fn take(&mut self, step: Step, event: &Event) {
        match step {
            // The outer of two calls is the one that the program made.
            Step::Api(label) if event.end > self.api.0 => self.api = (event.end, label),
            Step::Blocking(label, stack) if event.end > self.blocking.0 => {
                self.blocking = (event.end, label, stack)
            }
            Step::State(class, waker) => self.state = (event.end, class, waker),
            Step::Range(label) => {
                while self.ranges.pop_if(|(end, _)| *end <= event.start).is_some() {}
                self.ranges.push((event.end, label));
            }
            _ => {}
        }
    }

    /// What it is doing at `now`, as a slice that lasts until that changes or `limit`.
    fn at(&mut self, now: Nanos, limit: Nanos) -> Slice {
        while self.ranges.pop_if(|(end, _)| *end <= now).is_some() {}
        let (range_end, range) = self.ranges.last().copied().unwrap_or_default();
        let (_, state, waker) = if self.state.0 > now { self.state } else { Default::default() };
        let activity = match state {
            Class::PREEMPTED | Class::RUNNABLE => Activity::Preempted,
            _ if self.api.0 > now => Activity::Api(self.api.1),
            _ if self.blocking.0 > now => Activity::Blocked(self.blocking.1, self.blocking.2),
            Class::BLOCKED => Activity::Blocked(LabelId::NONE, StackId::NONE),
            _ => Activity::Running,
        };
        let ends =
            [self.api.0, self.blocking.0, self.state.0, range_end].into_iter().filter(|&end| end > now);
        Slice { activity, time: ends.fold(limit, Nanos::min).since(now), sample: None, range, waker }
    }
}

pub struct Sweep<'a> {
    catalog: &'a Catalog,
    events: Merge<'a>,
    next: Option<(ThreadId, Step, Event)>,
    threads: FxHashMap<ThreadId, Doing>,
}

impl<'a> Sweep<'a> {
    /// Only the `wanted` threads can be asked about.
    pub fn new(survey: &Survey<'a>, wanted: impl Fn(ThreadId) -> bool + 'a) -> Self {
        let catalog = survey.catalog;
        let events = survey.in_order(survey.selection.window, move |track| {
            let is_nested = track.kind == Kind::RANGE && &catalog[track.source] == "nvtx";
            (is_nested || matches!(track.kind, Kind::CALL | Kind::SWITCH | Kind::SAMPLE))
                && wanted(track.thread)
        });
        let mut sweep = Self { catalog, events, next: None, threads: FxHashMap::default() };
        sweep.advance();
        sweep
    }

    fn advance(&mut self) {
        self.next = self.events.next_event().map(|(segment, event)| {
            let (track, stack) = (&self.catalog[segment.track], || segment.stack(&event).unwrap_or_default());
            let step = match track.kind {
                Kind::RANGE => Step::Range(event.label),
                Kind::SAMPLE => Step::Sample(stack(), self.catalog.sample_weight(event.label)),
                Kind::SWITCH => {
                    Step::State(self.catalog[event.label].class, segment.thread(&event).unwrap_or_default())
                }
                _ if &self.catalog[track.source] == "osrt" => Step::Blocking(event.label, stack()),
                _ => Step::Api(event.label),
            };
            (track.thread, step, event)
        });
    }

    /// Gives slices that add up to `stretch`, in order. It must not begin before the last one ended.
    pub fn split(&mut self, thread: ThreadId, stretch: Window, mut visit: impl FnMut(Slice)) {
        let (mut own, mut now) = (self.threads.remove(&thread).unwrap_or_default(), stretch.from);
        loop {
            let next = self.next.filter(|(.., event)| event.start < stretch.to);
            if let Some((other, step, event)) = next.filter(|&(whose, ..)| whose != thread) {
                self.threads.entry(other).or_default().take(step, &event);
                self.advance();
                continue;
            }
            let until = next.map_or(stretch.to, |(.., event)| event.start);
            while now < until {
                let slice = own.at(now, until);
                now.0 += slice.time;
                visit(slice);
            }
            let Some((_, step, event)) = next else { break };
            match step {
                Step::Sample(stack, weight) if event.start >= stretch.from => {
                    visit(Slice { sample: Some((stack, weight)), ..own.at(now, now) })
                }
                _ => own.take(step, &event),
            }
            self.advance();
        }
        self.threads.insert(thread, own);
    }
}
