//! `launch-bound`: kernels that end sooner than the next can be launched.

use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::rule::{Bubble, GpuRule, GpuSummary};
use crate::findings::survey::Survey;
use crate::findings::words::{ranked, share, short_name, time, top_shares};
use crate::text;
use rustc_hash::FxHashMap;
use trace_format::{LabelId, TextId, Window};

const TINY_NS: u64 = 50_000;
/// Bubbles that are closer than this belong to one stretch.
const JOIN_NS: u64 = 1_000_000;

#[derive(Default)]
pub struct Launches {
    cost: Cost,
    work_time: u64,
    /// The API of the latest work.
    source: TextId,
    kernels: FxHashMap<LabelId, u64>,
    calls: FxHashMap<LabelId, u64>,
    stretch: Window,
    longest: Window,
}

impl GpuRule for Launches {
    fn claim(&mut self, _: &Survey, bubble: &Bubble) -> bool {
        let Bubble { at, before, after, .. } = bubble;
        if before.event.duration() > TINY_NS {
            return false;
        }
        self.cost.add(bubble.length(), *at, after.thread());
        self.work_time += before.event.duration();
        *self.kernels.entry(before.event.label).or_default() += 1;
        *self.calls.entry(after.call().label).or_default() += 1;
        self.source = after.source;
        let from = if at.from.since(self.stretch.to) < JOIN_NS && self.cost.count > 1 {
            self.stretch.from
        } else {
            before.event.start
        };
        self.stretch = Window { from, to: at.to };
        self.longest =
            std::cmp::max_by_key(self.longest, self.stretch, |stretch| stretch.to.since(stretch.from));
        true
    }

    fn findings(&mut self, survey: &Survey, gpu: &GpuSummary) -> Vec<Finding> {
        let Cost { count, time: idle, .. } = self.cost;
        if gpu.has_wrong_frame_times || !Survey::matters(idle, 10, gpu.steady) {
            return Vec::new();
        }
        let [kernels, calls] = [&self.kernels, &self.calls].map(|counts| {
            ranked(counts.iter().map(|(&label, &count)| (short_name(survey.name(label)), count)))
        });
        let cause = format!(
            "{} finished tiny work such as {} sooner than {} could launch more",
            gpu.name, kernels[0].0, calls[0].0
        );
        let evidence = vec![
            format!(
                "{} pieces ran for {} on average, and were followed by {} of idleness",
                text::count(count),
                time(self.work_time / count),
                time(idle / count)
            ),
            format!(
                "{} of the steady state; by count: {}",
                share(idle, gpu.steady),
                top_shares(&kernels, count)
            ),
        ];
        let mut advice = "fuse them or give each more data".to_owned();
        if let Some(api) = survey.catalog.api(self.source).filter(|api| !api.replayable_work.is_empty()) {
            advice += &format!("; or record them once, as {}, and replay that", api.replayable_work);
        }
        vec![Cost { at: self.longest, ..self.cost }.finding("launch-bound", cause, evidence, &advice)]
    }
}
