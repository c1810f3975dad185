//! `gpu-idle`: gaps in the steady state, by what the thread that launched the next work was doing.

use crate::findings::activity::Activity;
use crate::findings::advice::advice;
use crate::findings::evidence::{CostByActivity, NamedActivity};
use crate::findings::finding::Finding;
use crate::findings::rule::{GpuRule, GpuSummary, Phase};
use crate::findings::survey::Survey;
use crate::findings::words::{counted, share, thread_name, time};
use trace_vocabulary::Role;

#[derive(Default)]
pub struct Idle(CostByActivity);

impl GpuRule for Idle {
    fn idle_costs(&mut self, phase: Phase) -> Option<&mut CostByActivity> {
        (phase == Phase::Steady).then_some(&mut self.0)
    }

    fn findings(&mut self, survey: &Survey, gpu: &GpuSummary) -> Vec<Finding> {
        let mut entries = std::mem::take(&mut self.0).entries(survey);
        // Compilation has a rule of its own.
        entries.retain(
            |entry| !matches!(entry.activity, Activity::Api(call) if survey.role(call) == Some(Role::Compile)),
        );
        // If the causes are large only when added together, report the largest.
        let all: u64 = entries.iter().map(|entry| entry.spent.cost.time).sum();
        let is_large = |(place, entry): &(usize, &NamedActivity)| {
            Survey::matters(entry.spent.cost.time, 10, gpu.steady)
                || (*place == 0 && Survey::matters(all, 30, gpu.steady))
        };
        let found = entries.iter().enumerate().filter(is_large).map(
            |(_, entry @ NamedActivity { activity, spent, .. })| {
                let (cost, name) = (&spent.cost, &gpu.name);
                let cause = match activity {
                    Activity::LaunchNotTraced => {
                        format!("{name} was idle before work whose launch is not in the trace")
                    }
                    Activity::Queued => {
                        format!("{name} was idle between the launch of its next work and that work's start")
                    }
                    _ => format!(
                        "{name} was idle while {} was {}",
                        thread_name(survey.catalog, cost.thread),
                        entry.phrase(survey)
                    ),
                };
                let size = format!(
                    "{} of the steady state, in {} of up to {}",
                    share(cost.time, gpu.steady),
                    counted(cost.count, "gap"),
                    time(cost.worst)
                );
                cost.finding(
                    "gpu-idle",
                    cause,
                    [vec![size], spent.evidence(*activity, survey)].concat(),
                    advice(*activity, survey),
                )
            },
        );
        found.collect()
    }
}
