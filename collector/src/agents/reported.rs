//! Calls and GPU work that a driver reports after the fact, in any order, joined by their correlation ids.
//!
//! Both sides wait in two generations, the older of which goes when the newer fills or ages. So memory is
//! bounded however many launches there are, and work whose call never comes is still written, without it.

use crate::timeline::{Owner, Timeline};
use rustc_hash::FxHashMap;
use trace_format::{Arg, Kind, LabelId, Launch, Nanos, ProcessId, ThreadId, TrackId, Value};
use trace_ringbuf::Api;

const GENERATION_ITEMS: usize = 1 << 17;
/// How long work waits for its call, at least.
const PATIENCE_NS: u64 = 2_000_000_000;

pub struct Work {
    pub api: Api,
    /// `None` for a synchronisation, which belongs to the thread that made the call.
    pub queue: Option<TrackId>,
    pub label: LabelId,
    pub start: Nanos,
    pub end: Nanos,
}

type Waiting = (Work, Vec<Arg>);

#[derive(Default)]
pub struct Correlator {
    /// The newer generation first. A call stays after it is matched, since a graph's has many pieces of work.
    calls: [FxHashMap<u64, Launch>; 2],
    waiting: [FxHashMap<u64, Vec<Waiting>>; 2],
    /// How much work is in the newer generation, and when that began.
    newer: (usize, Nanos),
    tracks: FxHashMap<(ThreadId, Kind, Api), TrackId>,
    /// By queue: where its last work ended as reported, and as written.
    last_ends: FxHashMap<TrackId, (Nanos, Nanos)>,
}

impl Correlator {
    fn track(&mut self, owner: Owner, kind: Kind, api: Api, timeline: &mut Timeline) -> TrackId {
        *self
            .tracks
            .entry((owner.thread, kind, api))
            .or_insert_with(|| timeline.add_track(owner, kind, api.name(), ""))
    }

    pub fn call(
        &mut self,
        api: Api,
        owner: Owner,
        correlation: u64,
        call: Launch,
        args: &mut Vec<Arg>,
        timeline: &mut Timeline,
    ) {
        let track = self.track(owner, Kind::CALL, api, timeline);
        args.push(Arg::correlation(correlation));
        timeline.writer.span(track, call.label, call.start, call.end, false, args);
        timeline.tally.api[api as usize] += 1;
        if self.calls[0].len() >= GENERATION_ITEMS {
            self.calls.swap(0, 1);
            self.calls[0].clear();
        }
        // A driver call inside a runtime call has the same id, and the outer one is the launch.
        let known = self.calls[0].entry(correlation).or_insert(call);
        if call.start <= known.start && known.end <= call.end {
            *known = call;
        }
        for generation in 0..2 {
            for (work, mut args) in self.waiting[generation].remove(&correlation).unwrap_or_default() {
                self.write(owner.process, work, Some(call), &mut args, timeline);
            }
        }
    }

    pub fn work(
        &mut self,
        process: ProcessId,
        correlation: u64,
        work: Work,
        args: &mut Vec<Arg>,
        timeline: &mut Timeline,
    ) {
        args.push(Arg::correlation(correlation));
        if let Some(&call) = self.calls.iter().find_map(|calls| calls.get(&correlation)) {
            return self.write(process, work, Some(call), args, timeline);
        }
        self.waiting[0].entry(correlation).or_default().push((work, args.clone()));
        self.newer.0 += 1;
        if self.newer.0 >= GENERATION_ITEMS {
            self.age(process, timeline);
        }
    }

    fn write(
        &mut self,
        process: ProcessId,
        work: Work,
        call: Option<Launch>,
        args: &mut Vec<Arg>,
        timeline: &mut Timeline,
    ) {
        let Work { api, queue, label, start, end } = work;
        let Some(queue) = queue else {
            let track = self.track(
                Owner { process, thread: call.map_or(ThreadId::NONE, |call| call.thread) },
                Kind::RANGE,
                api,
                timeline,
            );
            timeline.tally.api[api as usize] += 1;
            return timeline.writer.span(track, label, start, end, false, args);
        };
        // The driver's mapping of GPU time to ours can be off by microseconds. The duration is what it is sure of.
        // Moving one piece must not put it on top of the next.
        let (reported, written) = self.last_ends.entry(queue).or_default();
        let behind = if start >= *reported { written.since(start) } else { 0 };
        let late = call.map_or(0, |call| call.start.since(start)).max(behind);
        (*reported, *written) = (end, Nanos(end.0 + late));
        args.extend((late > 0).then(|| Arg::new(timeline.text("shifted_ns"), Value::Unsigned(late))));
        let (start, end) = (Nanos(start.0 + late), Nanos(end.0 + late));
        args.extend(call.iter().flat_map(|call| call.args(start)));
        timeline.writer.span(queue, label, start, end, false, args);
        timeline.tally.gpu += 1;
    }

    fn age(&mut self, process: ProcessId, timeline: &mut Timeline) {
        for (work, mut args) in std::mem::take(&mut self.waiting[1]).into_values().flatten() {
            self.write(process, work, None, &mut args, timeline);
        }
        self.waiting.swap(0, 1);
        self.newer = (0, timeline.clock.now());
    }

    /// Writes the work that has waited long enough or, the `last` time, all of it.
    pub fn give_up_waiting(&mut self, process: ProcessId, timeline: &mut Timeline, last: bool) {
        while self.waiting.iter().any(|waiting| !waiting.is_empty())
            && (last || timeline.clock.now().since(self.newer.1) > PATIENCE_NS)
        {
            self.age(process, timeline);
        }
    }
}
