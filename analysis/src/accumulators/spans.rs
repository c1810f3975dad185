//! The durations of ranges, calls and GPU work, by source and label.
//!
//! Labels of the same name and class are added up across traces as they come, so many ranks take no more room than one.

use super::batches::{self, Batches};
use crate::distribution::Distribution;
use crate::scan::{Accumulator, Context, Detail, Scan};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use trace_format::{Catalog, Class, Durations, Event, Kind, LabelId, Segment, TextId};

pub type RangeTimes = SpanTimes<{ Kind::RANGE.0 }>;
pub type CallTimes = SpanTimes<{ Kind::CALL.0 }>;
pub type GpuTimes = SpanTimes<{ Kind::GPU.0 }>;

/// The spans of one label, and of those like it in other traces.
#[derive(Default)]
pub struct LabelTimes {
    /// The index of the trace whose ids these two are.
    input: usize,
    source: TextId,
    pub label: LabelId,
    pub durations: Distribution,
    /// How many never ended. They are not among the durations.
    pub open: u64,
    /// How long the longest of those had lasted.
    pub longest_open: u64,
}

/// The spans of one source.
#[derive(Default)]
struct SourceTimes {
    /// The index of the trace that is being read.
    input: usize,
    /// By that trace's label id: its index in `labels`, plus 1.
    indexes: Vec<u32>,
    /// The same by the hash of a label's [`identity`], when there are several traces.
    by_identity: FxHashMap<u64, u32>,
    labels: Vec<LabelTimes>,
}

/// The spans of the tracks whose kind has the code `KIND`.
#[derive(Default)]
pub struct SpanTimes<const KIND: u8> {
    sources: FxHashMap<Box<str>, SourceTimes>,
    /// A distribution takes many durations at once far more cheaply than one at a time, so they wait in these.
    buffers: Vec<Buffer>,
    batches: Option<Batches>,
}

/// There are this many small buffers, each for one label at a time. All are emptied after each segment.
const SHARED_BUFFERS: usize = 64;
const BUFFERED: usize = 64;

/// Its size is not a power of two, which would make all the buffers compete for a few lines of the cache.
#[derive(Clone, Copy)]
struct Buffer {
    label: LabelId,
    length: usize,
    durations: [u64; BUFFERED],
}

/// All that reports tell labels apart by.
fn identity(catalog: &Catalog, label: LabelId) -> (&str, &str, Class) {
    let label = &catalog[label];
    (&catalog[label.domain], &catalog[label.name], label.class)
}

impl SourceTimes {
    /// Those of a segment's source, ready for its trace's ids.
    fn of_segment<'s>(sources: &'s mut FxHashMap<Box<str>, Self>, context: &Context) -> &'s mut Self {
        let times = sources.entry(context.catalog[context.track.source].into()).or_default();
        if times.input != context.input {
            times.input = context.input;
            times.indexes.clear();
        }
        times
    }

    fn of(&mut self, label: LabelId, context: &Context) -> &mut LabelTimes {
        let id = label.0 as usize;
        self.indexes.resize(self.indexes.len().max(id + 1), 0);
        if self.indexes[id] == 0 {
            self.indexes[id] = self.find_or_add(label, context);
        }
        &mut self.labels[self.indexes[id] as usize - 1]
    }

    /// Returns the label's index, plus 1.
    fn find_or_add(&mut self, label: LabelId, context: &Context) -> u32 {
        let new = self.labels.len() as u32 + 1;
        if context.inputs.len() > 1 {
            let wanted = identity(context.catalog, label);
            let known = *self.by_identity.entry(FxBuildHasher.hash_one(wanted)).or_insert(new);
            if let Some(times) = self.labels.get(known as usize - 1)
                && identity(context.inputs[times.input].trace.catalog(), times.label) == wanted
            {
                return known;
            }
        }
        let (input, source) = (context.input, context.track.source);
        self.labels.push(LabelTimes { input, source, label, ..LabelTimes::default() });
        new
    }

    /// Takes each span's label and duration.
    #[inline(never)]
    fn add(
        &mut self,
        spans: impl Iterator<Item = (LabelId, u64)>,
        buffers: &mut Vec<Buffer>,
        context: &Context,
    ) {
        buffers.resize(SHARED_BUFFERS, Buffer { label: LabelId::NONE, length: 0, durations: [0; BUFFERED] });
        let buffers = &mut buffers[..SHARED_BUFFERS];
        for (label, duration) in spans {
            let buffer = &mut buffers[label.0 as usize % SHARED_BUFFERS];
            if buffer.label != label || buffer.length >= BUFFERED {
                self.empty(buffer, context);
                buffer.label = label;
            }
            buffer.durations[buffer.length] = duration;
            buffer.length += 1;
        }
        for buffer in buffers.iter_mut().filter(|buffer| buffer.length > 0) {
            self.empty(buffer, context);
        }
    }

    /// The same, but with a buffer for each of the segment's labels, of which there are at most [`batches::MAX_LABELS`].
    #[inline(never)]
    fn add_in_batches(&mut self, spans: &Durations, batches: &mut Batches, context: &Context) {
        batches.for_each(spans, |index, durations| {
            self.of(spans.label(index), context).durations.add(durations, context.budget)
        });
    }

    #[inline(never)]
    fn empty(&mut self, buffer: &mut Buffer, context: &Context) {
        if buffer.length > 0 {
            self.of(buffer.label, context).durations.add(&buffer.durations[..buffer.length], context.budget);
            buffer.length = 0;
        }
    }
}

impl<const KIND: u8> Accumulator for SpanTimes<KIND> {
    fn wants(&self, kind: Kind) -> Detail {
        match kind {
            _ if kind.0 != KIND => Detail::Nothing,
            // Work on a queue can overlap, and then has to be decoded whole anyway.
            Kind::GPU => Detail::Events,
            _ => Detail::Durations,
        }
    }

    fn add(&mut self, context: &Context, _: &Segment, events: &[Event]) {
        let times = SourceTimes::of_segment(&mut self.sources, context);
        let ended = events.iter().filter(|event| !event.open);
        times.add(ended.map(|event| (event.label, event.duration())), &mut self.buffers, context);
        for event in events.iter().filter(|event| event.open) {
            let own = times.of(event.label, context);
            (own.open, own.longest_open) = (own.open + 1, own.longest_open.max(event.duration()));
        }
    }

    fn add_durations(&mut self, context: &Context, spans: &Durations) {
        let times = SourceTimes::of_segment(&mut self.sources, context);
        if spans.label_count() <= batches::MAX_LABELS {
            times.add_in_batches(spans, self.batches.get_or_insert_with(Batches::new), context);
        } else {
            times.add(spans.iter(), &mut self.buffers, context);
        }
    }

    fn spans_traces(&self) -> bool {
        true
    }

    fn finish(&mut self) {
        (self.buffers, self.batches) = (Vec::new(), None);
    }
}

impl<const KIND: u8> SpanTimes<KIND> {
    /// All that a pass found, each with its catalog and its source. A label may come several times.
    pub fn all<'a>(scan: &'a Scan<'a>) -> impl Iterator<Item = (&'a Catalog, TextId, &'a LabelTimes)> {
        let sources = scan.results::<Self>().flat_map(|(.., spans)| spans.sources.values());
        sources
            .flat_map(|source| &source.labels)
            .map(|times| (scan.catalog(times.input), times.source, times))
    }
}
