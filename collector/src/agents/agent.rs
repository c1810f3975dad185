//! What all the rings of one process share, whichever workers have them.

use super::async_ranges::AsyncRanges;
use super::call_stacks::CallStacks;
use super::evidence::Evidence;
use super::gpu::Queues;
use super::listener::SharedMemory;
use super::reported::Correlator;
use super::surface::Surface;
use crate::modules::PublishedMaps;
use crate::output::{Catalog, EventSink, Owner, WatchId};
use crate::threads::Threads;
use rustc_hash::FxHashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use trace_format::Nanos;
use trace_ringbuf::{LossReader, Losses};
use trace_vocabulary::{Api, LossCause};

/// Whatever one thread of a program can begin and another finish. Ranges and calls need none of it.
#[derive(Default)]
pub struct ProcessState {
    pub async_ranges: AsyncRanges,
    pub queues: Queues,
    pub correlator: Correlator,
    pub surfaces: FxHashMap<(Api, u64), Surface>,
    /// The program is between `cudaProfilerStart` and `cudaProfilerStop`, and somebody is watching for that.
    pub profiler: Option<WatchId>,
    pub evidence: Evidence,
    /// Of the losses that belong to no ring.
    losses: LossReader,
}

pub struct Agent {
    pub memory: Arc<SharedMemory>,
    pub threads: Arc<Threads>,
    pub maps: PublishedMaps,
    /// It has sent more than blocking calls.
    pub has_own_events: AtomicBool,
    state: Mutex<ProcessState>,
    call_stacks: Mutex<CallStacks>,
}

impl Agent {
    pub fn new(
        memory: Arc<SharedMemory>,
        threads: Arc<Threads>,
        maps: PublishedMaps,
        evidence: Evidence,
    ) -> Self {
        let state = Mutex::new(ProcessState { evidence, ..ProcessState::default() });
        Self { memory, threads, maps, has_own_events: false.into(), state, call_stacks: Mutex::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, ProcessState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn call_stacks(&self) -> MutexGuard<'_, CallStacks> {
        self.call_stacks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes what lies in the arena outside its rings, and writes the GPU work that has waited long enough for its
    /// launch.
    pub fn poll(&self, sink: &mut EventSink, is_last: bool) {
        let (arena, state) = (self.memory.arena(), &mut *self.state());
        state.async_ranges.fetch_parked(&arena, sink, is_last);
        state.correlator.give_up_waiting(self.threads.process, sink, is_last);
        report_losses(&mut state.losses, arena.losses(), Owner::process(self.threads.process), sink, is_last);
    }

    /// Writes whatever is unfinished as open at `at`, and goes on following it.
    pub fn checkpoint_open_spans(&self, at: Nanos, sink: &mut EventSink) {
        let state = self.state();
        state.async_ranges.checkpoint_open_spans(at, sink);
        for surface in state.surfaces.values() {
            surface.write(at, true, sink);
        }
    }

    pub fn keep_ids(&self, catalog: &Catalog) {
        let (threads, mut state, call_stacks) = (self.threads.ids(), self.state(), self.call_stacks());
        catalog.with(|catalog| {
            state.async_ranges.keep_ids(catalog);
            state.correlator.keep_ids(&threads, catalog);
            call_stacks.keep_ids(catalog);
        });
    }

    /// Cuts whatever is still open at `end`.
    pub fn finish(&self, end: Nanos, sink: &mut EventSink) -> Evidence {
        let (arena, mut state) = (self.memory.arena(), std::mem::take(&mut *self.state()));
        state.async_ranges.finish(sink, end);
        state.queues.finish(&sink.catalog);
        for surface in state.surfaces.into_values() {
            sink.notices.end(surface.watched, end);
        }
        sink.notices.end(state.profiler, end);
        for api in Api::ALL.into_iter().filter(|&api| arena.in_flight(api) > 0) {
            let owner = Owner::process(self.threads.process);
            sink.lose(owner, api.into(), LossCause::InFlight, arena.in_flight(api), (end, end));
        }
        state.evidence
    }
}

pub fn report_losses(
    reader: &mut LossReader,
    losses: Losses,
    owner: Owner,
    sink: &mut EventSink,
    is_last: bool,
) {
    for loss in reader.take_new(losses, is_last) {
        let between = (sink.clock.of_ticks(loss.since), sink.clock.of_ticks(loss.until));
        sink.lose(owner, loss.api.into(), loss.cause, loss.count, between);
    }
}
