//! Turns the kernel's samples into events, each with its stack and its weight.

use crate::kernel::Sample;
use crate::output::{EventSink, Owner};
use crate::processes::Process;
use crate::stacks::{StackCapture, StackEvent, StackResolver};
use rustc_hash::FxHashMap;
use trace_format::{Arg, CatalogWriter, Class, Kind, LabelId, Nanos, TrackId, Value};
use trace_vocabulary::{ArgKey, Source};

pub struct Sampler {
    pub stacks: StackResolver,
    /// By tid.
    tracks: FxHashMap<u32, (Owner, TrackId)>,
    /// By weight. The weight is an argument of the label, so it adds nothing to each sample.
    labels: FxHashMap<u64, LabelId>,
    /// While no capture window is open or due, samples are dropped without being unwound.
    pub is_paused: bool,
    /// Samples that weigh less than this are dropped, from this time on.
    min_weight: (u64, Nanos),
}

impl Sampler {
    pub fn new(stacks: StackResolver) -> Self {
        Self {
            stacks,
            tracks: FxHashMap::default(),
            labels: FxHashMap::default(),
            is_paused: false,
            min_weight: (0, Nanos::MAX),
        }
    }

    pub fn add(&mut self, sample: Sample, at: Nanos, process: &Process, sink: &mut EventSink) {
        let (Sample { task, weight_ns, chain, registers, stack }, (min_weight_ns, since)) =
            (sample, self.min_weight);
        if weight_ns >= min_weight_ns || at < since {
            let capture = StackCapture { chain, registers, stack, interpreter: &[] };
            self.add_capture(task.tid, (at, weight_ns), capture, process, sink);
        }
    }

    pub fn add_capture(
        &mut self,
        tid: u32,
        (at, weight_ns): (Nanos, u64),
        capture: StackCapture,
        process: &Process,
        sink: &mut EventSink,
    ) {
        if self.is_paused {
            return;
        }
        let thread = process.threads.get(tid);
        if thread.ended.is_some() {
            return;
        }
        let (owner, catalog) = (process.threads.owner(thread), &sink.catalog);
        let (known_owner, track) = self.tracks.entry(tid).or_default();
        if *known_owner != owner {
            *known_owner = owner;
            *track = catalog.add_track(owner, Kind::SAMPLE, Source::Cpu, "");
        }
        let label = *self.labels.entry(weight_ns).or_insert_with(|| {
            let weight = Arg::new(catalog.text(ArgKey::WeightNs.name()), Value::Unsigned(weight_ns));
            catalog.label("sample", Class::PLAIN, &[weight])
        });
        let event = StackEvent { track: *track, label, start: at, end: None, open: false };
        self.stacks.add(event, &[], capture, (process.maps.spaces(), process.maps.published()), sink);
        sink.tally.samples += 1;
        sink.tally.sampled_ns += weight_ns;
    }

    /// Call it when `--max-overhead` switches to the slower sampling event. An exec enables the faster event again
    /// until the recorder disables it. Its samples from that gap are dropped, so that the time is not counted twice.
    pub fn drop_samples_lighter_than(&mut self, weight_ns: u64, since: Nanos) {
        self.min_weight = (weight_ns, since);
    }

    pub fn keep_ids(&self, catalog: &mut CatalogWriter) {
        for &(_, track) in self.tracks.values() {
            catalog.keep_track(track);
        }
        self.stacks.keep_ids(catalog);
    }

    pub fn forget_thread(&mut self, tid: u32) {
        self.tracks.remove(&tid);
    }
}
