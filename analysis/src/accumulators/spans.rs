//! The durations of ranges, calls and GPU work, by source and label.

use super::batches::{self, Batches};
use crate::distribution::{Budget, Distribution};
use crate::scan::{Accumulator, Context, Detail, Scan};
use rustc_hash::FxHashMap;
use trace_format::{Catalog, Durations, Event, Kind, LabelId, Segment, TextId};

pub type RangeTimes = SpanTimes<{ Kind::RANGE.0 }>;
pub type CallTimes = SpanTimes<{ Kind::CALL.0 }>;
pub type GpuTimes = SpanTimes<{ Kind::GPU.0 }>;

/// The spans of one label.
#[derive(Default)]
pub struct LabelTimes {
    pub label: LabelId,
    pub durations: Distribution,
    /// How many never ended. They are not among the durations.
    pub open: u64,
}

/// The spans of one source.
#[derive(Default)]
struct SourceTimes {
    /// By label id: its index in `labels`, plus 1.
    indexes: Vec<u32>,
    labels: Vec<LabelTimes>,
}

/// The spans of the tracks whose kind has the code `KIND`.
#[derive(Default)]
pub struct SpanTimes<const KIND: u8> {
    sources: FxHashMap<TextId, SourceTimes>,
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

impl SourceTimes {
    fn of(&mut self, label: LabelId) -> &mut LabelTimes {
        self.indexes.resize(self.indexes.len().max(label.0 as usize + 1), 0);
        let index = &mut self.indexes[label.0 as usize];
        if *index == 0 {
            self.labels.push(LabelTimes { label, ..LabelTimes::default() });
            *index = self.labels.len() as u32;
        }
        &mut self.labels[*index as usize - 1]
    }

    /// Takes each span's label and duration.
    #[inline(never)]
    fn add(
        &mut self,
        spans: impl Iterator<Item = (LabelId, u64)>,
        buffers: &mut Vec<Buffer>,
        budget: &Budget,
    ) {
        buffers.resize(SHARED_BUFFERS, Buffer { label: LabelId::NONE, length: 0, durations: [0; BUFFERED] });
        let buffers = &mut buffers[..SHARED_BUFFERS];
        for (label, duration) in spans {
            let buffer = &mut buffers[label.0 as usize % SHARED_BUFFERS];
            if buffer.label != label || buffer.length >= BUFFERED {
                self.empty(buffer, budget);
                buffer.label = label;
            }
            buffer.durations[buffer.length] = duration;
            buffer.length += 1;
        }
        for buffer in buffers.iter_mut().filter(|buffer| buffer.length > 0) {
            self.empty(buffer, budget);
        }
    }

    /// The same, but with a buffer for each of the segment's labels, of which there are at most [`batches::MAX_LABELS`].
    #[inline(never)]
    fn add_in_batches(&mut self, spans: &Durations, batches: &mut Batches, budget: &Budget) {
        batches
            .for_each(spans, |index, durations| self.of(spans.label(index)).durations.add(durations, budget));
    }

    #[inline(never)]
    fn empty(&mut self, buffer: &mut Buffer, budget: &Budget) {
        if buffer.length > 0 {
            self.of(buffer.label).durations.add(&buffer.durations[..buffer.length], budget);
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
        let times = self.sources.entry(context.track.source).or_default();
        let ended = events.iter().filter(|event| !event.open);
        times.add(ended.map(|event| (event.label, event.duration())), &mut self.buffers, context.budget);
        for event in events.iter().filter(|event| event.open) {
            times.of(event.label).open += 1;
        }
    }

    fn add_durations(&mut self, context: &Context, spans: &Durations) {
        let times = self.sources.entry(context.track.source).or_default();
        if spans.label_count() <= batches::MAX_LABELS {
            times.add_in_batches(spans, self.batches.get_or_insert_with(Batches::new), context.budget);
        } else {
            times.add(spans.iter(), &mut self.buffers, context.budget);
        }
    }

    fn finish(&mut self) {
        (self.buffers, self.batches) = (Vec::new(), None);
    }
}

impl<const KIND: u8> SpanTimes<KIND> {
    /// All that a pass found, each with its catalog and its source. A label may come several times.
    pub fn all<'a>(scan: &'a Scan<'a>) -> impl Iterator<Item = (&'a Catalog, TextId, &'a LabelTimes)> {
        scan.results::<Self>().flat_map(|(_, catalog, spans)| {
            spans.sources.iter().flat_map(move |(&source, times)| {
                times.labels.iter().map(move |times| (catalog, source, times))
            })
        })
    }
}
