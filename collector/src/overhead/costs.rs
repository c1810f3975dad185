//! What each kind of event costs, from which the overhead of a recording is estimated.
//!
//! The time that recording adds to a program cannot be measured without a second, untraced run. So it is worked out
//! from the counts of events and the costs below, which `docs/performance.md` gives with their method.

use crate::kernel::SwitchSource;
use crate::pipeline::Pipeline;
use trace_ringbuf::{Api, Ticks};

/// In nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub in_program: f64,
    pub in_recorder: f64,
}

impl Cost {
    const fn new(in_program: f64, in_recorder: f64) -> Self {
        Self { in_program, in_recorder }
    }

    fn times(self, count: u64) -> Self {
        Self::new(self.in_program * count as f64, self.in_recorder * count as f64)
    }

    pub fn total(self) -> f64 {
        self.in_program + self.in_recorder
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.in_program + other.in_program, self.in_recorder + other.in_recorder)
    }
}

const SAMPLE: Cost = Cost::new(12_000.0, 4000.0);
const SWITCH_BY_BPF: Cost = Cost::new(250.0, 100.0);
const WAKEUP_BY_BPF: Cost = Cost::new(120.0, 50.0);
const SWITCH_BY_PERF: Cost = Cost::new(1000.0, 130.0);
const WAKEUP_BY_PERF: Cost = Cost::new(600.0, 60.0);
/// Loading the agent into a program, and hooking its libraries.
const AGENT_START: Cost = Cost::new(800_000.0, 200_000.0);
/// Timing one piece of GPU work, besides its call.
const GPU_WORK: Cost = Cost::new(1000.0, 200.0);
/// The agent's work for a range or a call follows the cost of reading the clock, so it is in those reads.
const READS_AN_EVENT: f64 = 2.5;
const READS_A_BLOCKING_CALL: f64 = 5.0;

#[derive(Clone, Copy)]
pub struct Costs {
    /// One read of the clock that the agent uses.
    read_ns: f64,
    switch: Cost,
    wakeup: Cost,
}

impl Costs {
    pub fn measure(pipeline: &Pipeline) -> Self {
        const READS: u32 = 64;
        let clock = pipeline.clock();
        let try_once = |_| {
            let start = clock.now();
            (0..READS).for_each(|_| _ = std::hint::black_box::<Ticks>(clock.ticks()));
            clock.now().since(start)
        };
        let read_ns = (0..3).map(try_once).min().unwrap_or(0) as f64 / f64::from(READS);
        let (switch, wakeup) = match pipeline.sources.kernel.as_ref().map(|kernel| kernel.switch_source()) {
            Some(SwitchSource::Bpf) => (SWITCH_BY_BPF, WAKEUP_BY_BPF),
            _ => (SWITCH_BY_PERF, WAKEUP_BY_PERF),
        };
        Self { read_ns, switch, wakeup }
    }

    /// What each source has cost so far. The list always has the same sources in the same order.
    pub fn by_source(&self, pipeline: &Pipeline) -> Vec<(&'static str, Cost)> {
        let (tally, stages) = (pipeline.tally(), &pipeline.stages);
        let of_api = |api: Api| {
            let reads = if api == Api::Osrt { READS_A_BLOCKING_CALL } else { READS_AN_EVENT };
            (api.name(), Cost::new(reads * self.read_ns, 2.0 * self.read_ns).times(tally.api[api as usize]))
        };
        let others = [
            ("gpu", GPU_WORK.times(tally.gpu)),
            ("samples", SAMPLE.times(tally.samples)),
            (
                "switches",
                self.switch.times(stages.scheduler.switches) + self.wakeup.times(stages.scheduler.wakeups),
            ),
            ("startup", AGENT_START.times(stages.agent_starts)),
        ];
        Api::ALL.map(of_api).into_iter().chain(others).collect()
    }
}
