//! CPU samples, counted by stack.

use crate::scan::{Accumulator, Context, Detail};
use rustc_hash::FxHashMap;
use trace_format::{Event, Kind, Segment, StackId, ThreadId};

/// The number of samples, by thread, by stack and by the nanoseconds that each stands for.
#[derive(Default)]
pub struct SampleCounts(pub FxHashMap<(ThreadId, StackId, u64), u64>);

impl Accumulator for SampleCounts {
    fn wants(&self, kind: Kind) -> Detail {
        if kind == Kind::SAMPLE { Detail::Events } else { Detail::Nothing }
    }

    fn add(&mut self, context: &Context, segment: &Segment, events: &[Event]) {
        for sample in events {
            let (stack, weight) =
                (segment.stack(sample).unwrap_or_default(), context.catalog.sample_weight(sample.label));
            *self.0.entry((context.track.thread, stack, weight)).or_default() += 1;
        }
    }
}
