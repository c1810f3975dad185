//! The collector's side of each process's agent.

mod crossings;
mod gpu;
mod listener;
mod names;
mod reported;
mod stream;
#[cfg(any(test, feature = "fuzzing"))]
pub mod trial;
mod work;

pub use listener::{Greeting, Listener, News, SharedMemory};

use crate::diagnosis::Evidence;
use crate::processes::Threads;
use crate::stacks::{Capture, Unstacked};
use crate::tally::Missing;
use crate::timeline::{Owner, Timeline};
use crossings::OpenCrossings;
use gpu::Queues;
use stream::Stream;
use trace_format::Nanos;
use trace_ringbuf::{Api, Arena, GateState, LossReader, Losses};

/// How many words one ring may give in a round, so that a busy ring cannot starve the rest.
const TURN_WORDS: usize = 1 << 18;

/// What the rings of one process share while they are drained.
pub struct Context<'a> {
    pub timeline: &'a mut Timeline,
    pub threads: &'a mut Threads,
    pub evidence: &'a mut Evidence,
    /// Calls that are waiting for their stacks.
    pub blocked: &'a mut Vec<(Unstacked, Capture)>,
}

#[derive(Default)]
struct Shared {
    crossings: OpenCrossings,
    queues: Queues,
    correlator: reported::Correlator,
    surfaces: rustc_hash::FxHashMap<(Api, u64), work::Surface>,
    /// The program is between `cudaProfilerStart` and `cudaProfilerStop`.
    profiler: Option<crate::windows::Token>,
}

pub struct Agent {
    memory: SharedMemory,
    streams: Vec<Stream>,
    losses: LossReader,
    shared: Shared,
    /// As it was before the rings were last drained. `None` when that did not empty them.
    gate: Option<GateState>,
}

impl Agent {
    pub fn new(memory: SharedMemory) -> Self {
        Self {
            memory,
            streams: Vec::new(),
            losses: LossReader::default(),
            shared: Shared::default(),
            gate: None,
        }
    }

    /// Gives each ring a turn, or if it is the `last` time, empties it. Returns the largest backlog, in words.
    pub fn drain(&mut self, context: &mut Context, buffer: &mut Vec<u64>, last: bool) -> usize {
        let arena = self.memory.arena();
        let gate = arena.gate().state();
        self.streams
            .extend((self.streams.len()..arena.rings_used()).map(|index| Stream::new(arena.consumer(index))));
        // Also tells it the time, for the work that is about to begin waiting.
        self.shared.correlator.give_up_waiting(context.threads.process, context.timeline, false);
        let most = if last { usize::MAX } else { TURN_WORDS };
        let backlogs = self
            .streams
            .iter_mut()
            .map(|stream| stream.drain(&arena, context, &mut self.shared, buffer, most));
        let largest = backlogs.max().unwrap_or(0);
        self.gate = (largest <= most).then_some(gate);
        self.shared.crossings.fetch_parked(&arena, context.timeline, last);
        self.shared.correlator.give_up_waiting(context.threads.process, context.timeline, last);
        let owner = Owner { process: context.threads.process, ..Owner::default() };
        report_losses(&mut self.losses, arena.losses(), owner, context.timeline, last);
        largest
    }

    /// How much GPU work has been launched, and not yet reported.
    pub fn in_flight(&self) -> u64 {
        Api::ALL.map(|api| self.memory.arena().in_flight(api).min(u32::MAX.into())).iter().sum()
    }

    /// A pause waits until the rings have been emptied, since a trigger may be in them.
    pub fn set_paused(&self, paused: bool) {
        let gate = self.memory.arena().gate();
        self.gate
            .filter(|_| paused)
            .or((!paused).then(|| gate.state()))
            .inspect(|&before| gate.set_paused(before, paused));
    }

    /// Writes whatever is unfinished as open at `at`, and goes on following it. Nested ranges need no such help.
    pub fn glimpse(&mut self, at: Nanos, context: &mut Context) {
        let arena = self.memory.arena();
        self.streams.iter_mut().for_each(|stream| stream.glimpse(&arena, at, context));
        self.shared.crossings.glimpse(at, context.timeline);
        self.shared.surfaces.values().for_each(|surface| surface.write(at, true, context.timeline));
    }

    /// Copies the stacks of calls that have lasted `at_least_ns`, in case the process dies in them.
    pub fn copy_blocked_stacks(
        &mut self,
        pid: u32,
        at_least_ns: u64,
        buffer: &mut Vec<u64>,
        timeline: &mut Timeline,
    ) {
        let (arena, before) =
            (self.memory.arena(), Nanos(timeline.clock.now().0.saturating_sub(at_least_ns)));
        self.streams
            .iter_mut()
            .for_each(|stream| stream.copy_blocked_stack(&arena, pid, before, buffer, timeline));
    }

    /// Takes all that is left. Whatever is still open is cut at `end`, or at the last event if that is later.
    pub fn finish(mut self, context: &mut Context, buffer: &mut Vec<u64>, end: Nanos) -> Nanos {
        self.memory.arena().stop();
        self.drain(context, buffer, true);
        let arena: Arena = self.memory.arena();
        let end = self.streams.iter().map(Stream::latest).fold(end, Nanos::max);
        self.streams.iter_mut().for_each(|stream| stream.finish(&arena, context, end));
        self.shared.crossings.finish(context.timeline, end);
        self.shared.queues.finish(context.timeline);
        self.shared.surfaces.values_mut().for_each(|surface| surface.stop_watching(end, context.timeline));
        self.shared.profiler.inspect(|&token| context.timeline.watch.end(token, end));
        let owner = Owner { process: context.threads.process, ..Owner::default() };
        for api in Api::ALL.into_iter().filter(|&api| arena.in_flight(api) > 0) {
            context.timeline.lose(owner, api.name(), Missing::InFlight, arena.in_flight(api), (end, end));
        }
        end
    }
}

fn report_losses(reader: &mut LossReader, losses: Losses, owner: Owner, timeline: &mut Timeline, last: bool) {
    for loss in reader.news(losses, last) {
        let between = (timeline.clock.of_ticks(loss.since), timeline.clock.of_ticks(loss.until));
        timeline.lose(owner, loss.api.name(), Missing::Agent(loss.cause), loss.count, between);
    }
}
