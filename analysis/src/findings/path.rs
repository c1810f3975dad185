//! The critical path: all the time of the thread that matters, with each wait followed to its cause.

use super::account::Account;
use super::costs::CostByActivity;
use super::steps::{self, Steps};
use super::survey::Survey;
use crate::activity::{Activity, ActivitySlice};
use trace_format::{Kind, ThreadId, Window};

pub struct CriticalPath {
    pub thread: ThreadId,
    /// Why it is the thread that matters. These words follow its name.
    pub reason: &'static str,
    /// The part of the run in which it was alive.
    pub life: Window,
    /// An instance here is one blocking call, or else one unbroken stretch of an activity.
    pub costs: CostByActivity,
    pub account: Account,
    /// The steps, and the time in all the typical ones.
    pub steps: Option<(Steps, Account)>,
}

fn life_of(survey: &Survey, thread: ThreadId) -> Window {
    let (catalog, span, process) = (survey.catalog, survey.span, survey.catalog[thread].process);
    let images = catalog.threads().filter(|&(id, _)| survey.index.last_id(id) == thread);
    let start = images.map(|(_, image)| catalog[image.process].start).min().unwrap_or_default();
    let of_states = survey
        .totals
        .threads
        .get(&thread)
        .and_then(|times| times.life)
        .filter(|_| !survey.index.is_main(thread));
    let life = of_states.unwrap_or(Window { from: start, to: survey.trace.end_of(process) });
    let from = life.from.max(span.from).min(span.to);
    Window { from, to: life.to.min(span.to).max(from) }
}

/// The main thread of the one process that started all the others, or else the only thread that was selected.
fn first_thread(survey: &Survey) -> Option<ThreadId> {
    let (catalog, index) = (survey.catalog, &survey.index);
    let tracks = catalog.tracks().map(|(_, track)| track);
    let tracks = tracks.filter(|track| {
        track.thread != ThreadId::NONE
            && track.kind != Kind::GAP
            && survey.selection.has_track(catalog, track)
    });
    let threads: std::collections::BTreeSet<_> = tracks.map(|track| index.last_id(track.thread)).collect();
    let is_root = |&&thread: &&ThreadId| {
        index.is_main(thread) && index.parent_of(thread).is_none_or(|parent| !threads.contains(&parent))
    };
    match threads.iter().filter(is_root).collect::<Vec<_>>()[..] {
        [&only] => Some(only),
        _ => survey.totals.busiest().map(|(thread, _)| thread).or(threads.first().copied()),
    }
}

/// A thread that lives for only a small part of the run cannot account for it.
fn choose_thread(survey: &Survey, steps: Option<&Steps>) -> Option<(ThreadId, &'static str)> {
    let first = first_thread(survey).map(|thread| {
        (thread, if survey.index.is_main(thread) { "the main thread" } else { "the busiest thread" })
    });
    let choices = [
        steps.map(|steps| (steps.thread, "which runs the steps")),
        survey.top_launcher().map(|thread| (thread, "which launches the GPU's work")),
    ];
    let choices =
        choices.into_iter().flatten().map(|(thread, reason)| (survey.index.last_id(thread), reason));
    let mut known = choices.filter(|&(thread, _)| {
        thread != ThreadId::NONE && survey.selection.has_thread(survey.catalog, thread)
    });
    let is_lasting = |&(thread, _): &(ThreadId, _)| {
        let life = life_of(survey, thread);
        life.to.since(life.from) >= survey.length() / 2
    };
    known.find(is_lasting).or(first)
}

impl CriticalPath {
    /// `None` if the trace has no thread.
    pub fn of(survey: &Survey) -> Option<Self> {
        if survey.selection.within.is_some() {
            let thread = survey
                .totals
                .threads
                .iter()
                .max_by_key(|(_, times)| times.running + times.blocked + times.preempted);
            let thread = thread
                .map(|(&thread, _)| thread)
                .or(survey.top_launcher())
                .or_else(|| first_thread(survey))?;
            return Some(Self::follow(survey, thread, "inside those ranges", None));
        }
        let steps = steps::find(survey);
        let (thread, reason) = choose_thread(survey, steps.as_ref())?;
        let path = Self::follow(survey, thread, reason, steps);
        // A server's main thread may wait for its end, while others do the work.
        let idle = path
            .account
            .time_where(|group| group.wait.is_none() && matches!(group.activity, Activity::Blocked(..)));
        let own = survey.totals.threads.get(&thread).map_or(0, |times| times.running);
        match survey.totals.busiest() {
            Some((busiest, time))
                if idle >= survey.length() / 10 * 8
                    && time >= (survey.length() / 20).max(2 * own)
                    && path.steps.is_none() =>
            {
                Some(Self::follow(survey, busiest, "the busiest thread", None))
            }
            _ => Some(path),
        }
    }

    fn follow(survey: &Survey, thread: ThreadId, reason: &'static str, steps: Option<Steps>) -> Self {
        let (life, steps) =
            (life_of(survey, thread), steps.filter(|steps| survey.index.last_id(steps.thread) == thread));
        let (mut costs, mut in_steps) = (CostByActivity::default(), CostByActivity::default());
        let (mut sweep, mut stretch, mut last) =
            (survey.sweep_all(life, thread), Window { to: life.from, ..life }, None);
        let mut add = |slice: ActivitySlice| {
            let instance = slice.call_end.ok_or(slice.activity);
            if slice.time > 0 && last.replace(instance) != Some(instance) {
                costs.close(stretch, thread);
                stretch.from = stretch.to;
            }
            stretch.to.0 += slice.time;
            costs.add(slice);
        };
        let mut now = life.from;
        if let Some(within) = &survey.selection.within {
            for range in within.touching(survey.catalog, thread, life.from, life.to) {
                sweep.split(
                    thread,
                    Window { from: range.from.max(life.from), to: range.to.min(life.to) },
                    &mut add,
                );
            }
            now = life.to;
        }
        for step in steps.iter().flat_map(|steps| &steps.instances.typical) {
            let [from, to] = [step.at.from, step.at.to].map(|time| time.clamp(now, life.to));
            sweep.split(thread, Window { from: now, to: from }, &mut add);
            sweep.split(thread, Window { from, to }, |slice| {
                add(slice);
                in_steps.add(slice);
            });
            now = to;
        }
        sweep.split(thread, Window { from: now, ..life }, &mut add);
        costs.close(stretch, thread);
        let [account, in_steps] = [&costs, &in_steps].map(|costs| Account::of(&costs.by_activity, survey));
        Self { thread, reason, life, costs, account, steps: steps.map(|steps| (steps, in_steps)) }
    }
}
