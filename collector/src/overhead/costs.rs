//! What each kind of event costs, from which the overhead of a recording is estimated.
//!
//! The time that recording adds to a program cannot be measured without a second, untraced run. So it is worked out
//! from the counts of events and the costs below, which `docs/performance.md` gives with their method.

use crate::kernel::SwitchSource;
use crate::pipeline::Pipeline;
use trace_ringbuf::Ticks;
use trace_vocabulary::{Api, ApiKind, Source};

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

const SAMPLE: Cost = Cost::new(11_000.0, 6500.0);
/// What a sample of a Python thread costs on top of that, while its frames are read.
const PYTHON_FRAMES: Cost = Cost::new(50_000.0, 0.0);
/// An operator, nearly all of which is what any callback costs PyTorch.
const OPERATOR: Cost = Cost::new(510.0, 60.0);
/// One of the kernel's records of a context switch or a wake-up.
const SCHEDULER_RECORD: Cost = Cost::new(430.0, 240.0);
/// The kernel's copy of the stack of a thread that leaves its CPU.
const BLOCKED_STACK: Cost = Cost::new(3900.0, 1700.0);
/// A call of MPI or OpenMP, with its links.
const DESCRIBED_CALL: Cost = Cost::new(110.0, 190.0);
const BLOCKING_CALL: Cost = Cost::new(140.0, 85.0);
/// Loading the agent into a program, and hooking its libraries.
const AGENT_START: Cost = Cost::new(750_000.0, 370_000.0);
/// Timing one piece of GPU work.
const GPU_WORK: Cost = Cost::new(2500.0, 950.0);
/// Most of the cost of a range or a call is reading the clock, which differs between machines. So this cost is a number
/// of clock reads, not nanoseconds.
const EVENT_IN_READS: Cost = Cost::new(3.0, 2.0);

#[derive(Clone, Copy)]
pub struct Costs {
    /// A range, a mark or an API call.
    event: Cost,
    records_per_switch: u64,
}

impl Costs {
    pub fn measure(pipeline: &Pipeline) -> Self {
        const READS: u32 = 64;
        let clock = pipeline.clock();
        let try_once = |_| {
            let start = clock.now();
            for _ in 0..READS {
                std::hint::black_box::<Ticks>(clock.ticks());
            }
            clock.now().since(start)
        };
        let read_ns = (0..3).map(try_once).min().unwrap_or(0) as f64 / f64::from(READS);
        let event = Cost::new(EVENT_IN_READS.in_program * read_ns, EVENT_IN_READS.in_recorder * read_ns);
        // Perf writes one record for the thread that leaves the CPU, and another for the thread that takes it.
        let records_per_switch = match pipeline.inputs.kernel.as_ref().map(|kernel| kernel.switch_source()) {
            Some(SwitchSource::Bpf) => 1,
            _ => 2,
        };
        Self { event, records_per_switch }
    }

    /// What each source has cost so far. The list always has the same sources in the same order.
    pub fn by_source(&self, pipeline: &Pipeline) -> Vec<(Source, Cost)> {
        let (tally, stages) = (pipeline.tally(), &pipeline.stages);
        let of_api = |api: Api| {
            let cost = match api.kind() {
                ApiKind::Blocking => BLOCKING_CALL,
                ApiKind::Operators => OPERATOR,
                _ if matches!(api, Api::Mpi | Api::OpenMp) => DESCRIBED_CALL,
                _ => self.event,
            };
            (Source::Api(api), cost.times(tally.api[api as usize]))
        };
        let scheduler_records =
            self.records_per_switch * stages.scheduler.switches + stages.scheduler.wakeups;
        let python = stages.python.as_ref().map(|python| python.counts).unwrap_or_default();
        let others = [
            (Source::Gpu, GPU_WORK.times(tally.gpu)),
            (
                Source::Samples,
                SAMPLE.times(tally.samples + python.replaced) + PYTHON_FRAMES.times(python.samples),
            ),
            // Blocked stacks end when switches do.
            (
                Source::Switches,
                SCHEDULER_RECORD.times(scheduler_records) + BLOCKED_STACK.times(stages.blocked_stacks_taken),
            ),
            (Source::Startup, AGENT_START.times(stages.agent_starts)),
        ];
        Api::ALL.map(of_api).into_iter().chain(others).collect()
    }
}
