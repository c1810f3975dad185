//! `startup`: the time before the steady state. Every program has some, so only a long one is a finding.

use crate::findings::Finding;
use crate::findings::device::Subject;
use crate::findings::evidence::Ledger;
use crate::findings::survey::Survey;
use crate::findings::words::time;
use trace_format::Window;

const LONG_NS: u64 = 10_000_000_000;

#[derive(Default)]
pub struct Startup(pub Ledger);

impl Startup {
    /// Gives the finding, and a clause for the overview.
    pub fn conclude(self, survey: &Survey, gpu: &Subject, at: Window) -> (Option<Finding>, String) {
        let (entries, length) = (self.0.entries(survey), at.to.since(at.from));
        let Some(first) = entries.first().filter(|_| Survey::matters(length, 1, survey.length())) else {
            return (None, String::new());
        };
        let parts = entries
            .iter()
            .take(3)
            .map(|entry| format!("{} {}", time(entry.account.toll.time), entry.phrase(survey.catalog)));
        let parts: Vec<_> = parts.collect();
        let finding = (length >= LONG_NS.max(gpu.steady)).then(|| Finding {
            rule: "startup",
            cost_ns: length,
            at,
            thread: first.account.toll.thread,
            cause: format!(
                "start-up took longer than {}'s steady state, mostly {}",
                gpu.name,
                first.phrase(survey.catalog)
            ),
            evidence: parts.clone(),
            advice: "cache what it builds and loads, or leave it out of the recording with --delay".into(),
        });
        (finding, format!(", after {} of start-up ({})", time(length), parts[0]))
    }
}
