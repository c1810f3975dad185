//! Keeps account of what a recording costs, and sheds detail to stay under `--max-overhead`.

mod budget;
mod costs;

use crate::diagnosis::Warnings;
use crate::kernel::SLOW_SAMPLING_FACTOR;
use crate::options::Options;
use crate::pipeline::Pipeline;
use crate::processes::Origin;
use crate::procfs;
use budget::{Budget, Interval};
use costs::{Cost, Costs};
use rustix::time::{ClockId, clock_gettime};
use trace_format::{Nanos, Overhead, ProcessId, Shed};
use trace_ringbuf::Detail;
use trace_vocabulary::{Source, WarningCode};

/// The totals at one moment.
#[derive(Default)]
struct Reading {
    at: Nanos,
    recorder_cpu_ns: u64,
    program_cpu_ns: u64,
    by_source: Vec<(Source, Cost)>,
}

pub struct OverheadMonitor {
    costs: Costs,
    budget: Option<Budget>,
    last: Reading,
    /// The recorder's CPU time when the program started and, once it has, when it ended.
    recorder_at_start_ns: u64,
    recorder_at_end_ns: Option<u64>,
    /// The CPU time that the recorder's process and the program had used before the recording.
    recorder_before_ns: u64,
    program_before_ns: u64,
    program_cpu_ns: u64,
    /// A process that was attached to is not ours to wait for, so its time has to be read before it ends.
    is_attached: bool,
    sampling_hz: u32,
}

pub fn own_cpu_time() -> u64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The CPU time of the processes that were launched or attached to, and of all their children.
fn program_cpu_time(pipeline: &Pipeline) -> u64 {
    let own = pipeline.stages.table.all().filter(|process| process.history.origin != Origin::SystemWide);
    procfs::reaped_cpu_time()
        + own.filter_map(|process| procfs::cpu_time_with_children(process.subject.pid)).sum::<u64>()
}

impl OverheadMonitor {
    /// Call it after attaching, and before launching. `recorder_before_ns` is from [`own_cpu_time`].
    pub fn new(options: &Options, pipeline: &Pipeline, recorder_before_ns: u64) -> Self {
        // An alarm has to see its range.
        let has_snapshot_rules = options.capture.as_ref().is_some_and(|plan| !plan.snapshot_rules.is_empty());
        let can_shed =
            Shed::ALL.into_iter().filter(|&what| !(has_snapshot_rules && what == Shed::Ranges)).collect();
        let (costs, recorder_at_start_ns) = (Costs::measure(pipeline), own_cpu_time());
        Self {
            costs,
            budget: options.max_overhead.map(|limit| Budget::new(limit, can_shed)),
            // Setting up takes nothing from a program that has yet to start.
            last: Reading { at: pipeline.now(), recorder_cpu_ns: recorder_at_start_ns, ..Reading::default() },
            recorder_at_start_ns,
            recorder_at_end_ns: None,
            recorder_before_ns,
            program_before_ns: program_cpu_time(pipeline),
            program_cpu_ns: 0,
            is_attached: options.pid.is_some(),
            sampling_hz: options.sampling_hz,
        }
    }

    /// The program's time can be read only while its processes are in the table.
    pub fn read_program_time(&mut self, pipeline: &Pipeline) {
        // A process that has ended drops out until it has been waited for, so the total could otherwise fall.
        self.program_cpu_ns =
            self.program_cpu_ns.max(program_cpu_time(pipeline).saturating_sub(self.program_before_ns));
    }

    /// What has happened since the last time.
    fn next_interval(&mut self, pipeline: &Pipeline) -> Interval {
        self.read_program_time(pipeline);
        let program_cpu_ns = self.program_cpu_ns;
        let by_source = self.costs.by_source(pipeline);
        let now = Reading { at: pipeline.now(), recorder_cpu_ns: own_cpu_time(), program_cpu_ns, by_source };
        let (before, now) = (std::mem::replace(&mut self.last, now), &self.last);
        let earlier = |index: usize| before.by_source.get(index).map_or(Cost::default(), |&(_, cost)| cost);
        let costs = || now.by_source.iter().enumerate();
        let added: f64 = costs().map(|(index, (_, cost))| cost.in_program - earlier(index).in_program).sum();
        Interval {
            wall: now.at.since(before.at) as f64,
            program_cpu: (now.program_cpu_ns - before.program_cpu_ns) as f64,
            overhead: (now.recorder_cpu_ns - before.recorder_cpu_ns) as f64 + added,
            by_source: costs()
                .map(|(index, &(source, cost))| (source, cost.total() - earlier(index).total()))
                .collect(),
        }
    }

    /// Sheds whatever it must to keep under the limit, if there is one. It is for a few times a second.
    pub fn check(&mut self, pipeline: &mut Pipeline, warnings: &mut Warnings) {
        if self.is_attached {
            self.read_program_time(pipeline);
        }
        let Some(mut budget) = self.budget.take() else { return };
        for what in budget.spend(&self.next_interval(pipeline)) {
            let consequence = self.give_up(what, pipeline);
            let at = pipeline.now();
            pipeline.catalog().with(|catalog| what.store(at, catalog));
            let headline = format!("from {:.2} s into the run, {consequence}", at.0 as f64 / 1e9);
            let why = format!(
                "that cost the most, and the overhead was past --max-overhead {}%",
                percent(budget.limit)
            );
            let fix = "reports on it cover less than the whole run; raise the limit or leave it out to keep everything";
            let fix = if what == Shed::Samples {
                "each sample has its weight, so shares of time are still right"
            } else {
                fix
            };
            warnings.add(WarningCode::DetailShed, ProcessId::NONE, &[&headline, &why, fix]);
        }
        self.budget = Some(budget);
    }

    /// Call it as the program ends. What the recorder does after that takes nothing from the program.
    pub fn program_ended(&mut self, pipeline: &Pipeline) {
        let last = self.next_interval(pipeline);
        self.recorder_at_end_ns = Some(self.last.recorder_cpu_ns);
        if let Some(budget) = &mut self.budget {
            budget.count(&last);
        }
    }

    /// Says what that means for the trace.
    fn give_up(&self, what: Shed, pipeline: &mut Pipeline) -> String {
        match what {
            Shed::Samples => {
                pipeline.slow_sampling();
                format!(
                    "stacks were sampled at {} Hz and not {}",
                    f64::from(self.sampling_hz) / SLOW_SAMPLING_FACTOR as f64,
                    self.sampling_hz
                )
            }
            Shed::Switches => {
                pipeline.stop_switches();
                "context switches and wake-ups were not recorded".into()
            }
            Shed::BlockingCalls => {
                pipeline.stages.agents.shed(Detail::BlockingCalls);
                "blocking calls were not recorded".into()
            }
            Shed::ApiCalls => {
                pipeline.stages.agents.shed(Detail::ApiCalls);
                "most OpenCL, OpenGL and Vulkan calls were not recorded, though launches, waits and GPU work were".into()
            }
            Shed::Ranges => {
                pipeline.stages.agents.shed(Detail::Ranges);
                "NVTX ranges and marks were not recorded".into()
            }
        }
    }

    /// Puts the cost so far into the trace, and gives it. The program's time is as it was last read.
    pub fn store(&self, pipeline: &Pipeline) -> Overhead {
        let helper_ns = pipeline.naming.as_ref().map_or(0, |naming| naming.symbolizer.helper_cpu_ns());
        let added = self.costs.by_source(pipeline).into_iter().filter(|(_, cost)| cost.in_program > 0.0);
        let own_ns = own_cpu_time();
        let overhead = Overhead {
            recorder_cpu_ns: own_ns - self.recorder_before_ns + helper_ns,
            competing_cpu_ns: self.recorder_at_end_ns.unwrap_or(own_ns) - self.recorder_at_start_ns,
            program_cpu_ns: self.program_cpu_ns,
            added_ns: added.map(|(source, cost)| (source.name().into(), cost.in_program as u64)).collect(),
        };
        pipeline.catalog().with(|catalog| overhead.store(catalog));
        overhead
    }

    /// At the end: warns if the limit was passed in spite of all that was shed.
    pub fn conclude(&self, warnings: &mut Warnings) {
        let Some((limit, share)) =
            self.budget.as_ref().and_then(|budget| Some((budget.limit, budget.overrun()?)))
        else {
            return;
        };
        let headline = format!(
            "while the program ran, the overhead was about {}% of its CPU time or of one core, which is past --max-overhead {}%",
            percent(share),
            percent(limit)
        );
        let why = "shedding takes a few tenths of a second, and GPU work, CUDA's calls and starting processes are never shed";
        warnings.add(
            WarningCode::OverheadExceeded,
            ProcessId::NONE,
            &[&headline, why, "leave APIs out with -t, or raise the limit"],
        );
    }
}

/// To two decimals at most.
fn percent(share: f64) -> f64 {
    (share * 1e4).round() / 100.0
}
