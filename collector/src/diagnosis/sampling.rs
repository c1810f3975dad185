//! Checks the samples against the CPU time that the program really used.

use super::state::Diagnosis;
use crate::kernel::Sampling;
use crate::output::Tally;
use trace_format::ProcessId;
use trace_vocabulary::{Source, WarningCode};

/// A shortfall gets a warning only if it is this long, and a quarter of the program's time.
const NOTABLE_NS: u64 = 200_000_000;

impl Diagnosis {
    /// Call it only if the whole run was sampled. `user_ns` leaves out time in the kernel, which is not always sampled.
    pub fn check_samples(&mut self, sampling: Sampling, tally: &Tally, user_ns: u64) {
        let unsampled_ns = user_ns.saturating_sub(tally.sampled_ns);
        let is_explained = tally.lost(|source| source == Source::Cpu) > 0
            || self.warnings.list.iter().any(|warning| warning.code == WarningCode::Setuid);
        if is_explained || unsampled_ns < NOTABLE_NS.max(user_ns / 4) {
            return;
        }
        let headline = format!(
            "at least {}% of the program's CPU time has no samples, so its profile is incomplete",
            100 * unsampled_ns / user_ns
        );
        let period = format!("{:.0} µs", sampling.period_ns as f64 / 1e3);
        let (why, fix) = match sampling {
            Sampling { by_cpu: false, .. } => (
                format!(
                    "each thread has its own timer, so a thread or process that runs for under {period} is never sampled"
                ),
                "record as root, which gives each CPU one timer, or raise --sampling-frequency",
            ),
            Sampling { cycle_rate: Some(_), .. } => (
                "samples are timed by cycles, and a core that runs below its top speed gives fewer".into(),
                "set the CPU frequency governor to `performance`",
            ),
            _ => (
                format!("the kernel's timer fired less often than every {period}, and it reported no loss"),
                "lower --sampling-frequency",
            ),
        };
        self.warnings.add(WarningCode::SamplesMissing, ProcessId::NONE, &[&headline, &why, fix]);
    }
}
