//! A thread's time in a few groups that add up to the whole. A wait that could be followed is under what it led to.

use super::costs::{ActivityCost, CostByActivity, Spent};
use super::profile::Profile;
use super::survey::Survey;
use super::words::{activity_words, call_name, counted, range_name, ranked, short_name, threads_name};
use crate::activity::Activity;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use trace_format::{ThreadId, Window};
use trace_vocabulary::Role;

/// A line gives the number of calls from this many on.
const MANY_CALLS: u64 = 1000;

/// The time that threads of one name, or one GPU, spent in one way.
pub struct Group {
    /// What the thread that the account is of was doing, if it was waiting for these.
    pub wait: Option<Activity>,
    /// Empty for a GPU, and for the thread's own time.
    pub threads: BTreeSet<ThreadId>,
    pub activity: Activity,
    /// Such as `running`, or `blocked in read, called from load`.
    pub words: String,
    pub spent: Spent,
    /// A GPU's kernels or, where there are no samples, the thread's ranges.
    names: Vec<(String, u64)>,
    /// The samples of each of `threads`.
    samples_of: BTreeMap<ThreadId, Profile>,
    /// For a thread's own time in a call: how many calls there were, where that is known.
    calls: u64,
}

/// The longest group first.
pub struct Account(pub Vec<Group>);

impl Account {
    pub fn of<'c>(
        costs: impl IntoIterator<Item = (&'c Activity, &'c ActivityCost)>,
        survey: &Survey,
    ) -> Self {
        let (mut groups, mut times) = (BTreeMap::new(), BTreeMap::<_, u64>::new());
        for (&own, cost) in costs {
            let causes =
                cost.causes.iter().map(|(&(thread, activity), spent)| (Some(own), thread, activity, spent));
            for (wait, thread, activity, spent) in causes.chain([(None, ThreadId::NONE, own, &cost.own)]) {
                let (words, name) =
                    (activity_words(activity, survey), &survey.catalog[survey.catalog[thread].name]);
                let device = if let Activity::Gpu(device, _) = activity { Some(device) } else { None };
                let key = (wait.map(|wait| call_name(wait, survey)), name, device, words.clone());
                let new = Group {
                    wait,
                    threads: BTreeSet::new(),
                    activity,
                    words,
                    spent: Spent::default(),
                    names: Vec::new(),
                    samples_of: BTreeMap::new(),
                    calls: 0,
                };
                *times.entry((key.clone(), thread)).or_default() += spent.time;
                let group = groups.entry(key).or_insert(new);
                group.threads.extend(Some(thread).filter(|&thread| thread != ThreadId::NONE));
                group.spent.join(spent);
                if thread != ThreadId::NONE {
                    group.samples_of.entry(thread).or_default().join(&spent.samples);
                }
                match activity {
                    Activity::Api(_) if wait.is_none() && cost.causes.is_empty() => {
                        group.calls += cost.cost.count
                    }
                    Activity::Gpu(_, label) => group.names.push((short_name(survey.name(label)), spent.time)),
                    Activity::Running if wait.is_none() && !cost.ranges.is_empty() => {
                        let named = cost.ranges.iter().map(|(&range, &time)| {
                            (format!("in the range {}", range_name(survey, range)), time)
                        });
                        let outside = spent.time.saturating_sub(cost.ranges.values().sum());
                        group.names.extend(named.chain([("outside any range".into(), outside)]));
                    }
                    _ => {}
                }
            }
        }
        // A thread that had little part in it is not named.
        for (key, group) in &mut groups {
            let time_of = |thread: &ThreadId| times[&(key.clone(), *thread)];
            let most = group.threads.iter().map(time_of).max().unwrap_or(0);
            group.threads.retain(|thread| time_of(thread) >= most / 10);
        }
        let mut groups: Vec<_> = groups.into_values().filter(|group| group.spent.time > 0).collect();
        groups.sort_by_key(|group| Reverse(group.spent.time));
        Self(groups)
    }

    /// What one thread did in some stretches, which may overlap and come in any order.
    pub fn of_stretches(survey: &Survey, thread: ThreadId, mut stretches: Vec<Window>) -> Self {
        stretches.sort_unstable_by_key(|stretch| stretch.from);
        let (mut costs, to) =
            (CostByActivity::default(), stretches.iter().map(|stretch| stretch.to).max().unwrap_or_default());
        let mut now = stretches.first().map_or(to, |first| first.from);
        let mut sweep = survey.sweep_all(Window { from: now, to }, thread);
        for stretch in stretches {
            sweep.split(thread, Window { from: stretch.from.max(now), ..stretch }, |slice| costs.add(slice));
            now = now.max(stretch.to);
        }
        Self::of(&costs.by_activity, survey)
    }

    /// The time in the groups that pass `test`.
    pub fn time_where(&self, test: impl Fn(&Group) -> bool) -> u64 {
        self.0.iter().filter(|group| test(group)).fold(0, |sum, group| sum.saturating_add(group.spent.time))
    }

    /// Phrases with their times, the longest first. A function or a kernel that took `least` has one of its own.
    pub fn lines(&self, survey: &Survey, least: u64) -> Vec<(String, u64)> {
        let mut lines = Vec::new();
        for group in &self.0 {
            let (start, parts) = (group.lead(survey) + &group.words, group.parts(survey));
            let (large, small) = parts.split_at(parts.partition_point(|&(_, time)| time >= least));
            lines.extend(large.iter().map(|(name, time)| {
                (
                    format!("{}{} {name}", group.lead_of(survey, &group.runners(survey, name)), group.words),
                    *time,
                )
            }));
            let rest = group.spent.time.saturating_sub(large.iter().map(|(_, time)| time).sum());
            lines.push((
                match small {
                    [] if group.calls >= MANY_CALLS => {
                        format!("{}, in {}", group.phrase(survey), counted(group.calls, "call"))
                    }
                    [] if large.is_empty() => group.lead(survey) + &group.phrase(survey),
                    [] => start,
                    [(only, time)] if *time == rest => format!("{start} {only}"),
                    [(first, _), ..] => format!("{start} {first} and others"),
                },
                rest,
            ));
        }
        ranked(lines.into_iter().filter(|&(_, time)| time > 0))
    }
}

impl Group {
    /// Those of its threads that had a part in running a function. Any file and line after its name are ignored.
    pub fn runners(&self, survey: &Survey, function: &str) -> BTreeSet<ThreadId> {
        if self.threads.len() < 2 {
            return self.threads.clone();
        }
        let bare = |name: &str| short_name(name.split(" (").next().unwrap_or_default());
        let wanted = bare(function);
        let weight_of = |thread: &ThreadId| -> u64 {
            let functions = self.samples_of[thread].functions(survey).into_iter();
            functions.filter(|(name, _)| bare(name) == wanted).map(|(_, weight)| weight).sum()
        };
        let weights: Vec<_> = self.threads.iter().map(|thread| (*thread, weight_of(thread))).collect();
        let most = weights.iter().map(|&(_, weight)| weight).max().unwrap_or(0);
        weights.into_iter().filter(|&(_, weight)| weight >= most / 10).map(|(thread, _)| thread).collect()
    }

    /// Its threads or its GPU.
    pub fn doer(&self, survey: &Survey) -> String {
        self.doer_of(survey, &self.threads)
    }

    pub fn doer_of(&self, survey: &Survey, threads: &BTreeSet<ThreadId>) -> String {
        match self.activity {
            Activity::Gpu(device, _) => format!("GPU {}", survey.catalog[device].number),
            _ => threads_name(survey.catalog, threads),
        }
    }

    /// Such as `loader (tid 7), which was `.
    pub fn subject(&self, survey: &Survey) -> String {
        self.subject_of(survey, &self.threads)
    }

    fn subject_of(&self, survey: &Survey, threads: &BTreeSet<ThreadId>) -> String {
        format!(
            "{}, which {} ",
            self.doer_of(survey, threads),
            if threads.len() > 1 { "were" } else { "was" }
        )
    }

    /// What comes before its words: nothing for a thread's own time.
    pub fn lead(&self, survey: &Survey) -> String {
        self.lead_of(survey, &self.threads)
    }

    fn lead_of(&self, survey: &Survey, threads: &BTreeSet<ThreadId>) -> String {
        let Some(wait) = self.wait else { return String::new() };
        let how = match call_name(wait, survey) {
            _ if wait == Activity::WaitingForGil => "for Python's GIL, behind".into(),
            call if call.is_empty() => "for".into(),
            call => format!("in {call} for"),
        };
        format!("waiting {how} {}", self.subject_of(survey, threads))
    }

    /// The share of its time that some of its samples stand for.
    pub fn time_of(&self, weight: u64) -> u64 {
        (u128::from(self.spent.time) * u128::from(weight)
            / u128::from(self.spent.samples.total.weight_ns.max(1))) as u64
    }

    /// The functions, kernels or ranges that it ran, each with its time, the longest first.
    pub fn parts(&self, survey: &Survey) -> Vec<(String, u64)> {
        if self.activity != Activity::Running || self.spent.samples.total.count == 0 {
            return ranked(self.names.iter().cloned());
        }
        let functions = self.spent.samples.functions(survey).into_iter();
        let mut parts: Vec<_> = functions.map(|(name, weight)| (name, self.time_of(weight))).collect();
        parts[0].1 += self.spent.time.saturating_sub(parts.iter().map(|(_, time)| time).sum());
        parts
    }

    /// Its words, with what it ran most or where its call came from.
    pub fn phrase(&self, survey: &Survey) -> String {
        let (words, samples) = (&self.words, &self.spent.samples);
        let more = match self.activity {
            Activity::Running if samples.total.count > 0 => {
                samples.phrase(survey).map(|what| format!(" {what}"))
            }
            Activity::Gpu(..) => self.parts(survey).first().map(|(kernel, time)| {
                format!(" {kernel}{}", if *time > self.spent.time / 2 { "" } else { " and others" })
            }),
            // Its own code that a thread runs at a barrier is a task, and not the caller.
            Activity::Api(call) if survey.role(call) != Some(Role::Barrier) => {
                let caller = samples.places(survey).into_iter().next().filter(|(place, _)| place.is_own);
                caller.map(|(place, _)| format!(", called from {}", super::words::place_name(&place)))
            }
            _ => None,
        };
        format!("{words}{}", more.unwrap_or_default())
    }
}
