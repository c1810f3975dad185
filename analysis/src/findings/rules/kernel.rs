//! `one-kernel`: the time is inside one kernel, where a timeline cannot see.

use crate::findings::Finding;
use crate::findings::device::{Subject, Work};
use crate::findings::evidence::Toll;
use crate::findings::survey::Survey;
use crate::findings::words::{brief, counted, share, time};
use crate::reports::busy::communicates;
use rustc_hash::FxHashMap;
use trace_format::{Class, LabelId, Nanos, Window};

/// Each with the end of its last instance, since instances on several queues overlap.
#[derive(Default)]
pub struct Kernels(FxHashMap<LabelId, (Toll, Nanos)>);

impl Kernels {
    pub fn see(&mut self, work @ Work { event, .. }: &Work) {
        if work.class == Class::KERNEL {
            let (toll, reach) = self.0.entry(event.label).or_default();
            toll.add(
                event.end.since(event.start.max(*reach)),
                Window { from: event.start, to: event.end },
                work.thread(),
            );
            *reach = event.end.max(*reach);
        }
    }

    pub fn findings(self, survey: &Survey, gpu: &Subject) -> Vec<Finding> {
        let large = self.0.into_iter().filter(|(_, (toll, _))| Survey::matters(toll.time, 60, gpu.steady));
        let found = large.map(|(label, (toll, _))| {
            let cause = format!("{} spent {} of the steady state inside one kernel, {}", gpu.name, share(toll.time, gpu.steady), brief(survey.name(label)));
            let advice = match communicates(survey.catalog, &survey.catalog[label]) {
                true => "it waits for other GPUs; give `trace analyze` every rank's trace, to find the one that is late",
                false => "look inside it with a kernel profiler, such as Nsight Compute",
            };
            toll.finding("one-kernel", cause, vec![format!("{} of {} each", counted(toll.count, "run"), time(toll.time / toll.count))], advice)
        });
        found.collect()
    }
}
