//! Reads events in order of their start, and holds only what each thread and each GPU is in the middle of.

use super::index::ThreadIndex;
use super::rank_waits::{RankWait, WaitingStacks};
use super::slice::{Activity, ApiLabel};
use crate::gil::{is_gil_track, range_kind};
use crate::gpu::work::{communicates, is_command, is_memory};
use crate::recorded;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::*;
use trace_vocabulary::{ApiKind, RangeKind, Role};

/// A launch that takes this long is waiting for room in the GPU's queue.
const SLOW_LAUNCH_NS: u64 = 200_000;
const MAX_WORK_AT_ONCE: usize = 64;

/// Which events to read. Each part that is left out makes a sweep quicker.
pub struct Reach<'a> {
    pub window: Window,
    /// The threads that can be asked about, or followed to.
    pub threads: Box<dyn Fn(ThreadId) -> bool + 'a>,
    /// Those of them whose ranges are wanted.
    pub ranges: Box<dyn Fn(ThreadId) -> bool + 'a>,
    /// Whether a wait for a GPU leads to its work.
    pub gpu_work: bool,
}

#[derive(Clone, Copy)]
pub enum Change {
    Api(ApiLabel),
    Blocking(ApiLabel, StackId),
    /// With the waker.
    State(Class, ThreadId),
    Range(ApiLabel),
    Gil(Option<RangeKind>),
    Sample(StackId, u64),
    Work(ProcessId, DeviceId),
}

#[derive(Clone, Copy)]
pub struct Next {
    pub thread: ThreadId,
    pub change: Change,
    pub event: Event,
}

/// The events that a thread is in the middle of, each after the time at which it ends.
#[derive(Default)]
pub struct ThreadState {
    /// That of its latest event. An exec changes it.
    pub id: ThreadId,
    api: (Nanos, ApiLabel),
    /// Whether that call waits for the GPU.
    waits_for_gpu: bool,
    /// Its role, if it is a wait for other ranks or for a team. Such a wait spins, and goes on while the thread is preempted.
    spinning: Option<Role>,
    pub blocking: (Nanos, ApiLabel, StackId),
    gil_wait: Nanos,
    pub state: (Nanos, Class, ThreadId),
    pub state_start: Nanos,
    ranges: Vec<(Nanos, ApiLabel)>,
    pub rank_wait: RankWait,
}

impl ThreadState {
    pub fn class_at(&self, now: Nanos) -> Class {
        if self.state.0 > now { self.state.1 } else { Class::PLAIN }
    }

    pub fn waits_for_gpu(&self, now: Nanos) -> bool {
        self.waits_for_gpu && self.api.0 > now
    }

    fn is_in(&self, role: Role, now: Nanos) -> bool {
        self.spinning == Some(role) && self.api.0 > now
    }

    pub fn call(&self) -> ApiLabel {
        self.api.1
    }

    pub fn activity(&self, now: Nanos) -> Activity {
        let class = self.class_at(now);
        match (class, self.rank_wait.stack(now)) {
            _ if self.is_in(Role::Communicate, now) => Activity::WaitingForRanks(self.api.1, StackId::NONE),
            _ if self.is_in(Role::Barrier, now) => Activity::Api(self.api.1),
            (_, Some(stack)) if self.api.0 <= now && self.gil_wait <= now => {
                Activity::WaitingForRanks(ApiLabel::NONE, stack)
            }
            (Class::PREEMPTED | Class::RUNNABLE, _) => Activity::Preempted,
            _ if self.gil_wait > now => Activity::WaitingForGil,
            _ if self.api.0 > now => Activity::Api(self.api.1),
            (Class::RUNNING, _) if self.blocking.0 > now => Activity::Api(self.blocking.1),
            _ if self.blocking.0 > now => Activity::Blocked(self.blocking.1, self.blocking.2),
            (Class::BLOCKED, _) => Activity::Blocked(ApiLabel::NONE, StackId::NONE),
            _ if !class.is_known() => Activity::UnknownState,
            _ => Activity::Running,
        }
    }

    /// The first end after `now` of anything that it is in the middle of, apart from ranges.
    pub fn next_end(&self, now: Nanos) -> Nanos {
        let ends = [self.api.0, self.blocking.0, self.gil_wait, self.state.0, self.rank_wait.until];
        ends.into_iter().filter(|&end| end > now).fold(Nanos::MAX, Nanos::min)
    }

    /// The innermost, and its end.
    pub fn range(&mut self, now: Nanos) -> (Nanos, ApiLabel) {
        while self.ranges.pop_if(|(end, _)| *end <= now).is_some() {}
        self.ranges.last().copied().unwrap_or((Nanos::MAX, ApiLabel::NONE))
    }
}

pub struct States<'a> {
    pub index: &'a ThreadIndex<'a>,
    events: Merge<'a>,
    /// The first that has not been applied.
    pub next: Option<Next>,
    /// By a thread's last id: its place in `threads`, or 0 if it has had no event.
    places: Vec<u32>,
    threads: Vec<ThreadState>,
    waiting_stacks: WaitingStacks,
    has_switches: bool,
    /// Whether calls show the waits for other ranks, so that stacks need not.
    has_calls_among_ranks: bool,
    /// By process: the threads that are working in a parallel region, and until when.
    workers: FxHashMap<ProcessId, Vec<(Nanos, ThreadId)>>,
    /// By process: until when the GIL is held, and by which thread.
    gil_holds: FxHashMap<ProcessId, (Nanos, ThreadId)>,
    /// By process: the work that is running, in order of its start.
    work: FxHashMap<ProcessId, Vec<(Nanos, DeviceId, LabelId)>>,
}

impl<'a> States<'a> {
    pub fn new(index: &'a ThreadIndex<'a>, Reach { window, threads, ranges, gpu_work }: Reach<'a>) -> Self {
        let catalog = index.catalog;
        let is_wanted = move |track: &Track| match track.kind {
            Kind::CALL | Kind::SWITCH | Kind::SAMPLE => threads(track.thread),
            Kind::RANGE if is_gil_track(catalog, track) => threads(track.thread),
            Kind::RANGE => recorded::names_work(catalog, track) && ranges(track.thread),
            Kind::GPU => gpu_work,
            _ => false,
        };
        let kinds: FxHashSet<_> =
            catalog.tracks().filter(|(_, track)| is_wanted(track)).map(|(_, track)| track.kind).collect();
        let mut states = Self {
            index,
            events: Merge::new(
                index.trace,
                Order::Start,
                window,
                move |kind| kinds.contains(&kind),
                is_wanted,
            ),
            next: None,
            places: vec![0; index.thread_count()],
            threads: vec![ThreadState::default()],
            waiting_stacks: WaitingStacks::default(),
            has_switches: recorded::has_track(catalog, Kind::SWITCH),
            has_calls_among_ranks: catalog
                .tracks()
                .any(|(_, track)| recorded::has_calls_for(catalog, track, Role::Communicate)),
            workers: FxHashMap::default(),
            gil_holds: FxHashMap::default(),
            work: FxHashMap::default(),
        };
        states.read_next();
        states
    }

    fn read_next(&mut self) {
        let catalog = self.index.catalog;
        self.next = self.events.next_event().map(|(segment, event)| {
            let (track, stack) = (&catalog[segment.track], || segment.stack(&event).unwrap_or_default());
            let label = ApiLabel::of(track, &event);
            let change = match track.kind {
                Kind::SWITCH => {
                    Change::State(catalog[event.label].class, segment.thread(&event).unwrap_or_default())
                }
                Kind::SAMPLE => Change::Sample(stack(), catalog.sample_weight(event.label)),
                Kind::GPU => Change::Work(track.process, track.device),
                Kind::RANGE if is_gil_track(catalog, track) => Change::Gil(range_kind(catalog, event.label)),
                Kind::RANGE => Change::Range(label),
                _ if catalog.is_from(track, ApiKind::Blocking) => Change::Blocking(label, stack()),
                _ => Change::Api(label),
            };
            Next { thread: track.thread, change, event }
        });
    }

    /// A thread that has had no event has the default state, with no id.
    #[inline]
    pub fn of(&self, thread: ThreadId) -> &ThreadState {
        &self.threads[self.places[self.index.last_id(thread).0 as usize] as usize]
    }

    #[inline]
    pub fn of_mut(&mut self, thread: ThreadId) -> &mut ThreadState {
        let place = &mut self.places[self.index.last_id(thread).0 as usize];
        if *place == 0 {
            *place = self.threads.len() as u32;
            self.threads.push(ThreadState::default());
        }
        &mut self.threads[*place as usize]
    }

    /// Applies the next event, and reads the one after it.
    pub fn advance(&mut self) {
        let (Some(Next { thread, change, event }), index) = (self.next, self.index) else { return };
        self.read_next();
        let shown = match change {
            Change::Work(process, device) => {
                let running = self.work.entry(process).or_default();
                running.retain(|&(end, ..)| end > event.start);
                if running.len() < MAX_WORK_AT_ONCE && index.catalog[event.label].class.is_known() {
                    running.push((event.end, device, event.label));
                }
                return;
            }
            Change::Gil(Some(RangeKind::LockHold)) => {
                self.gil_holds.insert(index.catalog[thread].process, (event.end, thread));
                return;
            }
            Change::Api(call) if index.role(call).is_some_and(Role::runs_own_code) => {
                let workers = self.workers.entry(index.catalog[thread].process).or_default();
                workers.retain(|&(end, _)| end > event.start);
                workers.extend((index.role(call) == Some(Role::Work)).then_some((event.end, thread)));
                self.of_mut(thread).id = thread;
                return;
            }
            Change::Sample(stack, _) | Change::Blocking(_, stack)
                if stack != StackId::NONE && !self.has_calls_among_ranks =>
            {
                let until = match change {
                    Change::Sample(..) if self.has_switches => Nanos::MAX,
                    Change::Sample(_, weight) => Nanos(event.start.0.saturating_add(weight)),
                    _ => event.end,
                };
                Some((stack, self.waiting_stacks.has(index.catalog, stack).then_some(until)))
            }
            _ => None,
        };
        let state = self.of_mut(thread);
        state.id = thread;
        shown.into_iter().for_each(|(stack, until)| state.rank_wait.see_stack(stack, until));
        match change {
            // The outer of two calls is the one that the program made.
            Change::Api(call) if event.end > state.api.0 => {
                state.api = (event.end, call);
                state.spinning =
                    index.role(call).filter(|role| matches!(role, Role::Communicate | Role::Barrier));
                state.waits_for_gpu = match index.role(call) {
                    Some(Role::Sync | Role::Copy | Role::Present) => true,
                    role => role == Some(Role::Launch) && event.duration() >= SLOW_LAUNCH_NS,
                };
            }
            Change::Blocking(call, stack) if event.end > state.blocking.0 => {
                state.blocking = (event.end, call, stack)
            }
            Change::State(class, waker) => {
                (state.state, state.state_start) = ((event.end, class, waker), event.start);
                state.rank_wait.see_state(class, event.duration());
            }
            Change::Gil(Some(RangeKind::LockWait)) => state.gil_wait = event.end,
            Change::Range(label) => {
                state.range(event.start);
                state.ranges.push((event.end, label));
            }
            _ => {}
        }
    }

    /// A state is written when it ends. So in a trace with no end, a thread's last one is missing, however long it was.
    pub fn is_past_its_record(&self, thread: ThreadId, now: Nanos) -> bool {
        let state = self.of(thread);
        self.has_switches
            && state.state.1 != Class::PLAIN
            && state.state.0 <= now
            && self.index.trace.is_truncated()
    }

    /// The thread that holds the GIL of this one's process, and until when.
    pub fn gil_holder(&self, thread: ThreadId, now: Nanos) -> Option<(Nanos, ThreadId)> {
        self.gil_holds.get(&self.index.catalog[thread].process).copied().filter(|&(end, _)| end > now)
    }

    /// For a thread at a team's barrier: the thread that will work longest of those that have not come, and until when.
    pub fn last_worker(&self, thread: ThreadId, now: Nanos) -> Option<(Nanos, ThreadId)> {
        let is_waiting = |thread| self.of(thread).is_in(Role::Barrier, now);
        let workers = is_waiting(thread).then(|| self.workers.get(&self.index.catalog[thread].process))??;
        workers.iter().copied().filter(|&(end, worker)| end > now && !is_waiting(worker)).max()
    }

    /// What the GPUs are running for a thread's process, and until when. Of several things, it is the most particular.
    pub fn gpu_work(&self, thread: ThreadId, now: Nanos) -> Option<(Nanos, Activity)> {
        let catalog = self.index.catalog;
        // A frame's span on the GPU also covers the time that its launches take, so it is no cause of a slow one.
        let is_launch = self.index.role(self.of(thread).call()) == Some(Role::Launch);
        let can_be_cause = |label: LabelId| !is_launch || is_command(catalog[label].class);
        let all = self.work.get(&catalog[thread].process)?.iter();
        let running = all.filter(|&&(end, _, label)| end > now && can_be_cause(label));
        let &(end, device, label) = running.max_by_key(|&&(.., label)| {
            let label = &catalog[label];
            let is_single = !matches!(label.class, Class::SUBMIT | Class::FRAME);
            (is_single, is_command(label.class), !communicates(catalog, label), !is_memory(label.class))
        })?;
        Some((end, Activity::Gpu(device, label)))
    }
}
