//! `startup`: the time before the steady state. Every program has some, so only a long one is a finding.

use crate::findings::costs::CostByActivity;
use crate::findings::evidence::{NamedActivity, named_activities};
use crate::findings::finding::Finding;
use crate::findings::rule::{GpuRule, GpuSummary, Phase};
use crate::findings::survey::Survey;
use crate::findings::words::time;

const LONG_NS: u64 = 10_000_000_000;

#[derive(Default)]
pub struct Startup(CostByActivity);

fn length_of(gpu: &GpuSummary) -> u64 {
    gpu.startup.to.since(gpu.startup.from)
}

fn describe(activity: &NamedActivity, survey: &Survey) -> String {
    format!("{} {}", time(activity.spent.cost.time), activity.phrase(survey))
}

impl GpuRule for Startup {
    fn idle_costs(&mut self, phase: Phase) -> Option<&mut CostByActivity> {
        (phase == Phase::Startup).then_some(&mut self.0)
    }

    fn remark(&self, survey: &Survey, gpu: &GpuSummary) -> Option<String> {
        if !Survey::matters(length_of(gpu), 1, survey.length()) {
            return None;
        }
        let longest = describe(named_activities(&self.0, survey).first()?, survey);
        Some(format!(", after {} of start-up ({longest})", time(length_of(gpu))))
    }

    fn findings(&mut self, survey: &Survey, gpu: &GpuSummary) -> Vec<Finding> {
        let (activities, length) = (named_activities(&self.0, survey), length_of(gpu));
        let is_long = length >= LONG_NS.max(gpu.steady) && Survey::matters(length, 1, survey.length());
        let Some(longest) = activities.first().filter(|_| is_long) else { return Vec::new() };
        vec![Finding {
            rule: "startup",
            cost_ns: length,
            at: gpu.startup,
            thread: longest.spent.cost.thread,
            cause: format!(
                "start-up took longer than {}'s steady state, {} {}",
                gpu.name,
                if longest.spent.cost.time > length / 2 {
                    "mostly"
                } else {
                    "and its largest part was spent"
                },
                longest.phrase(survey)
            ),
            evidence: activities.iter().take(3).map(|activity| describe(activity, survey)).collect(),
            advice: "cache what it builds and loads, or leave it out of the recording with --delay".into(),
            ..Finding::default()
        }]
    }
}
