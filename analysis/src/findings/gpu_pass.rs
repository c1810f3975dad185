//! Goes through one GPU's work in order, and shows the rules each piece and each gap before one.

use super::activity::{Activity, ActivitySlice, ActivitySweep};
use super::finding::Finding;
use super::rule::{Bubble, GpuRule, GpuSummary, NewGpuRule, Phase, Work};
use super::survey::Survey;
use super::words::{share, time};
use crate::gpu::work::is_command;
use trace_format::{Class, DeviceId, Kind, Nanos, ProcessId, Segment, Window};
use trace_vocabulary::{ArgKey, Role};

/// A gap is a bubble if it is no longer than this, and the program's own code took no more than `MAX_OWN_NS` of it.
const MAX_BUBBLE_NS: u64 = 1_000_000;
const MAX_OWN_NS: u64 = 100_000;

/// Gives slices that add up to `gap`, and say what held `work` up.
fn explain(sweep: &mut ActivitySweep, gap: Window, work: &Work, mut visit: impl FnMut(ActivitySlice)) {
    let Some(launch) = work.launch else {
        return visit(ActivitySlice::of(Activity::LaunchNotTraced, gap.to.since(gap.from)));
    };
    let launched = launch.end.clamp(gap.from, gap.to);
    sweep.split(launch.thread, Window { to: launched, ..gap }, &mut visit);
    visit(ActivitySlice::of(Activity::Queued, gap.to.since(launched)));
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

    /// A clause on how busy the GPU was.
    fn overview(&self, gpu: &GpuSummary, has_commands: bool) -> String {
        let (name, steady) = (&gpu.name, time(gpu.steady));
        let busy =
            share(gpu.steady.saturating_sub(self.gap_time), gpu.steady.saturating_sub(self.unknown_time));
        let mut clause = if has_commands {
            format!("{name} was {busy} busy in {steady} of steady state")
        } else {
            format!("{name} had {steady} of steady state")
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

/// Gives the findings on one GPU, and a clause on how busy it was.
pub fn run(survey: &Survey, id: DeviceId, rules: &[NewGpuRule]) -> (Vec<Finding>, String) {
    let (catalog, gpu) = (survey.catalog, &survey.devices[&id]);
    let earliest = |time_of: &dyn Fn(ProcessId) -> Nanos| {
        gpu.processes.iter().map(|&process| time_of(process)).min().unwrap_or_default().max(survey.span.from)
    };
    let startup = Window {
        from: earliest(&|process| catalog[process].start),
        to: earliest(&|process| survey.steady_from(process)),
    };
    let is_launcher =
        |thread| survey.launchers.contains(&thread) && gpu.processes.contains(&catalog[thread].process);
    let mut pass = GpuPass {
        survey,
        rules: rules.iter().map(|new| new()).collect(),
        sweep: ActivitySweep::new(survey, is_launcher),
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
            let bytes = if class == Class::KERNEL {
                None
            } else {
                catalog.find_arg(segment.args(&event), ArgKey::Bytes.name())
            };
            let source = catalog[segment.track].source;
            pass.see_work(Work { event, class, source, launch: segment.launch(&event), bytes }, segment);
        }
    }
    let summary = GpuSummary {
        name: format!("GPU {}", catalog[id].number),
        startup,
        steady: gpu.last_end.min(survey.span.to).since(startup.to),
    };
    let overview = pass.overview(&summary, gpu.has_commands);
    (pass.rules.iter_mut().flat_map(|rule| rule.findings(survey, &summary)).collect(), overview)
}
