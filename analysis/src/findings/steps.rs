//! Finds the unit that a program repeats: a range, a frame, or the time from one run of a kernel or an operator to its next.

use super::instances::{Instance, Sorted, instances_of, slow_limit};
use super::survey::Survey;
use super::totals::NamedRanges;
use super::words::short_name;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use trace_format::{Nanos, ThreadId, Window};

const MIN_STEPS: u64 = 4;
/// How many of the ranges with the largest totals are tried.
const CANDIDATES: usize = 3;
const MAX_FRAMES: usize = 200_000;

pub struct Steps {
    /// What one is, such as `the range step`.
    pub unit: String,
    pub thread: ThreadId,
    /// None of them overlap.
    pub instances: Sorted,
}

/// The thread that has most of the instances' time.
fn main_thread_of(instances: &[Instance]) -> Option<ThreadId> {
    let mut times = FxHashMap::<_, u64>::default();
    instances.iter().for_each(|instance| *times.entry(instance.thread).or_default() += instance.length());
    times.into_iter().max_by_key(|&(thread, time)| (time, Reverse(thread))).map(|(thread, _)| thread)
}

fn from_instances(survey: &Survey, unit: String, mut instances: Vec<Instance>) -> Option<Steps> {
    let (thread, mut reached) = (main_thread_of(&instances)?, survey.span.from);
    instances.retain(|&Instance { thread: own, at, .. }| {
        let is_kept = own == thread && at.from >= reached && at.to <= survey.span.to;
        reached = if is_kept { at.to } else { reached };
        is_kept
    });
    let mut lengths: Vec<_> = instances.iter().map(Instance::length).collect();
    lengths.sort_unstable();
    let instances =
        Sorted::of(survey, instances, slow_limit(*lengths.get(lengths.len().checked_sub(1)? / 2)?));
    (instances.typical.len() >= 2).then_some(Steps { unit, thread, instances })
}

/// From each start to the next, if they come at a fairly steady pace.
fn from_starts(survey: &Survey, name: &str, thread: ThreadId, starts: &[Nanos]) -> Option<Steps> {
    let periods = starts.windows(2).map(|pair| Instance {
        thread,
        at: Window { from: pair[0], to: pair[1] },
        is_open: false,
    });
    let steps =
        from_instances(survey, format!("from one {} to the next", short_name(name)), periods.collect())?;
    let total = |instances: &[Instance]| instances.iter().map(Instance::length).sum::<u64>();
    (total(&steps.instances.typical) >= total(&steps.instances.slow)).then_some(steps)
}

/// Of those that take at least `percent` of the run. One on the thread that matters comes before a larger one elsewhere.
fn of_ranges(survey: &Survey, percent: u64) -> Option<Steps> {
    let total = |named: &NamedRanges| named.durations.total();
    let repeated = survey.totals.ranges.iter().filter(|named| {
        // torch.profiler marks each step itself, and is usually left on for only a few.
        named.name == "ProfilerStep" || (!named.is_operator && named.durations.count() >= MIN_STEPS)
    });
    let mut large: Vec<_> =
        repeated.filter(|named| total(named) >= survey.length() / 100 * percent).take(CANDIDATES).collect();
    // A few epochs hold many steps.
    if let [outer, inner, ..] = large[..]
        && outer.durations.count() < 10.min(inner.durations.count() / 2)
        && total(inner) >= total(outer) / 10 * 9
    {
        large.swap(0, 1);
    }
    let mut first = None;
    for named in large {
        let unit = format!("the range {}", short_name(&named.name));
        let Some(steps) = from_instances(survey, unit, instances_of(survey, named, None)) else { continue };
        if survey.launches.contains_key(&steps.thread)
            || (survey.launches.is_empty() && survey.index.is_main(steps.thread))
        {
            return Some(steps);
        }
        first = first.or(Some(steps));
    }
    first.filter(|_| survey.launches.is_empty())
}

fn of_frames(survey: &Survey) -> Option<Steps> {
    let surface = &survey.catalog[survey.busiest_surface()?];
    let (thread, mut instances) = (survey.presenter(surface.process), Vec::new());
    let mut frames = survey.in_order(survey.selection.window, move |track| track == surface);
    while let Some((_, frame)) = frames.next_event().filter(|_| instances.len() < MAX_FRAMES) {
        instances.push(Instance {
            thread,
            at: Window { from: frame.start, to: frame.end },
            is_open: frame.open,
        });
    }
    from_instances(survey, "a frame".into(), instances).filter(|_| thread != ThreadId::NONE)
}

/// The rarest kernel that runs all through the run is taken to run once in each step.
fn of_kernels(survey: &Survey) -> Option<Steps> {
    let thread = survey.top_launcher()?;
    let kernels = || {
        survey.kernels.iter().filter(|((process, _), runs)| {
            *process == survey.catalog[thread].process && runs.count > MIN_STEPS
        })
    };
    let widest = kernels().map(|(_, runs)| runs.last.since(runs.starts[0])).max()?;
    let spread = kernels().filter(|(_, runs)| runs.last.since(runs.starts[0]) >= widest / 3 * 2);
    let (&(_, label), runs) = spread.min_by_key(|(key, runs)| (runs.count, runs.starts[0], **key))?;
    from_starts(survey, &format!("run of {}", survey.name(label)), thread, &runs.starts)
}

/// The same for operators, of those that take a hundredth of all their time.
fn of_operators(survey: &Survey) -> Option<Steps> {
    let operators = || {
        survey.totals.ranges.iter().filter(|named| named.is_operator && named.durations.count() > MIN_STEPS)
    };
    let least = operators().next()?.durations.total() / 100;
    let named = operators()
        .filter(|named| named.durations.total() >= least)
        .min_by_key(|named| named.durations.count())?;
    let instances = instances_of(survey, named, None);
    let thread = main_thread_of(&instances)?;
    let starts: Vec<_> = instances.iter().filter(|one| one.thread == thread).map(|one| one.at.from).collect();
    from_starts(survey, &named.name, thread, &starts)
}

pub fn find(survey: &Survey) -> Option<Steps> {
    // A server's requests fill little of its run, but nothing else in it repeats.
    let steps = of_ranges(survey, 25).or_else(|| of_frames(survey)).or_else(|| of_kernels(survey));
    steps
        .or_else(|| of_operators(survey))
        .or_else(|| survey.launches.is_empty().then(|| of_ranges(survey, 0))?)
}
