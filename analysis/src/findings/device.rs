//! Goes through one GPU's work in order, and hands each piece, and each gap before one, to the rules.

use super::activity::{Activity, Slice, Sweep};
use super::rules::{
    copies::Copies, idle::Idle, kernel::Kernels, launches::Launches, startup::Startup, sync::Syncs,
};
use super::survey::Survey;
use super::words::{share, time};
use super::{Finding, Role};
use trace_format::*;

/// A gap is overhead, and not the program's doing, when it is this short and the program's own part is too.
const SHORT_GAP_NS: u64 = 1_000_000;
const SHORT_OWN_NS: u64 = 100_000;

#[derive(Clone, Copy)]
pub struct Work {
    pub event: Event,
    pub class: Class,
    pub launch: Option<Launch>,
    pub bytes: Option<u64>,
}

impl Work {
    pub fn thread(&self) -> ThreadId {
        self.launch.map_or(ThreadId::NONE, |launch| launch.thread)
    }

    /// The call that launched it.
    pub fn call(&self) -> LabelId {
        self.launch.map_or(LabelId::NONE, |launch| launch.label)
    }
}

/// A short gap between two pieces of work.
pub struct Bubble {
    pub at: Window,
    pub before: Work,
    pub after: Work,
    /// The call that was waiting for the work before, and the NVTX range that it was in.
    pub wait: Option<(LabelId, LabelId)>,
}

impl Bubble {
    pub fn length(&self) -> u64 {
        self.at.to.since(self.at.from)
    }
}

/// The GPU that the findings are about.
pub struct Subject {
    pub name: String,
    /// The length of its steady state.
    pub steady: u64,
}

/// What held `work` up during `gap`.
fn explain(sweep: &mut Sweep, gap: Window, work: &Work, mut visit: impl FnMut(Slice)) {
    let Some(launch) = work.launch else {
        return visit(Slice::of(Activity::Unknown, gap.to.since(gap.from)));
    };
    let launched = launch.end.clamp(gap.from, gap.to);
    sweep.split(launch.thread, Window { to: launched, ..gap }, &mut visit);
    visit(Slice::of(Activity::Queued, gap.to.since(launched)));
}

/// `None` when the program, and not the cost of launching and waiting, made the gap.
fn bubble(survey: &Survey, at: Window, before: Work, after: Work, slices: &[Slice]) -> Option<Bubble> {
    let waits =
        |call| survey.role(call) == Role::Sync || (call == before.call() && before.class != Class::KERNEL);
    let is_own = |slice: &&Slice| match slice.activity {
        Activity::Api(call) => !waits(call) && call != after.call(),
        other => !matches!(other, Activity::Queued | Activity::Preempted),
    };
    // A copy's own call waited for it only if it returned after the copy had ended.
    let blocked =
        |call| call != before.call() || before.launch.is_some_and(|launch| launch.end >= before.event.end);
    let wait = slices.iter().find_map(|slice| match slice.activity {
        Activity::Api(call) if waits(call) && blocked(call) => Some((call, slice.range)),
        _ => None,
    });
    let own: u64 = slices.iter().filter(is_own).map(|slice| slice.time).sum();
    (after.launch.is_some() && own <= SHORT_OWN_NS).then_some(Bubble { at, before, after, wait })
}

/// Gives the findings, and a clause on how busy it was. A gap inside one of `slow_frames` is that hitch's.
pub fn examine(survey: &Survey, id: DeviceId, slow_frames: &[Window]) -> (Vec<Finding>, String) {
    let (catalog, gpu) = (survey.catalog, &survey.devices[&id]);
    let steady = gpu
        .processes
        .iter()
        .map(|&process| survey.steady_from(process))
        .min()
        .unwrap_or_default()
        .max(survey.span.from);
    let born = gpu
        .processes
        .iter()
        .map(|&process| catalog[process].start)
        .min()
        .unwrap_or_default()
        .max(survey.span.from);
    let subject = Subject {
        name: format!("GPU {}", catalog[id].number),
        steady: gpu.last_end.min(survey.span.to).since(steady),
    };
    let mut sweep = Sweep::new(survey, |thread| {
        survey.launchers.contains(&thread) && gpu.processes.contains(&catalog[thread].process)
    });
    let mut events =
        survey.in_order(survey.selection.window, move |track| track.kind == Kind::GPU && track.device == id);

    let (mut startup, mut idle, mut kernels) = (Startup::default(), Idle::default(), Kernels::default());
    let (mut copies, mut syncs, mut launches) = (Copies::default(), Syncs::default(), Launches::default());
    let (mut reach, mut last, mut slices) = (born, None::<Work>, Vec::new());
    let (mut idle_time, mut doubtful_time) = (0, 0);
    while let Some((segment, event)) = events.next_event() {
        let class = catalog[event.label].class;
        if gpu.has_commands && matches!(class, Class::FRAME | Class::GROUP) {
            continue;
        }
        let bytes =
            if class == Class::KERNEL { None } else { catalog.find_arg(segment.args(&event), "bytes") };
        let (work, at) = (
            Work { event, class, launch: segment.launch(&event), bytes },
            Window { from: reach, to: event.start },
        );
        let (length, is_steady) = (at.to.since(at.from), at.from >= steady && last.is_some());
        let slow = slow_frames.get(slow_frames.partition_point(|frame| frame.to <= at.from));
        let steady_length = at.to.since(at.from.max(steady));
        idle_time += steady_length;
        match last {
            _ if length == 0 => {}
            _ if survey.is_doubtful(at) => doubtful_time += steady_length,
            _ if !is_steady => {
                explain(&mut sweep, at, &work, |slice| startup.0.add(slice));
                startup.0.close(at, work.thread());
            }
            _ if slow.is_some_and(|frame| 2 * frame.overlap(at.from, at.to) > length) => {}
            Some(before) if length <= SHORT_GAP_NS => {
                slices.clear();
                explain(&mut sweep, at, &work, |slice| slices.push(slice));
                let is_taken =
                    |bubble| copies.take(&bubble) || syncs.take(&bubble, survey) || launches.take(&bubble);
                if !bubble(survey, at, before, work, &slices).is_some_and(is_taken) {
                    slices.iter().for_each(|&slice| idle.0.add(slice));
                    idle.0.close(at, work.thread());
                }
            }
            _ => {
                explain(&mut sweep, at, &work, |slice| idle.0.add(slice));
                idle.0.close(at, work.thread());
            }
        }
        if event.start >= steady {
            kernels.see(&work);
            copies.see(&work, segment, catalog);
        }
        if event.end >= reach {
            (reach, last) = (event.end, Some(work));
        }
    }

    let busy =
        share(subject.steady.saturating_sub(idle_time), subject.steady - doubtful_time.min(subject.steady));
    let mut clause = match gpu.has_commands {
        true => format!("{} was {busy} busy in {} of steady state", subject.name, time(subject.steady)),
        false => format!("{} had {} of steady state", subject.name, time(subject.steady)),
    };
    if doubtful_time > 0 {
        clause += &format!(", not counting {} in which its work may have been lost", time(doubtful_time));
    }
    let (slow_start, start) = startup.conclude(survey, &subject, Window { from: born, to: steady });
    let findings = [
        slow_start.into_iter().collect(),
        idle.findings(survey, &subject),
        copies.findings(survey, &subject),
        syncs.findings(survey, &subject),
        launches.findings(survey, &subject),
        kernels.findings(survey, &subject),
    ];
    (findings.into_iter().flatten().collect(), clause + &start)
}
