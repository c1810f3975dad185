//! A limit on how long a range may take.

use super::items::{ItemKind, Run};
use crate::distribution::Distribution;
use crate::text;
use std::time::Duration;

#[derive(Clone, Copy)]
enum Statistic {
    Percentile(u64),
    Mean,
    Max,
    Total,
}

#[derive(Clone)]
pub struct Budget {
    range: String,
    statistic: Statistic,
    limit: Duration,
}

/// How the runs did against one budget.
pub struct Outcome {
    pub is_over: bool,
    pub line: String,
}

impl Budget {
    /// `subject` is a range's name, for its median, or such as `p95(step)`, `mean(step)`, `max(step)` or `total(step)`.
    pub fn new(subject: &str, limit: Duration) -> Self {
        let call = subject.strip_suffix(')').and_then(|rest| rest.split_once('('));
        let named = call.and_then(|(function, range)| {
            let statistic = match &*function.trim().to_lowercase() {
                "median" => Statistic::Percentile(50),
                "mean" | "avg" => Statistic::Mean,
                "max" => Statistic::Max,
                "total" | "sum" => Statistic::Total,
                other => Statistic::Percentile(
                    other.strip_prefix('p')?.parse().ok().filter(|percent| (1..100).contains(percent))?,
                ),
            };
            Some((statistic, range.trim()))
        });
        let (statistic, range) = named.unwrap_or((Statistic::Percentile(50), subject));
        Self { range: range.into(), statistic, limit }
    }

    fn measure(&self, run: &Run) -> Result<f64, String> {
        let is_it = |name: &str| {
            name == self.range || name.split_once(':').is_some_and(|(_, rest)| rest == self.range)
        };
        let parts = run
            .durations
            .iter()
            .filter(|((kind, name, _), _)| matches!(kind, ItemKind::Range | ItemKind::Kernel) && is_it(name));
        let durations = Distribution::joined(parts.map(|(_, durations)| durations));
        let times = durations.statistics();
        if times.count == 0 {
            let (file, range) = (&run.input.name, &self.range);
            let hint = if range.ends_with(')') {
                "; the statistics are p1 to p99, median, mean, max and total"
            } else {
                ""
            };
            return Err(format!(
                "{file} has no range called '{range}' that ended, so its budget cannot be checked\n`trace stats FILE -r range_sum` lists the ranges{hint}"
            ));
        }
        Ok(match self.statistic {
            Statistic::Percentile(50) => times.median,
            Statistic::Percentile(percent) => durations.percentile(percent),
            Statistic::Mean => times.mean,
            Statistic::Max => times.max as f64,
            Statistic::Total => times.total as f64,
        })
    }

    /// Of several runs, the middle one counts. The error is for the user.
    pub(super) fn check(&self, runs: &[Run]) -> Result<Outcome, String> {
        let mut times = runs.iter().map(|run| self.measure(run)).collect::<Result<Vec<_>, _>>()?;
        times.sort_by(f64::total_cmp);
        let (time, limit) = (times[(times.len() - 1) / 2], self.limit.as_nanos() as f64);
        let statistic = match self.statistic {
            Statistic::Percentile(50) => "median".into(),
            Statistic::Percentile(percent) => format!("P{percent}"),
            Statistic::Mean => "mean".into(),
            Statistic::Max => "maximum".into(),
            Statistic::Total => "total".into(),
        };
        let verdict = if time > limit { "over" } else { "within" };
        let line = format!(
            "{} is {verdict} its budget of {}: its {statistic} is {}.",
            self.range,
            text::duration(limit),
            text::duration(time)
        );
        Ok(Outcome { is_over: time > limit, line })
    }
}
