//! The collector's side of each process's agent: its arena, its rings, and the workers that drain them.

mod agent;
mod async_ranges;
mod call_stacks;
mod context;
mod doorbells;
mod evidence;
mod gpu;
mod listener;
mod names;
mod pool;
mod reported;
mod ring;
mod surface;
mod work;
mod worker;

pub use evidence::{Evidence, MAX_EVIDENCE};
pub use listener::{AgentHello, HelloKind, Listener, SharedMemory};
pub use pool::Parallelism;

use crate::kernel::Task;
use crate::modules::PublishedMaps;
use crate::output::{Catalog, EventSink};
use crate::processes::AgentStatus;
use crate::stacks::{InterpreterFrame, StackResolver};
use crate::threads::Threads;
use agent::Agent;
use context::Context;
use doorbells::{DoorbellThread, Doorbells};
use pool::Pool;
use ring::Ring;
use rustc_hash::FxHashMap;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use trace_format::{Nanos, ProcessId};
use trace_ringbuf::{Detail, GateState};
use trace_vocabulary::Api;
use worker::{FULL_LOAD, Worker};

/// With more processes than this, the recorder takes short sleeps rather than a thread for each doorbell.
const MAX_DOORBELLS: usize = 32;
/// In an arena with less room than this, as under `ulimit -v`, rings could fill before any rang the doorbell.
const MIN_POOL_WORDS: usize = (64 << 20) / 8;

struct OpenAgent {
    agent: Arc<Agent>,
    /// How many of its rings the workers have.
    rings: usize,
    /// As it was before the rings were last looked at.
    gate: GateState,
    /// Started for the first long sleep.
    doorbell: Option<DoorbellThread>,
    /// As last seen.
    library_loads: u64,
}

/// What is left of a process's agents once they have been closed.
#[derive(Default)]
pub struct AgentReport {
    pub evidence: Evidence,
    /// It sent more than blocking calls.
    pub has_own_events: bool,
    pub last_event: Nanos,
}

pub struct Agents {
    /// Whether they were loaded into running processes, and must go idle when we have finished.
    pub are_attached: bool,
    pool: Pool,
    open: FxHashMap<ProcessId, OpenAgent>,
    closed: FxHashMap<ProcessId, AgentReport>,
    /// What every agent is to leave out.
    shed: Vec<Detail>,
    doorbells: Option<Doorbells>,
}

impl Agents {
    /// `stacks` is `None` when calls have none.
    pub fn new(sink: EventSink, stacks: Option<StackResolver>, parallelism: Parallelism) -> Self {
        let (open, closed, shed) = Default::default();
        Self {
            are_attached: false,
            pool: Pool::new(Context::new(sink, stacks), parallelism),
            open,
            closed,
            shed,
            doorbells: None,
        }
    }

    pub fn open(&mut self, memory: Arc<SharedMemory>, threads: Arc<Threads>, maps: PublishedMaps) {
        for &detail in &self.shed {
            memory.arena().gate().shed(detail);
        }
        // A fork that runs a new program is one process with two agents, one after the other.
        let (process, gate) = (threads.process, GateState::default());
        let evidence = self.take_report(process).evidence;
        let agent = Arc::new(Agent::new(memory, threads, maps, evidence));
        self.open.insert(process, OpenAgent { agent, rings: 0, gate, doorbell: None, library_loads: 0 });
    }

    /// Finds the new rings of one process, or of all, and sees how much each ring has waiting.
    fn measure_backlog(&mut self, only: Option<ProcessId>, is_last: bool) {
        let is_wanted = |process: &ProcessId| only.is_none_or(|only| only == *process);
        for (&process, open) in self.open.iter_mut().filter(|(process, _)| is_wanted(process)) {
            let arena = open.agent.memory.arena();
            open.gate = arena.gate().state();
            for index in open.rings..arena.rings_used() {
                self.pool.workers[0]
                    .rings
                    .entry(process)
                    .or_default()
                    .push(Ring::new(open.agent.clone(), index));
                open.rings += 1;
            }
        }
        for worker in &mut self.pool.workers {
            for ring in
                worker.rings.iter_mut().filter(|(process, _)| is_wanted(process)).flat_map(|(_, rings)| rings)
            {
                ring.measure_backlog(&mut worker.context, is_last);
            }
        }
    }

    fn rings_of(&self, process: ProcessId) -> impl Iterator<Item = &Ring> {
        self.pool.workers.iter().filter_map(move |worker| worker.rings.get(&process)).flatten()
    }

    /// Drains the rings for one round. The process table has published every mapping up to `settled`.
    /// Returns the largest backlog that a ring had, in words.
    pub fn drain(&mut self, settled: Nanos) -> usize {
        for (stacks, sink) in self.resolvers() {
            stacks.set_settled(settled);
            stacks.retry(sink);
        }
        self.measure_backlog(None, false);
        let rings = self.pool.workers.iter().flat_map(|worker| worker.all_rings());
        let largest = rings.map(|ring| ring.backlog).max().unwrap_or(0);
        // This also tells each process's GPU work the time, for when it begins to wait for its launch.
        for open in self.open.values() {
            open.agent.poll(&mut self.pool.workers[0].context.sink, false);
        }
        if largest > 0 {
            self.pool.drain();
        }
        largest
    }

    /// Takes what one process's rings have now, but no more than `max_words` of each.
    fn drain_process(&mut self, process: ProcessId, max_words: usize, is_last: bool) {
        self.measure_backlog(Some(process), is_last);
        // A large backlog is shared among the workers.
        while max_words > FULL_LOAD && self.rings_of(process).any(|ring| ring.backlog > FULL_LOAD) {
            self.pool.drain();
        }
        for worker in &mut self.pool.workers {
            let Worker { rings, buffer, context } = &mut **worker;
            for ring in rings.get_mut(&process).into_iter().flatten().filter(|ring| ring.backlog > 0) {
                ring.drain(max_words, buffer, context);
            }
        }
    }

    /// What a process has said up to now. If its program `has_ended`, all that it said is read first.
    pub fn status(&mut self, process: ProcessId, has_ended: bool) -> Option<AgentStatus> {
        let agent = self.open.get(&process)?.agent.clone();
        self.drain_process(process, if has_ended { usize::MAX } else { FULL_LOAD }, false);
        let obstacle_for_children = agent.state().evidence.obstacle_for_children();
        Some(AgentStatus { has_own_events: agent.has_own_events.load(Relaxed), obstacle_for_children })
    }

    /// Takes all that is left. Whatever is still open is cut at `at`, or at the last event if that is later.
    pub fn close(&mut self, process: ProcessId, at: Nanos) {
        let Some(agent) = self.open.get(&process).map(|open| open.agent.clone()) else { return };
        let arena = agent.memory.arena();
        arena.stop();
        // The agent's hot paths read only the gate.
        if self.are_attached {
            [Detail::Ranges, Detail::ApiCalls, Detail::BlockingCalls]
                .into_iter()
                .for_each(|detail| arena.gate().shed(detail));
        }
        self.drain_process(process, usize::MAX, true);
        self.open.remove(&process);
        agent.poll(&mut self.pool.workers[0].context.sink, true);
        let last_event = self.rings_of(process).map(|ring| ring.latest).max().unwrap_or_default();
        let end = at.max(last_event);
        for worker in &mut self.pool.workers {
            for ring in worker.rings.remove(&process).into_iter().flatten() {
                ring.finish(end, &mut worker.context);
            }
        }
        let evidence = agent.finish(end, &mut self.pool.workers[0].context.sink);
        let has_own_events = agent.has_own_events.load(Relaxed);
        self.closed.insert(process, AgentReport { evidence, has_own_events, last_event });
    }

    /// It is empty for a process that never had an agent.
    pub fn take_report(&mut self, process: ProcessId) -> AgentReport {
        self.closed.remove(&process).unwrap_or_default()
    }

    pub fn sinks(&self) -> impl Iterator<Item = &EventSink> {
        self.pool.workers.iter().map(|worker| &worker.context.sink)
    }

    pub fn sinks_mut(&mut self) -> impl Iterator<Item = &mut EventSink> {
        self.pool.workers.iter_mut().map(|worker| &mut worker.context.sink)
    }

    pub fn resolvers(&mut self) -> impl Iterator<Item = (&mut StackResolver, &mut EventSink)> {
        let contexts = self.pool.workers.iter_mut().map(|worker| &mut worker.context);
        contexts.filter_map(|context| Some((context.stacks.as_mut()?, &mut context.sink)))
    }

    /// How much GPU work has been launched, and not yet reported.
    pub fn in_flight(&self) -> u64 {
        let of = |open: &OpenAgent| {
            Api::ALL.map(|api| open.agent.memory.arena().in_flight(api).min(u32::MAX.into()))
        };
        self.open.values().flat_map(of).sum()
    }

    pub fn has_gpu_api(&self) -> bool {
        self.open.values().any(|open| open.agent.state().evidence.has_gpu_api())
    }

    /// Call it after a round. A process is paused only if that emptied its rings, since a trigger may be in them.
    pub fn set_paused(&self, is_paused: bool) {
        for (&process, open) in &self.open {
            let gate = open.agent.memory.arena().gate();
            if !is_paused {
                gate.set_paused(gate.state(), false);
            } else if self.rings_of(process).all(|ring| ring.backlog == 0) {
                gate.set_paused(open.gate, true);
            }
        }
    }

    /// Asks every agent to wake us if it needs to. False when some agent could not wake us, or has something for us already.
    pub fn arm_doorbells(&mut self) -> bool {
        if self.open.len() > MAX_DOORBELLS {
            return false;
        }
        if self.doorbells.is_none() && !self.open.is_empty() {
            self.doorbells = Doorbells::new().ok();
        }
        self.open.values_mut().all(|OpenAgent { agent, doorbell, library_loads, .. }| {
            if doorbell.is_none() {
                *doorbell =
                    self.doorbells.as_ref().and_then(|doorbells| doorbells.listen(&agent.memory).ok());
            }
            let arena = agent.memory.arena();
            arena.doorbell().arm();
            doorbell.is_some()
                && arena.pool_words_left() >= MIN_POOL_WORDS
                && arena.library_loads() == *library_loads
                && !agent.state().evidence.is_confined()
        })
    }

    /// The pids that have loaded a library since the last call.
    pub fn take_library_loaders(&mut self) -> impl Iterator<Item = u32> {
        self.open.values_mut().filter_map(|open| {
            let loads = open.agent.memory.arena().library_loads();
            (std::mem::replace(&mut open.library_loads, loads) != loads).then_some(open.agent.threads.pid)
        })
    }

    /// It is readable when a doorbell has been rung since the last round.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.doorbells.as_ref().map(AsFd::as_fd)
    }

    /// Call it before a round reads anything.
    pub fn clear_doorbells(&self) {
        self.doorbells.iter().for_each(Doorbells::clear);
    }

    /// Has every agent, present and future, leave something out.
    pub fn shed(&mut self, detail: Detail) {
        self.shed.push(detail);
        for open in self.open.values() {
            open.agent.memory.arena().gate().shed(detail);
        }
    }

    /// Writes whatever is unfinished as open at `at`, and goes on following it.
    pub fn checkpoint_open_spans(&mut self, at: Nanos) {
        for worker in &mut self.pool.workers {
            for ring in worker.rings.values_mut().flatten() {
                ring.checkpoint_open_spans(at, &mut worker.context);
            }
        }
        for open in self.open.values() {
            open.agent.checkpoint_open_spans(at, &mut self.pool.workers[0].context.sink);
        }
    }

    pub fn keep_ids(&mut self, catalog: &Catalog) {
        for open in self.open.values() {
            open.agent.keep_ids(catalog);
        }
        catalog.with(|catalog| {
            for worker in &mut self.pool.workers {
                worker.context.stacks.iter().for_each(|stacks| stacks.keep_ids(catalog));
                worker.rings.values_mut().flatten().for_each(|ring| ring.keep_ids(catalog));
            }
        });
    }

    /// Copies the stacks of the calls that have been in progress since `before`, in case a process dies in them.
    pub fn copy_blocked_stacks(
        &mut self,
        before: Nanos,
        python_frames: &dyn Fn(Task) -> Vec<InterpreterFrame>,
    ) {
        for worker in self.pool.workers.iter_mut().filter(|worker| worker.context.stacks.is_some()) {
            let Worker { rings, buffer, context } = &mut **worker;
            for ring in rings.values_mut().flatten() {
                ring.copy_blocked_stack(before, buffer, python_frames, context);
            }
        }
    }
}
