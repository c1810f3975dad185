//! Measures what a recording costs. To stay under `--max-overhead` it sheds detail, which means that it stops recording
//! the most expensive kinds of event.

mod budget;
mod costs;

use crate::diagnosis::Warnings;
use crate::kernel::SLOW_SAMPLING_FACTOR;
use crate::options::{Options, join_words};
use crate::pipeline::Pipeline;
use crate::processes::Origin;
use crate::procfs;
use budget::{Budget, Interval};
use costs::{Cost, Costs};
use rustix::time::{ClockId, clock_gettime};
use trace_format::{Nanos, Overhead, ProcessId, Shed};
use trace_ringbuf::Detail;
use trace_vocabulary::{Api, Apis, Source, WarningCode};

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
    /// The recorder cannot wait for a process that it attached to, so its CPU time has to be read while it is alive.
    is_attached: bool,
    sampling_hz: u32,
    apis: Apis,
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
        // `--snapshot-on` needs ranges, so they are never shed when it is given.
        let has_snapshot_rules = options.capture.as_ref().is_some_and(|plan| !plan.snapshot_rules.is_empty());
        let can_shed =
            Shed::ALL.into_iter().filter(|&what| !(has_snapshot_rules && what == Shed::Ranges)).collect();
        let (costs, recorder_at_start_ns) = (Costs::measure(pipeline), own_cpu_time());
        Self {
            costs,
            budget: options.max_overhead.map(|limit| Budget::new(limit, can_shed)),
            // Time spent setting up is not counted, since the program has not started yet.
            last: Reading { at: pipeline.now(), recorder_cpu_ns: recorder_at_start_ns, ..Reading::default() },
            recorder_at_start_ns,
            recorder_at_end_ns: None,
            recorder_before_ns,
            program_before_ns: program_cpu_time(pipeline),
            program_cpu_ns: 0,
            is_attached: options.pid.is_some(),
            sampling_hz: options.sampling_hz,
            apis: options.traced_apis(),
        }
    }

    /// The program's time can be read only while its processes are in the table.
    pub fn read_program_time(&mut self, pipeline: &Pipeline) {
        // A process that has exited is missing from the total until its parent has waited for it, so keep the highest
        // total.
        self.program_cpu_ns =
            self.program_cpu_ns.max(program_cpu_time(pipeline).saturating_sub(self.program_before_ns));
    }

    /// Takes a new reading, and returns the difference from the previous one.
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

    /// If there is a limit, sheds enough detail to keep under it. Call it a few times a second.
    pub fn check(&mut self, pipeline: &mut Pipeline, warnings: &mut Warnings) {
        if self.is_attached {
            self.read_program_time(pipeline);
        }
        let Some(mut budget) = self.budget.take() else { return };
        for what in budget.spend(&self.next_interval(pipeline)) {
            let consequence = self.shed(what, pipeline);
            let at = pipeline.now();
            pipeline.catalog().with(|catalog| what.store(at, catalog));
            let headline = format!("from {:.2} s into the run, {consequence}", at.0 as f64 / 1e9);
            let why = format!(
                "the overhead was over --max-overhead {}%, and this was its largest part",
                percent(budget.limit)
            );
            let fix = if what == Shed::Samples {
                "each sample is weighted by the time that it stands for, so shares of time are still right"
            } else {
                "reports on these cover only part of the run; raise --max-overhead, or leave it out, to keep everything"
            };
            warnings.add(WarningCode::DetailShed, ProcessId::NONE, &[&headline, &why, fix]);
        }
        self.budget = Some(budget);
    }

    /// Call it when the program ends. The recorder's later work does not compete with the program, so it is counted
    /// apart.
    pub fn program_ended(&mut self, pipeline: &Pipeline) {
        let last = self.next_interval(pipeline);
        self.recorder_at_end_ns = Some(self.last.recorder_cpu_ns);
        if let Some(budget) = &mut self.budget {
            budget.count(&last);
        }
    }

    /// The traced APIs whose events stop when `what` is shed, as a list for a message.
    fn apis_losing(&self, what: Shed) -> String {
        let affected = self.apis.iter().filter(|api| Shed::of_source(api.name()) == Some(what));
        join_words(affected.map(Api::title), "and")
    }

    /// Stops recording `what`, and returns the words that tell the user what is missing.
    fn shed(&self, what: Shed, pipeline: &mut Pipeline) -> String {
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
                format!(
                    "most {} calls were not recorded, though launches, waits and GPU work were",
                    self.apis_losing(what)
                )
            }
            Shed::Ranges => {
                pipeline.stages.agents.shed(Detail::Ranges);
                format!("{} ranges and marks were not recorded", self.apis_losing(what))
            }
        }
    }

    /// Stores the cost so far in the trace, and returns it. It uses the last reading of the program's CPU time.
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

    /// Call it at the end. It warns if the overhead was over the limit even after shedding.
    pub fn conclude(&self, warnings: &mut Warnings) {
        let Some((limit, share)) =
            self.budget.as_ref().and_then(|budget| Some((budget.limit, budget.overrun()?)))
        else {
            return;
        };
        let headline = format!(
            "while the program ran, the overhead was about {}% of its CPU time or of one core, which is over --max-overhead {}%",
            percent(share),
            percent(limit)
        );
        let never_shed = self.apis.iter().filter(|api| api.description().never_shed);
        let calls: Vec<_> = never_shed.map(|api| format!("{} calls", api.title())).collect();
        let kept =
            ["GPU work"].into_iter().chain(calls.iter().map(String::as_str)).chain(["process start-up"]);
        let why = format!(
            "the recorder needs a few tenths of a second to react, and it cannot drop the cost of {}",
            join_words(kept, "or")
        );
        warnings.add(
            WarningCode::OverheadExceeded,
            ProcessId::NONE,
            &[&headline, &why, "leave APIs out with -t, or raise the limit"],
        );
    }
}

/// To two decimals at most.
fn percent(share: f64) -> f64 {
    (share * 1e4).round() / 100.0
}
