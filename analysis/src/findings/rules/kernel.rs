//! `one-kernel`: the time is inside one kernel, where a timeline cannot see.

use super::small_grids;
use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::nsight_compute;
use crate::findings::rule::{GpuRule, GpuSummary, Work};
use crate::findings::survey::Survey;
use crate::findings::words::{counted, share, short_name, time};
use crate::gpu::work::communicates;
use rustc_hash::FxHashMap;
use trace_format::{Class, LabelId, Nanos, Segment, TrackId, Window};

struct Kernel {
    /// Runs on several queues can overlap, and that time counts once.
    cost: Cost,
    /// The end of its last run.
    reach: Nanos,
    /// Its first run in the steady state.
    first: (TrackId, Work),
    /// Whether that run had too small a grid to fill the GPU.
    is_small: bool,
}

#[derive(Default)]
pub struct Kernels(FxHashMap<LabelId, Kernel>);

impl GpuRule for Kernels {
    fn see_work(&mut self, survey: &Survey, work @ &Work { event, .. }: &Work, segment: &Segment) {
        if work.class == Class::KERNEL {
            let Kernel { cost, reach, .. } = self.0.entry(event.label).or_insert_with(|| Kernel {
                cost: Cost::default(),
                reach: Nanos(0),
                first: (segment.track, *work),
                is_small: small_grids::as_small(survey, work, segment).is_some(),
            });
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
        for (&label, Kernel { cost, first: (queue, first), is_small, .. }) in
            self.0.iter().filter(|(_, kernel)| Survey::matters(kernel.cost.time, 60, gpu.steady))
        {
            let (part, kernel) = (share(cost.time, gpu.steady), short_name(survey.name(label)));
            let cause = format!("{} spent {part} of the steady state inside one kernel, {kernel}", gpu.name);
            let evidence = vec![format!(
                "{}, of {} on average",
                counted(cost.count, "run"),
                time(cost.time / cost.count)
            )];
            let advice = if communicates(survey.catalog, &survey.catalog[label]) {
                "it waits for other GPUs; give `trace analyze` every rank's trace, to find the one that is late".into()
            } else if *is_small {
                "its grid is too small to fill the GPU, so give it more blocks; `trace stats -r gpu_occupancy_sum` has its shape".into()
            } else if let Some(command) = nsight_compute::command(survey, *queue, first) {
                let reading = "coalesced 4-byte accesses take 4 sectors a request, and the worst take 32";
                format!("measure its memory coalescing with Nsight Compute, where {reading}: {command}")
            } else {
                "look inside it with a kernel profiler, such as Nsight Compute".into()
            };
            findings.push(cost.finding("one-kernel", cause, evidence, &advice));
        }
        findings
    }
}
