//! Adds up a thread's activities, as evidence for a finding.

use super::activity::{Activity, ActivitySlice};
use super::finding::Finding;
use super::profile::Profile;
use super::survey::{ApiLabel, Survey};
use super::words::{counted, enclosing_ranges, ranked, short_name, thread_name, top_shares};
use crate::recorded;
use crate::stacks::own_function;
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use trace_format::*;
use trace_vocabulary::{FactKey, Role};

/// Instances of something: how many, how long, and the worst.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub count: u64,
    pub time: u64,
    pub worst: u64,
    pub at: Window,
    pub thread: ThreadId,
}

impl Cost {
    pub fn add(&mut self, time: u64, at: Window, thread: ThreadId) {
        self.join(&Self { count: 1, time, worst: time, at, thread });
    }

    pub fn add_event(&mut self, event: &Event, thread: ThreadId) {
        self.add(event.duration(), Window { from: event.start, to: event.end }, thread);
    }

    pub fn join(&mut self, other: &Self) {
        let (count, time) = (self.count + other.count, self.time.saturating_add(other.time));
        *self = Self { count, time, ..if other.worst > self.worst { *other } else { *self } };
    }

    pub fn finding(&self, rule: &'static str, cause: String, evidence: Vec<String>, advice: &str) -> Finding {
        Finding {
            rule,
            cost_ns: self.time,
            at: self.at,
            thread: self.thread,
            cause,
            evidence,
            advice: advice.into(),
        }
    }
}

/// All that is known of the time in one activity.
#[derive(Clone, Default)]
pub struct ActivityCost {
    pub cost: Cost,
    /// Its time in the stretch that is being added, which is not yet in `cost`.
    unclosed_time: u64,
    samples: Profile,
    ranges: FxHashMap<ApiLabel, u64>,
    wakers: FxHashMap<ThreadId, u64>,
}

impl ActivityCost {
    pub fn join(&mut self, other: Self) {
        fn add<K: std::hash::Hash + Eq>(sums: &mut FxHashMap<K, u64>, more: FxHashMap<K, u64>) {
            for (key, weight) in more {
                *sums.entry(key).or_default() += weight;
            }
        }
        self.cost.join(&other.cost);
        self.samples.join(other.samples);
        add(&mut self.ranges, other.ranges);
        add(&mut self.wakers, other.wakers);
    }

    /// Lines on the functions, ranges and wakers of this time. Where those were not recorded, a line says how to.
    pub fn evidence(&self, activity: Activity, survey: &Survey) -> Vec<String> {
        let (catalog, samples, mut lines) = (survey.catalog, self.samples.total.count, Vec::new());
        match activity {
            Activity::Running if samples > 0 => {
                lines.push(format!(
                    "of its {}: {}",
                    counted(samples, "sample"),
                    self.samples.top_shares(survey)
                ));
            }
            Activity::Running if recorded::has_track(catalog, Kind::SAMPLE) => {
                lines.push("no sample fell there; raise --sampling-frequency".into())
            }
            Activity::Running => {
                lines.push("there are no samples to name its functions; record with `-s process-tree`".into())
            }
            Activity::Blocked(ApiLabel::NONE, _) if !recorded::has_blocking_calls(catalog) => {
                lines.push(format!(
                    "there are no blocking calls to say where; {}",
                    recorded::how_to_record_blocking_calls()
                ));
            }
            Activity::Blocked(call, StackId::NONE) if call != ApiLabel::NONE => {
                lines.push(
                    "these calls have no stack: each took under 80 µs, or the recording had `-b none`".into(),
                );
            }
            _ => {}
        }
        if activity == Activity::Running && !recorded::has_track(catalog, Kind::SWITCH) {
            lines.push(
                "it may have been off its CPU too; record with `--cpuctxsw process-tree` to tell".into(),
            );
        }
        lines.extend(enclosing_ranges(survey, &self.ranges, self.cost.time));
        let wakers = ranked(self.wakers.iter().map(|(&thread, &time)| (thread_name(catalog, thread), time)));
        match activity {
            Activity::Blocked(..) if !wakers.is_empty() => {
                lines.push(format!("woken by {}", top_shares(&wakers, self.cost.time)))
            }
            Activity::Blocked(call, _)
                if matches!(survey.role(call), Some(Role::Await | Role::Lock))
                    && catalog.fact(FactKey::Wakeups.name()).is_none() =>
            {
                lines.push("record as root to see which thread woke it".into());
            }
            _ => {}
        }
        lines
    }
}

/// The time in any number of stretches, added up by activity.
#[derive(Clone, Default)]
pub struct CostByActivity {
    by_activity: FxHashMap<Activity, ActivityCost>,
    /// The activities of the stretch that is being added.
    touched: Vec<Activity>,
}

/// An activity's cost, with the words that describe it after "the thread was".
pub struct NamedActivity {
    pub activity: Activity,
    pub words: String,
    pub spent: ActivityCost,
}

impl CostByActivity {
    pub fn add(&mut self, ActivitySlice { activity, time, sample, range, waker }: ActivitySlice) {
        let spent = self.by_activity.entry(activity).or_default();
        if spent.unclosed_time == 0 && time > 0 {
            self.touched.push(activity);
        }
        spent.unclosed_time += time;
        if let Some((stack, weight)) = sample {
            spent.samples.add(stack, Weighted::new(1, weight));
        }
        if range != ApiLabel::NONE && time > 0 {
            *spent.ranges.entry(range).or_default() += time;
        }
        if waker != ThreadId::NONE && time > 0 {
            *spent.wakers.entry(waker).or_default() += time;
        }
    }

    /// Ends a stretch.
    pub fn close(&mut self, stretch: Window, thread: ThreadId) {
        for activity in self.touched.drain(..) {
            let spent = self.by_activity.entry(activity).or_default();
            spent.cost.add(std::mem::take(&mut spent.unclosed_time), stretch, thread);
        }
    }

    /// The longest first. Blocking calls from one function count as one, whatever called that.
    pub fn entries(self, survey: &Survey) -> Vec<NamedActivity> {
        let mut joined = BTreeMap::<String, (Activity, ActivityCost)>::new();
        for (activity, spent) in self.by_activity {
            let words = match activity {
                Activity::Running => "running".into(),
                Activity::Blocked(ApiLabel::NONE, _) => "blocked outside any call that is traced".into(),
                Activity::Blocked(call, StackId::NONE) => format!("blocked in {}", survey.name(call.label)),
                Activity::Blocked(call, stack) => {
                    format!(
                        "blocked in {}, called from {}",
                        survey.name(call.label),
                        short_name(&own_function(survey.catalog, stack, survey.selection))
                    )
                }
                Activity::WaitingForGil => "waiting for Python's GIL".into(),
                Activity::Preempted => "waiting for a CPU".into(),
                Activity::Api(call) => format!("inside {}", survey.name(call.label)),
                Activity::Queued => "done with the launch, and the work had yet to start".into(),
                Activity::LaunchNotTraced => "unknown".into(),
                Activity::UnknownState => "in a state that this version of trace does not know".into(),
            };
            joined.entry(words).or_insert((activity, ActivityCost::default())).1.join(spent);
        }
        let mut entries: Vec<_> = joined
            .into_iter()
            .map(|(words, (activity, spent))| NamedActivity { activity, words, spent })
            .collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.spent.cost.time));
        entries
    }
}

impl NamedActivity {
    /// The same as `words`, but for a running thread it names the function that ran most.
    pub fn phrase(&self, survey: &Survey) -> String {
        let functions = if self.activity == Activity::Running {
            self.spent.samples.functions(survey)
        } else {
            Vec::new()
        };
        let half = self.spent.samples.total.weight_ns / 2;
        match functions.first() {
            Some((function, weight)) if *weight > half => format!("running {function}"),
            Some((function, _)) => format!("running {function} and others"),
            None => self.words.clone(),
        }
    }
}
