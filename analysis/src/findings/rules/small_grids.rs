//! `small-grid`: a costly kernel has too few blocks or threads to fill the GPU, and nothing runs beside it.

use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::rule::{GpuRule, GpuSummary, Work};
use crate::findings::survey::Survey;
use crate::findings::words::{counted, share, short_name, time};
use crate::gpu::occupancy::{Block, Multiprocessors};
use crate::gpu::work::communicates;
use rustc_hash::FxHashMap;
use trace_format::{Class, LabelId, Nanos, Segment, Window};

/// A larger grid would not make a kernel this short any quicker.
const MIN_KERNEL_NS: u64 = 50_000;
/// A grid is small when it can use no more than this share of the GPU.
const MAX_USED: f64 = 0.5;

#[derive(Clone, Copy)]
pub struct SmallLaunch {
    work: Work,
    gpu: Multiprocessors,
    block: Block,
    grid: u64,
}

#[derive(Default)]
pub struct SmallGrids {
    /// The latest kernel, if it is small and nothing has overlapped it so far.
    alone: Option<SmallLaunch>,
    /// The latest end of any kernel or graph.
    reach: Nanos,
    /// By kernel: the time lost, the time that its small launches took, and the worst of them.
    kernels: FxHashMap<LabelId, (Cost, u64, SmallLaunch)>,
}

impl SmallGrids {
    fn count(&mut self, launch: SmallLaunch) {
        let event = launch.work.event;
        let lost = (event.duration() as f64 * (1.0 - launch.gpu.used_by(launch.block, launch.grid))) as u64;
        let (cost, total, worst) = self.kernels.entry(event.label).or_insert((Cost::default(), 0, launch));
        if lost > cost.worst {
            *worst = launch;
        }
        cost.add(lost, Window { from: event.start, to: event.end }, launch.work.thread());
        *total = total.saturating_add(event.duration());
    }
}

pub fn as_small(survey: &Survey, work: &Work, segment: &Segment) -> Option<SmallLaunch> {
    let (catalog, event) = (survey.catalog, &work.event);
    if event.duration() < MIN_KERNEL_NS || communicates(catalog, &catalog[event.label]) {
        return None;
    }
    let (block, grid) = Block::of(catalog, segment.args(event))?;
    let gpu = Multiprocessors::of(catalog, catalog[segment.track].device)?;
    (gpu.used_by(block, grid) <= MAX_USED).then_some(SmallLaunch { work: *work, gpu, block, grid })
}

impl GpuRule for SmallGrids {
    fn see_work(&mut self, survey: &Survey, work: &Work, segment: &Segment) {
        if !matches!(work.class, Class::KERNEL | Class::GRAPH) {
            return;
        }
        let is_apart = work.event.start >= self.reach;
        if let Some(launch) = self.alone.take().filter(|_| is_apart) {
            self.count(launch);
        }
        self.alone = is_apart.then(|| as_small(survey, work, segment)).flatten();
        self.reach = self.reach.max(work.event.end);
    }

    fn findings(&mut self, survey: &Survey, gpu: &GpuSummary) -> Vec<Finding> {
        if let Some(launch) = self.alone.take() {
            self.count(launch);
        }
        let costly = self.kernels.iter().filter(|(_, (cost, ..))| Survey::matters(cost.time, 10, gpu.steady));
        let finding = |(&label, &(cost, total, SmallLaunch { gpu: units, block, grid, .. })): (
            _,
            &(Cost, _, _),
        )| {
            let used = 100.0 * units.used_by(block, grid);
            let cause = format!(
                "{} cannot fill {}: its grid can use only {used:.0}% of it",
                short_name(survey.name(label)),
                gpu.name
            );
            let evidence = vec![
                format!(
                    "{} of {} on {}",
                    counted(grid, "block"),
                    counted(block.threads, "thread"),
                    counted(units.count, "multiprocessor")
                ),
                format!(
                    "{} took {}, {} of the steady state, with no other kernel running",
                    counted(cost.count, "such run"),
                    time(total),
                    share(total, gpu.steady)
                ),
            ];
            let advice = "split its work among more blocks, give it a larger batch, or run other work beside it on another stream";
            cost.finding("small-grid", cause, evidence, advice)
        };
        costly.map(finding).collect()
    }
}
