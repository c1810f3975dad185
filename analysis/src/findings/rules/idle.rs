//! `gpu-idle`: gaps in the steady state, by what the thread that launched the next work was doing.

use crate::findings::activity::Activity;
use crate::findings::device::Subject;
use crate::findings::evidence::{Entry, Ledger};
use crate::findings::survey::Survey;
use crate::findings::words::{advice, counted, share, thread_name, time};
use crate::findings::{Finding, Role};

#[derive(Default)]
pub struct Idle(pub Ledger);

impl Idle {
    pub fn findings(self, survey: &Survey, gpu: &Subject) -> Vec<Finding> {
        let mut entries = self.0.entries(survey);
        // Compilation has a rule of its own.
        entries.retain(
            |entry| !matches!(entry.activity, Activity::Api(call) if survey.role(call) == Role::Compile),
        );
        // When no one cause is large but all of them are, the largest stands for them.
        let all: u64 = entries.iter().map(|entry| entry.account.toll.time).sum();
        let is_large = |(place, entry): &(usize, &Entry)| {
            Survey::matters(entry.account.toll.time, 10, gpu.steady)
                || (*place == 0 && Survey::matters(all, 30, gpu.steady))
        };
        let found = entries.iter().enumerate().filter(is_large).map(
            |(_, entry @ Entry { activity, account, .. })| {
                let (toll, name) = (&account.toll, &gpu.name);
                let cause = match activity {
                    Activity::Unknown => {
                        format!("{name} was idle before work whose launch is not in the trace")
                    }
                    Activity::Queued => {
                        format!("{name} was idle between the launch of its next work and that work's start")
                    }
                    _ => format!(
                        "{name} was idle while {} was {}",
                        thread_name(survey.catalog, toll.thread),
                        entry.phrase(survey.catalog)
                    ),
                };
                let size = format!(
                    "{} of the steady state, in {} of up to {}",
                    share(toll.time, gpu.steady),
                    counted(toll.count, "gap"),
                    time(toll.worst)
                );
                toll.finding(
                    "gpu-idle",
                    cause,
                    [vec![size], account.evidence(*activity, survey)].concat(),
                    advice(*activity, survey),
                )
            },
        );
        found.collect()
    }
}
