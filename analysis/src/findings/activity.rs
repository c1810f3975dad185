//! What a thread was doing during each of a series of stretches.
//!
//! Events are swept in order of their start, so only what each thread is in the middle of is held.

use super::survey::{ApiLabel, Survey};
use crate::gil::{is_gil_track, range_kind};
use crate::recorded;
use rustc_hash::FxHashMap;
use trace_format::*;
use trace_vocabulary::{ApiKind, RangeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Activity {
    /// Without context switches in the trace, this is any time outside a call.
    Running,
    /// Blocked in this call, if that is known, with this stack.
    Blocked(ApiLabel, StackId),
    WaitingForGil,
    Preempted,
    Api(ApiLabel),
    /// The thread had launched the work, and the GPU had not yet started it.
    Queued,
    /// The work's launch is not in the trace.
    LaunchNotTraced,
    /// The thread was in a state from a later version.
    UnknownState,
}

/// Some time in one activity, or a sample of it.
#[derive(Clone, Copy)]
pub struct ActivitySlice {
    pub activity: Activity,
    pub time: u64,
    /// A sample's stack, and the nanoseconds that it stands for.
    pub sample: Option<(StackId, u64)>,
    /// The innermost of the program's own ranges.
    pub range: ApiLabel,
    pub waker: ThreadId,
}

impl ActivitySlice {
    pub fn of(activity: Activity, time: u64) -> Self {
        Self { activity, time, sample: None, range: ApiLabel::NONE, waker: ThreadId::NONE }
    }
}

/// The events that a thread is in the middle of, each with the time at which it ends.
#[derive(Default)]
struct ThreadState {
    api: (Nanos, ApiLabel),
    blocking: (Nanos, ApiLabel, StackId),
    gil_wait: Nanos,
    state: (Nanos, Class, ThreadId),
    ranges: Vec<(Nanos, ApiLabel)>,
}

#[derive(Clone, Copy)]
enum ThreadEvent {
    Api(ApiLabel),
    Blocking(ApiLabel, StackId),
    State(Class, ThreadId),
    Range(ApiLabel),
    Gil(Option<RangeKind>),
    Sample(StackId, u64),
}

impl ThreadState {
    fn take(&mut self, step: ThreadEvent, event: &Event) {
        match step {
            // The outer of two calls is the one that the program made.
            ThreadEvent::Api(label) if event.end > self.api.0 => self.api = (event.end, label),
            ThreadEvent::Blocking(label, stack) if event.end > self.blocking.0 => {
                self.blocking = (event.end, label, stack)
            }
            ThreadEvent::State(class, waker) => self.state = (event.end, class, waker),
            ThreadEvent::Gil(Some(RangeKind::LockWait)) => self.gil_wait = event.end,
            ThreadEvent::Range(label) => {
                while self.ranges.pop_if(|(end, _)| *end <= event.start).is_some() {}
                self.ranges.push((event.end, label));
            }
            _ => {}
        }
    }

    /// What it is doing at `now`, as a slice that lasts until that changes or `limit`.
    fn at(&mut self, now: Nanos, limit: Nanos) -> ActivitySlice {
        while self.ranges.pop_if(|(end, _)| *end <= now).is_some() {}
        let (range_end, range) = self.ranges.last().copied().unwrap_or_default();
        let (_, state, waker) = if self.state.0 > now { self.state } else { Default::default() };
        let activity = match state {
            Class::PREEMPTED | Class::RUNNABLE => Activity::Preempted,
            _ if self.gil_wait > now => Activity::WaitingForGil,
            _ if self.api.0 > now => Activity::Api(self.api.1),
            _ if self.blocking.0 > now => Activity::Blocked(self.blocking.1, self.blocking.2),
            Class::BLOCKED => Activity::Blocked(ApiLabel::NONE, StackId::NONE),
            _ if !state.is_known() => Activity::UnknownState,
            _ => Activity::Running,
        };
        let ends = [self.api.0, self.blocking.0, self.gil_wait, self.state.0, range_end]
            .into_iter()
            .filter(|&end| end > now);
        ActivitySlice { activity, time: ends.fold(limit, Nanos::min).since(now), sample: None, range, waker }
    }
}

pub struct ActivitySweep<'a> {
    catalog: &'a Catalog,
    events: Merge<'a>,
    next: Option<(ThreadId, ThreadEvent, Event)>,
    /// The thread that was asked about last, which is usually the next one too. It is not in `others`.
    current: (ThreadId, ThreadState),
    others: FxHashMap<ThreadId, ThreadState>,
}

impl<'a> ActivitySweep<'a> {
    /// Only the `wanted` threads can be asked about.
    pub fn new(survey: &Survey<'a>, wanted: impl Fn(ThreadId) -> bool + 'a) -> Self {
        let catalog = survey.catalog;
        let events = survey.in_order(survey.selection.window, move |track| {
            let is_range = recorded::is_annotation_ranges(catalog, track) || is_gil_track(catalog, track);
            (is_range || matches!(track.kind, Kind::CALL | Kind::SWITCH | Kind::SAMPLE))
                && wanted(track.thread)
        });
        let mut sweep =
            Self { catalog, events, next: None, current: Default::default(), others: FxHashMap::default() };
        sweep.advance();
        sweep
    }

    fn advance(&mut self) {
        self.next = self.events.next_event().map(|(segment, event)| {
            let (track, stack) = (&self.catalog[segment.track], || segment.stack(&event).unwrap_or_default());
            let label = ApiLabel::of(track, &event);
            let step = match track.kind {
                _ if is_gil_track(self.catalog, track) => {
                    ThreadEvent::Gil(range_kind(self.catalog, event.label))
                }
                Kind::RANGE => ThreadEvent::Range(label),
                Kind::SAMPLE => ThreadEvent::Sample(stack(), self.catalog.sample_weight(event.label)),
                Kind::SWITCH => ThreadEvent::State(
                    self.catalog[event.label].class,
                    segment.thread(&event).unwrap_or_default(),
                ),
                _ if self.catalog.is_from(track, ApiKind::Blocking) => ThreadEvent::Blocking(label, stack()),
                _ => ThreadEvent::Api(label),
            };
            (track.thread, step, event)
        });
    }

    /// Gives slices that add up to `stretch`, in order. It must not begin before the last one ended.
    pub fn split(&mut self, thread: ThreadId, stretch: Window, mut visit: impl FnMut(ActivitySlice)) {
        if self.current.0 != thread {
            let state = self.others.remove(&thread).unwrap_or_default();
            let (previous, its_state) = std::mem::replace(&mut self.current, (thread, state));
            self.others.insert(previous, its_state);
        }
        let mut now = stretch.from;
        loop {
            let next = self.next.filter(|(.., event)| event.start < stretch.to);
            if let Some((other, step, event)) = next.filter(|&(whose, ..)| whose != thread) {
                self.others.entry(other).or_default().take(step, &event);
                self.advance();
                continue;
            }
            let until = next.map_or(stretch.to, |(.., event)| event.start);
            while now < until {
                let slice = self.current.1.at(now, until);
                now.0 += slice.time;
                visit(slice);
            }
            let Some((_, step, event)) = next else { break };
            match step {
                ThreadEvent::Sample(stack, weight) if event.start >= stretch.from => {
                    visit(ActivitySlice { sample: Some((stack, weight)), ..self.current.1.at(now, now) })
                }
                _ => self.current.1.take(step, &event),
            }
            self.advance();
        }
    }
}
