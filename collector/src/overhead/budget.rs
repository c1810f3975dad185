//! Decides which kinds of event to stop recording, to keep a recording under `--max-overhead`.

use trace_format::Shed;
use trace_vocabulary::Source;

/// The budget aims at this part of the limit, since the time that is added to the program is only an estimate.
const TARGET_SHARE: f64 = 0.8;
/// How far a recording may go over the target before anything is shed. It also caps the credit that quiet periods build
/// up. Reading a large program's unwind tables takes about this long, and should not cause any shedding.
const ALLOWANCE_NS: f64 = 25e6;

/// The part of a source's cost that is saved by shedding `what`.
fn saved_share(what: Shed, source: Source) -> f64 {
    match Shed::of_source(source.name()) {
        own if own != Some(what) => 0.0,
        Some(Shed::Samples) => 0.9,
        _ => 1.0,
    }
}

/// The time used between two readings, in nanoseconds.
pub struct Interval {
    pub wall: f64,
    pub program_cpu: f64,
    /// The recorder's CPU time, and what was added to the program's.
    pub overhead: f64,
    /// The estimate of each source's part in that.
    pub by_source: Vec<(Source, f64)>,
}

pub struct Budget {
    /// From 0 to 1.
    pub limit: f64,
    /// How far the overhead so far is above the target.
    debt_ns: f64,
    /// The overhead so far, and the time that it is a share of.
    spent_ns: f64,
    base_ns: f64,
    /// What has not been shed yet, and may be.
    sheddable: Vec<Shed>,
}

impl Budget {
    pub fn new(limit: f64, can_shed: Vec<Shed>) -> Self {
        Self { limit, debt_ns: 0.0, spent_ns: 0.0, base_ns: 0.0, sheddable: can_shed }
    }

    /// Adds an interval to the totals. Returns the time against which its overhead is measured.
    pub fn count(&mut self, interval: &Interval) -> f64 {
        // For a program that mostly sleeps, the limit applies to one core instead, since the program is not using that
        // core.
        let base = interval.program_cpu.max(interval.wall);
        (self.spent_ns, self.base_ns) = (self.spent_ns + interval.overhead, self.base_ns + base);
        base
    }

    /// Counts an interval, and returns what to shed now, the most expensive first.
    pub fn spend(&mut self, interval: &Interval) -> Vec<Shed> {
        let base = self.count(interval);
        let mut excess = interval.overhead - TARGET_SHARE * self.limit * base;
        self.debt_ns = (self.debt_ns + excess).max(-ALLOWANCE_NS);
        let mut shed = Vec::new();
        while self.debt_ns > ALLOWANCE_NS && excess > 0.0 {
            let saving = |what: Shed| {
                interval.by_source.iter().map(|&(source, cost)| saved_share(what, source) * cost).sum::<f64>()
            };
            let best = self.sheddable.iter().copied().max_by(|&a, &b| saving(a).total_cmp(&saving(b)));
            // Shedding something that costs almost nothing would lose data without lowering the overhead.
            let Some(best) = best.filter(|&best| saving(best) > excess / 20.0) else { break };
            excess -= saving(best);
            self.sheddable.retain(|&what| what != best);
            shed.push(best);
        }
        shed
    }

    /// The overhead's share so far, if it is past the limit by more than the allowance.
    pub fn overrun(&self) -> Option<f64> {
        (self.spent_ns > self.limit * self.base_ns + ALLOWANCE_NS).then(|| self.spent_ns / self.base_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: f64 = 1e6;

    /// 100 ms of a program, with each source's cost in milliseconds, and `other` that no source explains.
    fn interval(program_cpu: f64, other: f64, costs: &[(&'static str, f64)]) -> Interval {
        let by_source: Vec<_> =
            costs.iter().map(|&(source, cost)| (Source::from_name(source).unwrap(), cost * MS)).collect();
        let overhead = other * MS + by_source.iter().map(|(_, cost)| cost).sum::<f64>();
        Interval { wall: 100.0 * MS, program_cpu: program_cpu * MS, overhead, by_source }
    }

    #[test]
    fn the_costliest_goes_first_and_no_more_than_is_needed() {
        let mut budget = Budget::new(0.03, Shed::ALL.into());
        let busy =
            interval(100.0, 0.2, &[("samples", 1.5), ("switches", 12.0), ("osrt", 5.0), ("nvtx", 0.1)]);
        assert_eq!(budget.spend(&busy), []);
        assert_eq!(budget.spend(&busy), [Shed::Switches, Shed::BlockingCalls]);
        assert_eq!(budget.spend(&interval(100.0, 0.2, &[("samples", 1.5), ("nvtx", 0.1)])), []);
    }

    #[test]
    fn a_slow_start_an_idle_program_and_a_cost_that_cannot_be_shed_lose_nothing() {
        let mut budget = Budget::new(0.03, Shed::ALL.into());
        assert_eq!(budget.spend(&interval(100.0, 20.0, &[("samples", 1.5)])), []);
        for _ in 0..100 {
            assert_eq!(budget.spend(&interval(1.0, 0.5, &[("switches", 0.5)])), []);
        }
        assert_eq!(budget.overrun(), None);
        for _ in 0..100 {
            assert_eq!(budget.spend(&interval(100.0, 0.0, &[("gpu", 30.0), ("nvtx", 0.1)])), []);
        }
        assert_eq!(budget.overrun().map(|share| (100.0 * share).round()), Some(16.0));
    }

    #[test]
    fn hours_of_quiet_do_not_pay_for_a_burst() {
        let mut budget = Budget::new(0.03, Shed::ALL.into());
        (0..100_000).for_each(|_| drop(budget.spend(&interval(100.0, 0.1, &[]))));
        let burst = interval(100.0, 0.0, &[("opengl", 20.0), ("vulkan", 15.0)]);
        assert_eq!([budget.spend(&burst), budget.spend(&burst)], [vec![], vec![Shed::ApiCalls]]);
    }
}
