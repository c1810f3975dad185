//! `waits-for-thread`: the thread that matters keeps waiting for another, as a training loop does for its loader.

use crate::activity::Activity;
use crate::findings::evidence::{NamedActivity, named_activities};
use crate::findings::finding::Finding;
use crate::findings::path::CriticalPath;
use crate::findings::survey::Survey;
use crate::findings::words::{counted, share, thread_name, time};
use trace_vocabulary::{Role, Transfer};

const MIN_WAITS: u64 = 5;

pub fn find(survey: &Survey, path: &CriticalPath) -> Vec<Finding> {
    // The rule on an idle GPU follows a launching thread's waits.
    if survey.launches.contains_key(&path.thread) {
        return Vec::new();
    }
    named_activities(&path.costs, survey).iter().filter_map(|wait| finding(survey, path, wait)).collect()
}

fn finding(survey: &Survey, path: &CriticalPath, wait: &NamedActivity) -> Option<Finding> {
    let (cost, Activity::Blocked(call, _)) = (wait.spent.cost, wait.activity) else { return None };
    // Locks have a rule of their own. Waiting for a thread's end, or for each of many children once, is how programs end.
    let is_repeated = cost.count >= MIN_WAITS.max(3 * wait.spent.wakers.len() as u64);
    if !is_repeated
        || !Survey::matters(cost.time, 25, survey.length())
        || matches!(survey.role(call), Some(Role::Lock | Role::Join))
    {
        return None;
    }
    let cause = wait.main_cause(survey)?;
    let (own, all) = (survey.totals.threads.get(&path.thread)?, &survey.totals.sum);
    let has_own_work = path.steps.is_some() || own.running >= all.running / 20;
    let others =
        (all.running.saturating_add(all.preempted)).saturating_sub(own.running.saturating_add(own.preempted));
    // A thread that only hands work out to a busy pool, or that waits for one that is idle too, is not being held up.
    let is_pool = others >= cost.time / 2 * 3;
    let in_steps = path
        .steps
        .iter()
        .map(|(_, account)| account.time_where(|group| group.wait.and_then(Activity::call) == Some(call)));
    let is_in_steps = in_steps.sum::<u64>() >= cost.time / 2;
    let is_handed_work =
        survey.role(call) == Some(Role::Await) && Transfer::of(survey.name(call.label)).is_none();
    let advice = match cause.activity {
        Activity::Running | Activity::Api(_) if has_own_work || !is_pool => {
            "make that code quicker, or share it among more threads or processes (for a DataLoader, raise num_workers)"
        }
        // A server that waits for its next request is simply idle.
        Activity::Blocked(..) if is_in_steps || (is_handed_work && own.running >= survey.length() / 20) => {
            "let that thread work further ahead, or have several of them wait at once"
        }
        _ => return None,
    };
    let size = format!(
        "{} of the run, in {}; the worst lasted {}",
        share(cost.time, survey.length()),
        counted(cost.count, "wait"),
        time(cost.worst_length())
    );
    let words = format!("{} was {}", thread_name(survey.catalog, path.thread), wait.phrase(survey));
    Some(cost.finding("waits-for-thread", words, [vec![size], wait.evidence(survey)].concat(), advice))
}
