//! Goes through one GPU's work in order, and shows the rules each piece and each gap before one.

use super::finding::Finding;
use super::rule::{Bubble, GpuRule, GpuSummary, NewGpuRule, Phase, Work};
use super::survey::Survey;
use super::words::{share, time};
use crate::activity::{Activity, ActivitySlice, ActivitySweep, Reach, Sample, Whose};
use crate::gpu::work::is_command;
use trace_format::{Class, DeviceId, Kind, Nanos, Segment, ThreadId, Window};
use trace_vocabulary::{ArgKey, CopyDirection, Role};

/// A gap is a bubble if it is no longer than this, and the program's own code took no more than `MAX_OWN_NS` of it.
const MAX_BUBBLE_NS: u64 = 1_000_000;
const MAX_OWN_NS: u64 = 100_000;
/// From this long after a launch, it is worth seeing what the driver's threads were doing.
const LONG_QUEUED_NS: u64 = 200_000;

/// Gives slices that add up to `gap`, and say what held `work` up.
fn explain(sweep: &mut ActivitySweep, gap: Window, work: &Work, mut visit: impl FnMut(ActivitySlice)) {
    let Some(launch) = work.launch else {
        let activity = if work.is_migration { Activity::PageMigration } else { Activity::LaunchNotTraced };
        return visit(ActivitySlice::of(activity, gap.to.since(gap.from)));
    };
    let launched = launch.end.clamp(gap.from, gap.to);
    sweep.split(launch.thread, Window { to: launched, ..gap }, &mut visit);
    let queued = ActivitySlice::of(Activity::Queued, gap.to.since(launched));
    visit(queued);
    if queued.time >= LONG_QUEUED_NS {
        sweep.split(launch.thread, Window { from: launched, ..gap }, |slice| {
            let sample =
                slice.sample.filter(|sample| sample.whose == Whose::Bystander || slice.cause.is_some());
            let sample = sample.map(|sample| Sample { whose: Whose::Bystander, ..sample });
            sample
                .into_iter()
                .for_each(|sample| visit(ActivitySlice { time: 0, sample: Some(sample), ..queued }));
        });
    }
}

/// `None` when the gap was caused by the program's own code.
fn as_bubble(
    survey: &Survey,
    at: Window,
    before: Work,
    after: Work,
    slices: &[ActivitySlice],
) -> Option<Bubble> {
    let can_wait = |call| {
        survey.role(call) == Some(Role::Sync) || (call == before.call() && before.class != Class::KERNEL)
    };
    let is_own = |slice: &&ActivitySlice| match slice.activity {
        Activity::Api(call) => !can_wait(call) && call != after.call(),
        other => !matches!(other, Activity::Queued | Activity::Preempted),
    };
    // A copy's own call waited for it only if it returned after the copy had ended.
    let did_wait =
        |call| call != before.call() || before.launch.is_some_and(|launch| launch.end >= before.event.end);
    let wait = slices.iter().find_map(|slice| match slice.activity {
        Activity::Api(call) if can_wait(call) && did_wait(call) => Some((call, slice.range)),
        _ => None,
    });
    let own: u64 = slices.iter().filter(is_own).map(|slice| slice.time).sum();
    (after.launch.is_some() && own <= MAX_OWN_NS).then_some(Bubble { at, before, after, wait })
}

struct GpuPass<'a> {
    survey: &'a Survey<'a>,
    rules: Vec<Box<dyn GpuRule>>,
    sweep: ActivitySweep<'a>,
    steady_from: Nanos,
    /// The work that ends last so far, and when that is.
    last: Option<Work>,
    busy_until: Nanos,
    /// The latest end of any work of a class from a later version. The GPU may or may not have been busy with that.
    unknown_until: Nanos,
    /// In the steady state: all the gaps, and those of them in which the GPU may not really have been idle.
    gap_time: u64,
    unknown_time: u64,
    slices: Vec<ActivitySlice>,
}

fn add_idle_slice(rules: &mut [Box<dyn GpuRule>], phase: Phase, slice: ActivitySlice) {
    for costs in rules.iter_mut().filter_map(|rule| rule.idle_costs(phase)) {
        costs.add(slice);
    }
}

impl GpuPass<'_> {
    fn see_gap(&mut self, at: Window, work: Work) {
        let (length, steady_length) = (at.to.since(at.from), at.to.since(at.from.max(self.steady_from)));
        self.gap_time += steady_length;
        if self.survey.may_have_lost_work(at) || self.unknown_until > at.from {
            self.unknown_time += steady_length;
            return;
        }
        let before = self.last.filter(|_| at.from >= self.steady_from);
        let phase = if before.is_some() { Phase::Steady } else { Phase::Startup };
        // The rule on hitches explains these.
        if phase == Phase::Steady && self.survey.is_mostly_in_slow_frame(at) {
            return;
        }
        let Self { survey, rules, sweep, slices, .. } = self;
        if let Some(before) = before.filter(|_| length <= MAX_BUBBLE_NS) {
            slices.clear();
            explain(sweep, at, &work, |slice| slices.push(slice));
            if let Some(bubble) = as_bubble(survey, at, before, work, slices) {
                for rule in rules.iter_mut() {
                    if rule.claim(survey, &bubble) {
                        return;
                    }
                }
            }
            for &slice in slices.iter() {
                add_idle_slice(rules, phase, slice);
            }
        } else {
            explain(sweep, at, &work, |slice| add_idle_slice(rules, phase, slice));
        }
        for costs in rules.iter_mut().filter_map(|rule| rule.idle_costs(phase)) {
            costs.close(at, work.thread());
        }
    }

    fn see_work(&mut self, work: Work, segment: &Segment) {
        if work.event.start > self.busy_until {
            self.see_gap(Window { from: self.busy_until, to: work.event.start }, work);
        }
        if work.event.start >= self.steady_from {
            for rule in &mut self.rules {
                rule.see_work(self.survey, &work, segment);
            }
        }
        if work.event.end >= self.busy_until {
            (self.busy_until, self.last) = (work.event.end, Some(work));
        }
    }

    /// `None` if there is too little to matter.
    fn doubtful_time(&self, gpu: &GpuSummary) -> Option<u64> {
        Some(self.rules.iter().map(|rule| rule.doubtful_time(self.survey)).sum())
            .filter(|&time| Survey::matters(time, 10, gpu.steady))
    }

    /// The busy part of the steady state, and all of it that is known. `None` if the timestamps do not tell.
    fn busy(&self, gpu: &GpuSummary) -> Option<(u64, u64)> {
        let is_known = self.survey.devices[&gpu.id].has_commands && self.doubtful_time(gpu).is_none();
        is_known
            .then(|| (gpu.steady.saturating_sub(self.gap_time), gpu.steady.saturating_sub(self.unknown_time)))
    }

    /// A clause on how busy the GPU was.
    fn overview(&self, gpu: &GpuSummary) -> String {
        let (name, steady) = (&gpu.name, time(gpu.steady));
        let mut clause = match self.busy(gpu) {
            Some((busy, whole)) => {
                format!("{name} was {} busy in {steady} of steady state", share(busy, whole))
            }
            None => format!("{name} had {steady} of steady state"),
        };
        if self.unknown_time > 0 {
            let or_unknown = if self.unknown_until > Nanos(0) { " or is of an unknown class" } else { "" };
            let unknown = time(self.unknown_time);
            clause += &format!(", not counting {unknown} in which its work may have been lost{or_unknown}");
        }
        clause.extend(self.rules.iter().filter_map(|rule| rule.remark(self.survey, gpu)));
        clause
    }
}

pub struct GpuResult {
    pub findings: Vec<Finding>,
    /// A clause on how busy it was.
    pub overview: String,
    /// The busy part of the steady state, and all of that.
    pub busy: Option<(u64, u64)>,
    pub notes: Vec<String>,
}

pub fn run(survey: &Survey, id: DeviceId, rules: &[NewGpuRule]) -> GpuResult {
    let (catalog, gpu) = (survey.catalog, &survey.devices[&id]);
    let startup = survey.startup_of(id);
    let is_own = |thread: ThreadId| gpu.processes.contains(&catalog[thread].process);
    // Other ranks' threads are many, and a wait for them shows without their events.
    let ranks: Vec<_> =
        gpu.processes.iter().map(|&process| (catalog[process].host, catalog[process].rank)).collect();
    let reach = Reach {
        window: survey.selection.window,
        threads: Box::new(move |thread| {
            ranks.contains(&(catalog[catalog[thread].process].host, catalog[catalog[thread].process].rank))
        }),
        ranges: Box::new(move |thread| is_own(thread) && survey.launches.contains_key(&thread)),
        gpu_work: false,
    };
    let mut pass = GpuPass {
        survey,
        rules: rules.iter().map(|new| new()).collect(),
        sweep: survey.sweep(reach),
        steady_from: startup.to,
        last: None,
        busy_until: startup.from,
        unknown_until: Nanos(0),
        gap_time: 0,
        unknown_time: 0,
        slices: Vec::new(),
    };
    let mut events =
        survey.in_order(survey.selection.window, move |track| track.kind == Kind::GPU && track.device == id);
    while let Some((segment, event)) = events.next_event() {
        let class = catalog[event.label].class;
        if !class.is_known() {
            pass.unknown_until = pass.unknown_until.max(event.end);
        } else if is_command(class) || !gpu.has_commands {
            let args = if class == Class::KERNEL { &[][..] } else { segment.args(&event) };
            let direction =
                catalog.find_text(args, ArgKey::Direction.name()).and_then(CopyDirection::from_name);
            let work = Work {
                event,
                class,
                source: catalog[segment.track].source,
                launch: segment.launch(&event),
                bytes: catalog.find_arg(args, ArgKey::Bytes.name()),
                is_migration: direction.is_some_and(CopyDirection::is_migration),
            };
            pass.see_work(work, segment);
        }
    }
    let mut summary = GpuSummary {
        id,
        name: format!("GPU {}", catalog[id].number),
        startup,
        steady: gpu.last_end.min(survey.span.to).since(startup.to),
        has_wrong_frame_times: false,
    };
    summary.has_wrong_frame_times = !gpu.has_commands && pass.doubtful_time(&summary).is_some();
    let (overview, busy) = (pass.overview(&summary), pass.busy(&summary));
    let doubt = pass.doubtful_time(&summary).map(|doubtful| {
        format!(
            "{}'s timestamps show it idle for {} in which its software driver's threads were running, so they cannot be trusted; \
             nothing is concluded from that time",
            summary.name,
            time(doubtful)
        )
    });
    let findings = pass.rules.iter_mut().flat_map(|rule| rule.findings(survey, &summary));
    let findings = findings.map(|finding| Finding { device: id, ..finding }).collect();
    GpuResult { findings, overview, busy, notes: doubt.into_iter().collect() }
}
