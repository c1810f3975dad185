//! Adds up a thread's activities, as evidence for a finding.

use super::Role;
use super::activity::{Activity, Slice};
use super::profile::Profile;
use super::survey::Survey;
use super::words::{brief, counted, leaders, ranked, thread_name, without_serial};
use crate::stacks::own_function;
use crate::text;
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use trace_format::*;

/// Instances of something: how many, how long, and the worst.
#[derive(Clone, Copy, Default)]
pub struct Toll {
    pub count: u64,
    pub time: u64,
    pub worst: u64,
    pub at: Window,
    pub thread: ThreadId,
}

impl Toll {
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

    pub fn finding(
        &self,
        rule: &'static str,
        cause: String,
        evidence: Vec<String>,
        advice: &str,
    ) -> super::Finding {
        super::Finding {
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
#[derive(Default)]
pub struct Account {
    pub toll: Toll,
    /// Of the stretch that is being added.
    fresh: u64,
    samples: Profile,
    ranges: FxHashMap<LabelId, u64>,
    wakers: FxHashMap<ThreadId, u64>,
}

impl Account {
    pub fn join(&mut self, other: Self) {
        fn add<K: std::hash::Hash + Eq>(sums: &mut FxHashMap<K, u64>, more: FxHashMap<K, u64>) {
            more.into_iter().for_each(|(key, weight)| *sums.entry(key).or_default() += weight);
        }
        self.toll.join(&other.toll);
        self.samples.join(other.samples);
        add(&mut self.ranges, other.ranges);
        add(&mut self.wakers, other.wakers);
    }

    /// The functions, ranges and wakers, or the flag that would record them.
    pub fn evidence(&self, activity: Activity, survey: &Survey) -> Vec<String> {
        let (catalog, samples, mut lines) = (survey.catalog, self.samples.total.count, Vec::new());
        match activity {
            Activity::Running if samples > 0 => {
                lines.push(format!(
                    "of its {}: {}",
                    counted(samples, "sample"),
                    self.samples.leaders(catalog)
                ));
            }
            Activity::Running if survey.has(Kind::SAMPLE, "") => {
                lines.push("no sample fell there; raise --sampling-frequency".into())
            }
            Activity::Running => {
                lines.push("there are no samples to name its functions; record with `-s process-tree`".into())
            }
            Activity::Blocked(LabelId::NONE, _) if !survey.has(Kind::CALL, "osrt") => {
                lines.push(
                    "there are no blocking calls to say where; record with osrt among the APIs of -t".into(),
                );
            }
            Activity::Blocked(call, StackId::NONE) if call != LabelId::NONE => {
                lines.push(
                    "these calls have no stack: each took under 80 µs, or the recording had `-b none`".into(),
                );
            }
            _ => {}
        }
        if activity == Activity::Running && !survey.has(Kind::SWITCH, "") {
            lines.push(
                "it may have been off its CPU too; record with `--cpuctxsw process-tree` to tell".into(),
            );
        }
        let ranges = ranked(
            self.ranges
                .iter()
                .map(|(&label, &time)| (text::clip(without_serial(survey.name(label)), 60).into(), time)),
        );
        lines.extend(
            (!ranges.is_empty())
                .then(|| format!("inside the NVTX range {}", leaders(&ranges, self.toll.time))),
        );
        let wakers = ranked(self.wakers.iter().map(|(&thread, &time)| (thread_name(catalog, thread), time)));
        match activity {
            Activity::Blocked(..) if !wakers.is_empty() => {
                lines.push(format!("woken by {}", leaders(&wakers, self.toll.time)))
            }
            Activity::Blocked(call, _)
                if matches!(survey.role(call), Role::Await | Role::Lock)
                    && catalog.fact("wakeups").is_none() =>
            {
                lines.push("record as root to see which thread woke it".into());
            }
            _ => {}
        }
        lines
    }
}

/// Accounts of any number of stretches.
#[derive(Default)]
pub struct Ledger {
    accounts: FxHashMap<Activity, Account>,
    /// The activities of the stretch that is being added.
    touched: Vec<Activity>,
}

/// An account, with the words that follow "the thread was".
pub struct Entry {
    pub activity: Activity,
    pub words: String,
    pub account: Account,
}

impl Ledger {
    pub fn add(&mut self, Slice { activity, time, sample, range, waker }: Slice) {
        let account = self.accounts.entry(activity).or_default();
        self.touched.extend((account.fresh == 0 && time > 0).then_some(activity));
        account.fresh += time;
        if let Some((stack, weight)) = sample {
            account.samples.add(stack, Weighted::new(1, weight));
        }
        if range != LabelId::NONE && time > 0 {
            *account.ranges.entry(range).or_default() += time;
        }
        if waker != ThreadId::NONE && time > 0 {
            *account.wakers.entry(waker).or_default() += time;
        }
    }

    /// Ends a stretch.
    pub fn close(&mut self, stretch: Window, thread: ThreadId) {
        for activity in self.touched.drain(..) {
            let account = self.accounts.entry(activity).or_default();
            account.toll.add(std::mem::take(&mut account.fresh), stretch, thread);
        }
    }

    /// The longest first. Blocking calls from one function count as one, whatever called that.
    pub fn entries(self, survey: &Survey) -> Vec<Entry> {
        let mut joined = BTreeMap::<String, (Activity, Account)>::new();
        for (activity, account) in self.accounts {
            let words = match activity {
                Activity::Running => "running".into(),
                Activity::Blocked(LabelId::NONE, _) => "blocked outside any call that is traced".into(),
                Activity::Blocked(call, StackId::NONE) => format!("blocked in {}", survey.name(call)),
                Activity::Blocked(call, stack) => {
                    format!(
                        "blocked in {}, called from {}",
                        survey.name(call),
                        brief(&own_function(survey.catalog, stack))
                    )
                }
                Activity::Preempted => "waiting for a CPU".into(),
                Activity::Api(call) => format!("inside {}", survey.name(call)),
                Activity::Queued => "done with the launch, and the work had yet to start".into(),
                Activity::Unknown => "unknown".into(),
            };
            joined.entry(words).or_insert((activity, Account::default())).1.join(account);
        }
        let mut entries: Vec<_> = joined
            .into_iter()
            .map(|(words, (activity, account))| Entry { activity, words, account })
            .collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.account.toll.time));
        entries
    }
}

impl Entry {
    /// As `words`, with the function that ran most.
    pub fn phrase(&self, catalog: &Catalog) -> String {
        let functions = if self.activity == Activity::Running {
            self.account.samples.functions(catalog)
        } else {
            Vec::new()
        };
        let half = self.account.samples.total.weight_ns / 2;
        match functions.first() {
            Some((function, weight)) if *weight > half => format!("running {function}"),
            Some((function, _)) => format!("running {function} and others"),
            None => self.words.clone(),
        }
    }
}
