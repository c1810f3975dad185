//! `launch-bound`: kernels that end sooner than the next can be launched.

use crate::findings::Finding;
use crate::findings::device::{Bubble, Subject};
use crate::findings::evidence::Toll;
use crate::findings::survey::Survey;
use crate::findings::words::{brief, leaders, ranked, share, time};
use crate::text;
use rustc_hash::FxHashMap;
use trace_format::{LabelId, Window};

const TINY_NS: u64 = 50_000;
/// Bubbles that are closer than this belong to one stretch.
const JOIN_NS: u64 = 1_000_000;

#[derive(Default)]
pub struct Launches {
    toll: Toll,
    work_time: u64,
    kernels: FxHashMap<LabelId, u64>,
    calls: FxHashMap<LabelId, u64>,
    stretch: Window,
    longest: Window,
}

impl Launches {
    pub fn take(&mut self, bubble: &Bubble) -> bool {
        let Bubble { at, before, after, .. } = bubble;
        if before.event.duration() > TINY_NS {
            return false;
        }
        self.toll.add(bubble.length(), *at, after.thread());
        self.work_time += before.event.duration();
        *self.kernels.entry(before.event.label).or_default() += 1;
        *self.calls.entry(after.call()).or_default() += 1;
        let from = if at.from.since(self.stretch.to) < JOIN_NS && self.toll.count > 1 {
            self.stretch.from
        } else {
            before.event.start
        };
        self.stretch = Window { from, to: at.to };
        self.longest =
            std::cmp::max_by_key(self.longest, self.stretch, |stretch| stretch.to.since(stretch.from));
        true
    }

    pub fn findings(self, survey: &Survey, gpu: &Subject) -> Vec<Finding> {
        let Toll { count, time: idle, .. } = self.toll;
        if !Survey::matters(idle, 10, gpu.steady) {
            return Vec::new();
        }
        let [kernels, calls] = [self.kernels, self.calls].map(|counts| {
            ranked(counts.into_iter().map(|(label, count)| (brief(survey.name(label)), count)))
        });
        let cause = format!(
            "{} finished tiny work such as {} sooner than {} could launch more",
            gpu.name, kernels[0].0, calls[0].0
        );
        let evidence = vec![
            format!(
                "{} pieces ran for {} each, and were followed by {} of idleness",
                text::count(count),
                time(self.work_time / count),
                time(idle / count)
            ),
            format!(
                "{} of the steady state; by count: {}",
                share(idle, gpu.steady),
                leaders(&kernels, count)
            ),
        ];
        let advice = "fuse them or give each more data; or record them once, as a CUDA graph or a command buffer, and replay that";
        vec![Toll { at: self.longest, ..self.toll }.finding("launch-bound", cause, evidence, advice)]
    }
}
