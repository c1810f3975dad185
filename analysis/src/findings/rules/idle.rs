//! `gpu-idle`: gaps in the steady state, by what the thread that launched the next work was doing.

use crate::activity::Activity;
use crate::findings::advice::advice;
use crate::findings::costs::CostByActivity;
use crate::findings::drivers::{has_software_driver, is_compiling, may_be_shader};
use crate::findings::evidence::{NamedActivity, named_activities};
use crate::findings::finding::Finding;
use crate::findings::rule::{GpuRule, GpuSummary, Phase};
use crate::findings::survey::Survey;
use crate::findings::words::{counted, share, thread_name, time};
use trace_format::{Catalog, StackId};
use trace_vocabulary::Role;

#[derive(Default)]
pub struct Idle(CostByActivity);

/// Whether the program was only waiting for the driver, and samples that pass `test` cover over a third of that time.
/// On a busy machine, the driver gets only about half of a CPU.
fn is_driver_busy(survey: &Survey, entry: &NamedActivity, test: fn(&Catalog, StackId) -> bool) -> bool {
    let role = entry.activity.call().and_then(|call| survey.role(call));
    let profiles = entry.spent.causes.values().map(|cause| &cause.samples).chain([&entry.spent.bystanders]);
    let weight: u64 = profiles.map(|samples| samples.weight_where(|stack| test(survey.catalog, stack))).sum();
    (entry.activity == Activity::Queued || matches!(role, Some(Role::Sync | Role::Present | Role::Copy)))
        && weight > entry.spent.cost.time / if survey.load.is_shared { 6 } else { 3 }
}

/// Whether a software driver was running work for which it gave wrong timestamps, or none.
fn is_doubtful(survey: &Survey, entry: &NamedActivity) -> bool {
    has_software_driver(survey.catalog)
        && !is_driver_busy(survey, entry, is_compiling)
        && is_driver_busy(survey, entry, may_be_shader)
}

fn finding(survey: &Survey, gpu: &GpuSummary, entry: &NamedActivity) -> Finding {
    let (cost, name) = (&entry.spent.cost, &gpu.name);
    let size = format!(
        "{} of the steady state, in {}; the worst lasted {}",
        share(cost.time, gpu.steady),
        counted(cost.count, "gap"),
        time(cost.worst_length())
    );
    if is_driver_busy(survey, entry, is_compiling) {
        let cause = format!("{name} was idle while its driver was compiling the work that had been launched");
        let advice = "turn on the driver's cache of compiled kernels, and launch each kernel in fewer shapes";
        return cost.finding("compile", cause, vec![size], advice);
    }
    let cause = match entry.activity {
        Activity::LaunchNotTraced => format!("{name} was idle before work whose launch is not in the trace"),
        Activity::PageMigration => {
            format!("{name} was idle while pages of managed memory migrated, one fault at a time")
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
    let is_one_launch = cost.worst > cost.time / 10 * 9
        && entry.activity.call().and_then(|call| survey.role(call)) == Some(Role::Launch);
    cost.finding(
        "gpu-idle",
        cause,
        [vec![size], entry.evidence(survey)].concat(),
        if is_one_launch { "one launch took nearly all of that, as the first of a kernel does while it is loaded; warm up before measuring" } else { advice(entry.activity, survey) },
    )
}

impl GpuRule for Idle {
    fn idle_costs(&mut self, phase: Phase) -> Option<&mut CostByActivity> {
        (phase == Phase::Steady).then_some(&mut self.0)
    }

    fn doubtful_time(&self, survey: &Survey) -> u64 {
        let entries = named_activities(&self.0, survey);
        entries.iter().filter(|entry| is_doubtful(survey, entry)).map(|entry| entry.spent.cost.time).sum()
    }

    fn findings(&mut self, survey: &Survey, gpu: &GpuSummary) -> Vec<Finding> {
        let mut entries = named_activities(&self.0, survey);
        entries.retain(|entry| {
            let role = entry.activity.call().and_then(|call| survey.role(call));
            // A software driver's threads wait for a CPU like any others.
            let is_drivers_turn = entry.activity == Activity::Queued || role == Some(Role::Sync);
            let is_starved = survey.load.is_shared
                && is_drivers_turn
                && has_software_driver(survey.catalog)
                && !is_driver_busy(survey, entry, is_compiling);
            let is_unfounded = gpu.has_wrong_frame_times
                && entry.activity == Activity::Queued
                && !is_driver_busy(survey, entry, is_compiling);
            // Compilation in a call has a rule of its own.
            role != Some(Role::Compile)
                && !is_starved
                && !is_unfounded
                && !survey.is_someone_elses_doing(entry.activity)
                && !is_doubtful(survey, entry)
        });
        // If the causes are large only when added together, report the largest.
        let all: u64 = entries.iter().map(|entry| entry.spent.cost.time).sum();
        let is_large = |(place, entry): &(usize, &NamedActivity)| {
            Survey::matters(entry.spent.cost.time, 10, gpu.steady)
                || (*place == 0 && Survey::matters(all, 30, gpu.steady))
        };
        entries.iter().enumerate().filter(is_large).map(|(_, entry)| finding(survey, gpu, entry)).collect()
    }
}
