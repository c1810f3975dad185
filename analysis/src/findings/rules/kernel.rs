//! `one-kernel`: the time is inside one kernel, where a timeline cannot see.

use crate::findings::evidence::Cost;
use crate::findings::finding::Finding;
use crate::findings::rule::{GpuRule, GpuSummary, Work};
use crate::findings::survey::Survey;
use crate::findings::words::{counted, share, short_name, time};
use crate::gpu::work::communicates;
use rustc_hash::FxHashMap;
use trace_format::{Class, LabelId, Nanos, Segment, Window};

/// Each kernel's time, and the end of its last run. Runs on several queues can overlap, and that time counts once.
#[derive(Default)]
pub struct Kernels(FxHashMap<LabelId, (Cost, Nanos)>);

impl GpuRule for Kernels {
    fn see_work(&mut self, _: &Survey, work @ Work { event, .. }: &Work, _: &Segment) {
        if work.class == Class::KERNEL {
            let (cost, reach) = self.0.entry(event.label).or_default();
            cost.add(
                event.end.since(event.start.max(*reach)),
                Window { from: event.start, to: event.end },
                work.thread(),
            );
            *reach = event.end.max(*reach);
        }
    }

    fn findings(&mut self, survey: &Survey, gpu: &GpuSummary) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (&label, (cost, _)) in
            self.0.iter().filter(|(_, (cost, _))| Survey::matters(cost.time, 60, gpu.steady))
        {
            let (part, kernel) = (share(cost.time, gpu.steady), short_name(survey.name(label)));
            let cause = format!("{} spent {part} of the steady state inside one kernel, {kernel}", gpu.name);
            let evidence =
                vec![format!("{} of {} each", counted(cost.count, "run"), time(cost.time / cost.count))];
            let advice = if communicates(survey.catalog, &survey.catalog[label]) {
                "it waits for other GPUs; give `trace analyze` every rank's trace, to find the one that is late"
            } else {
                "look inside it with a kernel profiler, such as Nsight Compute"
            };
            findings.push(cost.finding("one-kernel", cause, evidence, advice));
        }
        findings
    }
}
