//! Infers who ended each long wait, for a trace that has no wake-ups because it was recorded without privileges.
//!
//! Only a thread of the same process can end a wait for a lock or a condition, and only by running. A wait for input is ended
//! by a write, and a wait for a child by its exit. Any other wait is left unexplained.
//!
//! A trace with wake-ups has one such gap too. Over loopback TCP, the reader is woken by a soft interrupt that runs inside
//! the writer's call. So a write that was under way at that very moment is what woke it.

use super::index::ThreadIndex;
use super::slice::ApiLabel;
use super::states::{Change, Next, Reach, States};
use crate::recorded;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use trace_format::{Class, Kind, LabelId, Nanos, ThreadId, Window};
use trace_vocabulary::{FactKey, Role, Transfer};

const MIN_WAIT_NS: u64 = 100_000;
/// In a long trace the shortest wait that counts is longer, so that one thread has at most this many.
const WAITS_OF_A_THREAD: u64 = 200_000;
const MAX_WAITS: usize = 1 << 21;
/// A woken thread may wait this long for a CPU. Without wake-ups, that looks like a part of its blocked span.
const MAX_DELAY_NS: u64 = 20_000_000;
/// A thread that leaves its CPU this shortly before another runs has most likely handed it over.
const HANDOVER_NS: u64 = 50_000;
const WRITES_KEPT: usize = 8;

/// By a thread's last id, and the start of its blocked span.
#[derive(Default)]
pub struct GuessedWakers(FxHashMap<(ThreadId, Nanos), ThreadId>);

#[derive(Default)]
struct Recent {
    /// By the label of running on a CPU: the last three turns there.
    turns: FxHashMap<LabelId, [(ThreadId, Window); 3]>,
    writes: VecDeque<(ThreadId, Window)>,
    /// By thread: the call that it is blocked in, or was last.
    calls: FxHashMap<ThreadId, ApiLabel>,
}

impl Recent {
    /// The thread most likely to have ended `wait`, among those that ran at about that time and pass `test`.
    fn runner(&self, wait: Window, test: impl Fn(ThreadId) -> bool) -> Option<ThreadId> {
        let turns = self.turns.values().flatten();
        let near = turns.filter(|(thread, turn)| {
            turn.to > wait.from && wait.to.since(turn.to) <= MAX_DELAY_NS && test(*thread)
        });
        let likeliest = near.min_by_key(|(thread, turn)| {
            let pause = if turn.to > wait.to { HANDOVER_NS } else { wait.to.since(turn.to) };
            (pause, turn.from, *thread)
        });
        likeliest.map(|&(thread, _)| thread)
    }

    /// The other thread that was inside a write when an interrupt ended `wait`.
    fn sender(&self, index: &ThreadIndex, waiter: ThreadId, wait: Window) -> Option<ThreadId> {
        let (catalog, call) = (index.catalog, *self.calls.get(&waiter)?);
        Transfer::of(&catalog[catalog[call.label].name]).filter(|&transfer| transfer != Transfer::Write)?;
        let host = |thread: ThreadId| catalog[catalog[thread].process].host;
        let is_it = |&&(writer, at): &&(ThreadId, Window)| {
            writer != waiter && host(writer) == host(waiter) && at.from > wait.from && at.to >= wait.to
        };
        self.writes.iter().rfind(is_it).map(|&(writer, _)| writer)
    }

    fn waker(&self, index: &ThreadIndex, waiter: ThreadId, wait: Window) -> Option<ThreadId> {
        let (catalog, call) = (index.catalog, *self.calls.get(&waiter)?);
        let process = catalog[waiter].process;
        let is_sibling = |other: ThreadId| other != waiter && catalog[other].process == process;
        let is_ending_child = |other: ThreadId| {
            index.parent_of(other).is_some_and(|parent| index.main_thread(process) == Some(parent))
                && index.trace.end_of(catalog[other].process).since(wait.to) <= MAX_DELAY_NS / 10
        };
        match (Transfer::of(&catalog[catalog[call.label].name]), index.role(call)) {
            (Some(Transfer::Read | Transfer::Poll), _) => {
                let is_it = |&&(writer, Window { from: at, .. }): &&(ThreadId, Window)| {
                    let is_near = catalog[catalog[writer].process].host == catalog[process].host;
                    writer != waiter && is_near && at > wait.from && wait.to.since(at) <= MAX_DELAY_NS
                };
                let writer = self.writes.iter().rfind(is_it).map(|&(writer, _)| writer);
                writer.or_else(|| self.runner(wait, is_ending_child))
            }
            (_, Some(Role::Join)) => {
                self.runner(wait, is_ending_child).or_else(|| self.runner(wait, is_sibling))
            }
            (_, Some(Role::Lock | Role::Await)) => self.runner(wait, is_sibling),
            _ => None,
        }
    }
}

impl GuessedWakers {
    /// Empty for a trace that has too little to go by.
    pub fn find(index: &ThreadIndex, window: Window) -> Self {
        let (catalog, mut found) = (index.catalog, Self::default());
        let can_guess = recorded::has_track(catalog, Kind::SWITCH) && recorded::has_blocking_calls(catalog);
        if !can_guess || catalog.threads().nth(1).is_none() {
            return found;
        }
        let has_wakeups = catalog.fact(FactKey::Wakeups.name()).is_some();
        let span = index.trace.span();
        let shortest = MIN_WAIT_NS.max(window.overlap(span.from, span.to) / WAITS_OF_A_THREAD);
        let reach =
            Reach { window, threads: Box::new(|_| true), ranges: Box::new(|_| false), gpu_work: false };
        let (mut states, mut recent) = (States::new(index, reach), Recent::default());
        while let Some(Next { thread, change, event }) = states.next.filter(|_| found.0.len() < MAX_WAITS) {
            let state = states.of(thread);
            match change {
                Change::State(Class::RUNNING | Class::RUNNABLE, _) if has_wakeups => {
                    let wait = Window { from: state.state_start, to: event.start };
                    if matches!(state.state, (_, Class::BLOCKED, ThreadId::NONE))
                        && wait.to.since(wait.from) >= shortest
                    {
                        let key = (index.last_id(thread), wait.from);
                        found.0.extend(recent.sender(index, thread, wait).map(|sender| (key, sender)));
                    }
                }
                Change::State(Class::RUNNING, _) => {
                    let wait = Window { from: state.state_start, to: event.start };
                    if state.state.1 == Class::BLOCKED && wait.to.since(wait.from) >= shortest {
                        let key = (index.last_id(thread), wait.from);
                        found.0.extend(recent.waker(index, thread, wait).map(|waker| (key, waker)));
                    }
                    let turns = recent.turns.entry(event.label).or_default();
                    *turns = [(thread, Window { from: event.start, to: event.end }), turns[0], turns[1]];
                }
                Change::State(Class::BLOCKED, _) if event.duration() >= shortest => {
                    let (end, call, _) = state.blocking;
                    recent.calls.insert(thread, if end > event.start { call } else { ApiLabel::NONE });
                }
                Change::Blocking(call, _)
                    if Transfer::of(&catalog[catalog[call.label].name]) == Some(Transfer::Write) =>
                {
                    recent.writes.drain(..recent.writes.len().saturating_sub(WRITES_KEPT));
                    recent.writes.push_back((thread, Window { from: event.start, to: event.end }));
                }
                _ => {}
            }
            states.advance();
        }
        found
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn of(&self, thread: ThreadId, blocked_at: Nanos) -> ThreadId {
        self.0.get(&(thread, blocked_at)).copied().unwrap_or_default()
    }
}
