//! Calls and GPU work that a driver reports after the fact, in any order, joined by their correlation ids.
//!
//! Ids rise, so recent calls sit in a table by id, and work that came first waits in a queue. Both are
//! bounded however many launches there are, and work whose call never comes is still written, without it.

use crate::output::{EventSink, Owner};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use trace_format::{
    Arg, CatalogWriter, Kind, LabelId, Launch, Nanos, ProcessId, StackId, ThreadId, TrackId, Value,
};
use trace_vocabulary::{Api, ArgKey};

const REMEMBERED_CALLS: usize = 1 << 18;
const MAX_WAITING: usize = 1 << 17;
/// How long work waits for its call.
const MAX_WAIT_NS: u64 = 2_000_000_000;

pub struct Work {
    pub api: Api,
    /// `None` for a synchronisation, which belongs to the thread that made the call.
    pub queue: Option<TrackId>,
    pub label: LabelId,
    pub start: Nanos,
    pub end: Nanos,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub launch: Launch,
    /// It only asked whether work had finished, so the synchronisation that is reported for it is no wait.
    pub is_poll: bool,
}

struct Waiting {
    correlation: u64,
    work: Work,
    arg_count: usize,
    since: Nanos,
}

fn place_of(correlation: u64) -> usize {
    Api::serial_of(correlation) as usize % REMEMBERED_CALLS
}

#[derive(Default)]
pub struct Correlator {
    /// A call stays after it is matched, since a graph's has many pieces of work.
    calls: Vec<Option<(u64, Call)>>,
    /// The Python stacks of calls that are yet to be reported, in the same places.
    stacks: Vec<(u64, StackId)>,
    newest_call: u64,
    waiting: VecDeque<Waiting>,
    waiting_args: VecDeque<Arg>,
    /// When the rings were last drained.
    now: Nanos,
    tracks: FxHashMap<(ThreadId, Kind, Api), TrackId>,
    /// By queue: where its last work ended as reported, and as written.
    last_ends: FxHashMap<TrackId, (Nanos, Nanos)>,
}

impl Correlator {
    /// One that any ring of the process may write whole spans to.
    pub fn track(&mut self, owner: Owner, kind: Kind, api: Api, sink: &mut EventSink) -> TrackId {
        *self
            .tracks
            .entry((owner.thread, kind, api))
            .or_insert_with(|| sink.catalog.add_track(owner, kind, api.into(), ""))
    }

    pub fn expect_call(&mut self, correlation: u64, stack: StackId) {
        let place = place_of(correlation);
        self.stacks.resize(self.stacks.len().max(place + 1), (0, StackId::NONE));
        self.stacks[place] = (correlation, stack);
    }

    pub fn call(
        &mut self,
        api: Api,
        owner: Owner,
        correlation: u64,
        reported @ Call { launch: call, .. }: Call,
        args: &mut Vec<Arg>,
        sink: &mut EventSink,
    ) {
        let track = self.track(owner, Kind::CALL, api, sink);
        args.push(Arg::correlation(correlation));
        let place = place_of(correlation);
        let stack =
            self.stacks.get(place).filter(|&&(id, stack)| id == correlation && stack != StackId::NONE);
        args.extend(stack.map(|&(_, stack)| Arg::stack(stack)));
        sink.span(track, call.label, call.start, call.end, false, args);
        sink.tally.api[api as usize] += 1;
        self.calls.resize(self.calls.len().max(place + 1), None);
        // A driver call inside a runtime call has the same id, and the outer one is the launch.
        let is_inside = |Call { launch: known, .. }| call.start <= known.start && known.end <= call.end;
        if self.find(correlation).is_none_or(is_inside) {
            self.calls[place] = Some((correlation, reported));
        }
        self.newest_call = correlation;
        self.write_waiting(owner.process, args, sink, false);
    }

    fn find(&self, correlation: u64) -> Option<Call> {
        self.calls.get(place_of(correlation))?.filter(|&(id, _)| id == correlation).map(|(_, call)| call)
    }

    pub fn work(
        &mut self,
        process: ProcessId,
        correlation: u64,
        work: Work,
        args: &mut Vec<Arg>,
        sink: &mut EventSink,
    ) {
        args.push(Arg::correlation(correlation));
        if let Some(call) = self.find(correlation).filter(|_| self.waiting.is_empty()) {
            return self.write(process, work, Some(call), args, sink);
        }
        self.waiting.push_back(Waiting { correlation, work, arg_count: args.len(), since: self.now });
        self.waiting_args.extend(&args[..]);
        self.write_waiting(process, args, sink, false);
    }

    /// Writes, in order, the work whose call has come or is not going to. `args` is scratch space.
    fn write_waiting(
        &mut self,
        process: ProcessId,
        args: &mut Vec<Arg>,
        sink: &mut EventSink,
        is_last: bool,
    ) {
        while let Some(front) = self.waiting.front() {
            let call = self.find(front.correlation);
            // Waiting any longer would let the calls of those behind it be forgotten.
            let overtaken = Api::serial_of(self.newest_call)
                .saturating_sub(Api::serial_of(front.correlation))
                > REMEMBERED_CALLS as u64 / 2;
            let has_waited_enough = is_last
                || overtaken
                || self.waiting.len() > MAX_WAITING
                || self.now.since(front.since) > MAX_WAIT_NS;
            let Some(front) = self.waiting.pop_front_if(|_| call.is_some() || has_waited_enough) else {
                return;
            };
            args.clear();
            args.extend(self.waiting_args.drain(..front.arg_count));
            self.write(process, front.work, call, args, sink);
        }
    }

    fn write(
        &mut self,
        process: ProcessId,
        work: Work,
        call: Option<Call>,
        args: &mut Vec<Arg>,
        sink: &mut EventSink,
    ) {
        if work.queue.is_none() && call.is_some_and(|call| call.is_poll) {
            return;
        }
        let (Work { api, queue, label, start, end }, call) = (work, call.map(|call| call.launch));
        let Some(queue) = queue else {
            let track = self.track(
                Owner { process, thread: call.map_or(ThreadId::NONE, |call| call.thread) },
                Kind::RANGE,
                api,
                sink,
            );
            sink.tally.api[api as usize] += 1;
            return sink.span(track, label, start, end, false, args);
        };
        // The driver's mapping of GPU time to ours can be off by microseconds, but its durations are right. So work that
        // seems to start before its launch is moved later whole, and so is any next piece that it would then overlap.
        let (reported, written) = self.last_ends.entry(queue).or_default();
        let behind = if start >= *reported { written.since(start) } else { 0 };
        let late = call.map_or(0, |call| call.start.since(start)).max(behind);
        (*reported, *written) = (end, Nanos(end.0 + late));
        if late > 0 {
            args.push(Arg::new(sink.catalog.text(ArgKey::ShiftedNs.name()), Value::Unsigned(late)));
        }
        let (start, end) = (Nanos(start.0 + late), Nanos(end.0 + late));
        args.extend(call.iter().flat_map(|call| call.args(start)));
        sink.span(queue, label, start, end, false, args);
        sink.tally.gpu += 1;
    }

    /// `threads` are those that the process still has.
    pub fn keep_ids(&mut self, threads: &FxHashSet<ThreadId>, catalog: &mut CatalogWriter) {
        self.tracks.retain(|(thread, ..), _| *thread == ThreadId::NONE || threads.contains(thread));
        for (_, Call { launch: call, .. }) in self.calls.iter().flatten() {
            catalog.keep_thread(call.thread);
            catalog.keep_label(call.label);
        }
        for &(_, stack) in &self.stacks {
            catalog.keep_stack(stack);
        }
        for waiting in &self.waiting {
            catalog.keep_label(waiting.work.label);
        }
        catalog.keep_args(&self.waiting_args);
    }

    /// Writes the work that has waited long enough or, if this `is_last`, all of it.
    pub fn give_up_waiting(&mut self, process: ProcessId, sink: &mut EventSink, is_last: bool) {
        self.now = sink.clock.now();
        self.write_waiting(process, &mut Vec::new(), sink, is_last);
    }
}
