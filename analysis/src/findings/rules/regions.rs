//! `unbalanced-region`: one thread of a parallel region has more to do than the others, which wait for it at a barrier.

use crate::activity::Activity;
use crate::findings::account::Account;
use crate::findings::finding::Finding;
use crate::findings::survey::Survey;
use crate::findings::words::{counted, share, short_name, thread_name, time};
use crate::job::rank_of;
use crate::stacks::{is_system, module_at, native_locations};
use crate::teams::{Region, RegionTotals, each_team, length, region_totals};
use trace_format::{Kind, ProcessId, StackId, ThreadId, Track, Window};
use trace_vocabulary::{Api, Role};

const MAX_EXAMINED: usize = 3;
const MAX_STRETCHES: usize = 100_000;
/// Below this for each run, what differs is how soon each thread wakes.
const MIN_EXCESS_NS: u64 = 100_000;

/// Whether a thread at a barrier was running the program's own code, as it does when it takes a task.
fn is_own_code(survey: &Survey, stack: StackId) -> bool {
    native_locations(survey.catalog, stack).next().is_some_and(|leaf| {
        let api = Api::of_library(module_at(survey.catalog, leaf).as_bytes());
        !is_system(survey.catalog, leaf) && api.is_none()
    })
}

/// The stretches in which each of two threads worked, and those in which the second waited.
fn stretches_of(survey: &Survey, totals: &RegionTotals, [busy, idle]: [ThreadId; 2]) -> [Vec<Window>; 3] {
    let (mut of_busy, mut of_idle, mut waits) = (Vec::new(), Vec::new(), Vec::new());
    each_team(&survey.index, survey.selection, |team| {
        for member in team.members.iter().filter(|_| totals.stacks.contains(&team.stack)) {
            if member.thread == busy && of_busy.len() < MAX_STRETCHES {
                of_busy.extend(&member.work);
            } else if member.thread == idle && waits.len() < MAX_STRETCHES {
                of_idle.extend(&member.work);
                waits.extend(&member.waits);
            }
        }
    });
    [of_busy, of_idle, waits]
}

/// What a thread did in some stretches, apart from waiting for a CPU, and the share of them that this was.
fn own_work(survey: &Survey, thread: ThreadId, stretches: Vec<Window>) -> (Account, f64) {
    let (whole, mut account) = (length(&stretches), Account::of_stretches(survey, thread, stretches));
    account.0.retain(|group| group.activity != Activity::Preempted);
    let share = account.time_where(|_| true) as f64 / whole.max(1) as f64;
    (account, share)
}

fn takes_tasks(survey: &Survey, thread: ThreadId, mut waits: Vec<Window>) -> bool {
    waits.sort_unstable_by_key(|wait| wait.from);
    let is_wanted = move |track: &Track| track.kind == Kind::SAMPLE && track.thread == thread;
    let (mut samples, mut own) = (survey.in_order(survey.selection.window, is_wanted), 0_u64);
    while let Some((segment, sample)) = samples.next_event() {
        let wait = waits.get(waits.partition_point(|wait| wait.to < sample.start));
        if wait.is_some_and(|wait| wait.from <= sample.start)
            && is_own_code(survey, segment.stack(&sample).unwrap_or_default())
        {
            own = own.saturating_add(survey.catalog.sample_weight(sample.label));
        }
    }
    own > length(&waits) / 8
}

fn finding(
    survey: &Survey,
    (process, region): &(ProcessId, Region),
    totals: &RegionTotals,
) -> Option<Finding> {
    let (catalog, (thread, work)) = (survey.catalog, totals.busiest()?);
    let idlest = *totals.by_thread.iter().min_by_key(|(_, work)| **work)?.0;
    let others = totals.work.saturating_sub(work) / (totals.threads - 1).max(1);
    let [of_busy, of_idle, waits] = stretches_of(survey, totals, [thread, idlest]);
    let ((account, own_share), (_, others_share)) =
        (own_work(survey, thread, of_busy), own_work(survey, idlest, of_idle));
    // A thread that only waited longer for a CPU has no more to do than the others.
    if work as f64 * own_share < 1.25 * others as f64 * others_share || takes_tasks(survey, idlest, waits) {
        return None;
    }
    let (doing, _) = account.lines(survey, account.time_where(|_| true) / 20).into_iter().next()?;
    let mut name = short_name(&region.function);
    name.extend(
        (region.line > 0)
            .then(|| format!(" ({}:{})", region.file.rsplit('/').next().unwrap_or_default(), region.line)),
    );
    let rank = rank_of(catalog, *process).map_or(String::new(), |rank| format!(" of rank {rank}"));
    Some(Finding {
        rule: "unbalanced-region",
        cost_ns: totals.excess,
        at: totals.worst.1,
        thread,
        cause: format!("in the parallel region in {name}, threads waited for {}{rank}, which was {doing}", thread_name(catalog, thread)),
        evidence: vec![
            format!("it worked for {}, and the {} for {} on average", time(work), counted(totals.threads - 1, "other thread"), time(others)),
            format!(
                "in {} of the region, even shares would save {} of its time",
                counted(totals.instances, "run"),
                share(totals.excess, totals.time)
            ),
        ],
        advice: "share the work out in smaller pieces, as with schedule(dynamic), or make that thread's part quicker".into(),
        ..Finding::default()
    })
}

pub fn find(survey: &Survey) -> Vec<Finding> {
    if !survey.catalog.apis().values().any(|api| api.has_role(Role::Fork)) {
        return Vec::new();
    }
    let mut regions: Vec<_> = region_totals(&survey.index, survey.selection).into_iter().collect();
    regions.retain(|(_, totals)| {
        Survey::matters(totals.excess, 10, survey.length())
            && totals.excess >= (totals.most / 5).max(MIN_EXCESS_NS * totals.instances)
    });
    regions.sort_by_key(|(_, totals)| std::cmp::Reverse(totals.excess));
    regions.iter().take(MAX_EXAMINED).filter_map(|(key, totals)| finding(survey, key, totals)).collect()
}
