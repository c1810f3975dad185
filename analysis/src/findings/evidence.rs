//! Puts a thread's activities into words, as the cause and the evidence of a finding.

use super::account::{Account, Group};
use super::costs::{ActivityCost, CostByActivity};
use super::survey::Survey;
use super::words::{activity_words, counted, enclosing_ranges, ranked, share, thread_name, top_shares};
use crate::activity::{Activity, ApiLabel};
use crate::recorded;
use std::collections::BTreeMap;
use trace_format::{Kind, StackId};
use trace_vocabulary::{FactKey, Role};

/// An activity's cost, with the words that describe it after "the thread was".
pub struct NamedActivity {
    pub activity: Activity,
    pub words: String,
    pub spent: ActivityCost,
}

/// The longest first. Blocking calls from one line count as one, whatever called that.
pub fn named_activities(costs: &CostByActivity, survey: &Survey) -> Vec<NamedActivity> {
    let mut joined = BTreeMap::<String, (Activity, ActivityCost)>::new();
    for (&activity, spent) in &costs.by_activity {
        joined
            .entry(activity_words(activity, survey))
            .or_insert((activity, ActivityCost::default()))
            .1
            .join(spent);
    }
    let mut entries: Vec<_> = joined
        .into_iter()
        .map(|(words, (activity, spent))| NamedActivity { activity, words, spent })
        .collect();
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.spent.cost.time));
    entries
}

impl NamedActivity {
    pub fn account(&self, survey: &Survey) -> Account {
        Account::of([(&self.activity, &self.spent)], survey)
    }

    /// What most of this wait led to. On a busy machine, other threads' waits for a CPU are left out.
    pub fn main_cause(&self, survey: &Survey) -> Option<Group> {
        let mut groups = self.account(survey).0;
        groups.retain(|group| !survey.is_someone_elses_doing(group.activity));
        let all: u64 = groups.iter().map(|group| group.spent.time).sum();
        let followed: u64 =
            groups.iter().filter(|group| group.wait.is_some()).map(|group| group.spent.time).sum();
        groups.into_iter().find(|group| group.wait.is_some()).filter(|_| followed > all / 2)
    }

    /// The same as `words`, with the function that ran most, or what the wait led to.
    pub fn phrase(&self, survey: &Survey) -> String {
        let words = &self.words;
        match (self.main_cause(survey), self.spent.own.samples.phrase(survey)) {
            (Some(cause), _) => {
                format!("{words}, waiting for {}{}", cause.subject(survey), cause.phrase(survey))
            }
            (_, Some(function)) if self.activity == Activity::Running => format!("running {function}"),
            _ => words.clone(),
        }
    }

    /// Lines on the functions, ranges and causes of this time. Where those were not recorded, a line says how to.
    pub fn evidence(&self, survey: &Survey) -> Vec<String> {
        let (catalog, Self { activity, spent, .. }, mut lines) = (survey.catalog, self, Vec::new());
        let samples = &spent.own.samples;
        match *activity {
            Activity::Running if samples.total.count > 0 => lines.push(format!(
                "of its {}: {}",
                counted(samples.total.count, "sample"),
                samples.top_shares(survey)
            )),
            Activity::Running if recorded::has_track(catalog, Kind::SAMPLE) => {
                lines.push("no sample fell there; raise --sampling-frequency".into())
            }
            Activity::Running => {
                lines.push("there are no samples to name its functions; record with `-s process-tree`".into())
            }
            Activity::Blocked(ApiLabel::NONE, _) if !recorded::has_blocking_calls(catalog) => {
                let fix = recorded::how_to_record_blocking_calls();
                lines.push(format!("there are no blocking calls to say where; {fix}"));
            }
            Activity::Blocked(call, StackId::NONE) if call != ApiLabel::NONE => {
                lines.push(
                    "these calls have no stack: each took under 80 µs, or the recording had `-b none`".into(),
                );
            }
            _ => {}
        }
        if *activity == Activity::Running && !recorded::has_track(catalog, Kind::SWITCH) {
            lines.push(
                "it may have been off its CPU too; record with `--cpuctxsw process-tree` to tell".into(),
            );
        }
        lines.extend(enclosing_ranges(survey, &spent.ranges, spent.cost.time));
        lines.extend(self.evidence_of_wait(survey));
        lines
    }

    fn evidence_of_wait(&self, survey: &Survey) -> Vec<String> {
        const CAUSES_SHOWN: usize = 3;
        let (catalog, whole, mut lines) = (survey.catalog, self.spent.cost.time, Vec::new());
        let has_wakeups = catalog.fact(FactKey::Wakeups.name()).is_some();
        let wakers =
            ranked(self.spent.wakers.iter().map(|(&thread, &time)| (thread_name(catalog, thread), time)));
        match self.activity {
            Activity::Blocked(..) if !wakers.is_empty() => {
                let how = if has_wakeups { "" } else { ", as far as the timing shows" };
                lines.push(format!("woken by {}{how}", top_shares(&wakers, whole)))
            }
            Activity::Blocked(call, _)
                if matches!(survey.role(call), Some(Role::Await | Role::Lock)) && !has_wakeups =>
            {
                lines.push("record as root to see which thread woke it".into());
            }
            _ => {}
        }
        let causes = self
            .account(survey)
            .0
            .into_iter()
            .filter(|group| group.wait.is_some() && group.spent.time >= whole / 10);
        lines.extend(causes.take(CAUSES_SHOWN).map(|cause| {
            let parts = cause.parts(survey);
            let what = if parts.is_empty() {
                cause.phrase(survey)
            } else {
                format!("{} {}", cause.words, top_shares(&parts, cause.spent.time))
            };
            let callers = cause.spent.samples.common_callers(survey);
            let within = match &callers[..] {
                [.., outer, inner] => format!(", within {outer} > {inner}"),
                _ => String::new(),
            };
            format!(
                "for {} of that time it waited for {}{what}{within}",
                share(cause.spent.time, whole),
                cause.subject(survey)
            )
        }));
        lines
    }
}
