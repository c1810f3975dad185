//! Adds up time: the instances of something, and a thread's slices by their activity and their cause.

use super::finding::{Finding, Instance};
use super::profile::Profile;
use crate::activity::{Activity, ActivitySlice, ApiLabel, Sample, Whose};
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use trace_format::{Event, ThreadId, Window};

/// How many instances are remembered besides the worst, for the viewer to step through.
const RUNNERS_UP: usize = 9;

/// Instances of something: how many, how long, and the worst.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub count: u64,
    pub time: u64,
    pub worst: u64,
    pub at: Window,
    pub thread: ThreadId,
    /// The worst first. A place that is not used has no cost.
    pub runners_up: [Instance; RUNNERS_UP],
}

impl Cost {
    pub fn add(&mut self, time: u64, at: Window, thread: ThreadId) {
        (self.count, self.time) = (self.count + 1, self.time.saturating_add(time));
        self.rank(Instance { cost_ns: time, at, thread });
    }

    fn rank(&mut self, mut instance: Instance) {
        if instance.cost_ns > self.worst {
            let beaten = Instance { cost_ns: self.worst, at: self.at, thread: self.thread };
            (self.worst, self.at, self.thread) = (instance.cost_ns, instance.at, instance.thread);
            instance = beaten;
        }
        if instance.cost_ns > self.runners_up[RUNNERS_UP - 1].cost_ns {
            let place = self.runners_up.partition_point(|other| other.cost_ns >= instance.cost_ns);
            self.runners_up[place..].rotate_right(1);
            self.runners_up[place] = instance;
        }
    }

    pub fn add_event(&mut self, event: &Event, thread: ThreadId) {
        self.add(event.duration(), Window { from: event.start, to: event.end }, thread);
    }

    pub fn join(&mut self, other: &Self) {
        (self.count, self.time) = (self.count + other.count, self.time.saturating_add(other.time));
        self.rank(Instance { cost_ns: other.worst, at: other.at, thread: other.thread });
        for &instance in other.runners_up.iter().take_while(|instance| instance.cost_ns > 0) {
            self.rank(instance);
        }
    }

    /// The whole length of the worst instance, of which only a part may count as its cost.
    pub fn worst_length(&self) -> u64 {
        self.at.to.since(self.at.from)
    }

    /// The worst few instances after the worst.
    pub fn others(&self) -> Vec<Instance> {
        self.runners_up.into_iter().filter(|other| other.cost_ns > 0 && other.at != self.at).collect()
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
            runners_up: self.others(),
            ..Finding::default()
        }
    }
}

/// Some time, and the samples that the thread which spent it had meanwhile.
#[derive(Clone, Default)]
pub struct Spent {
    pub time: u64,
    pub samples: Profile,
}

impl Spent {
    pub fn join(&mut self, other: &Self) {
        self.time = self.time.saturating_add(other.time);
        self.samples.join(&other.samples);
    }
}

/// All that is known of the time in one activity.
#[derive(Clone, Default)]
pub struct ActivityCost {
    pub cost: Cost,
    /// Its time in the stretch that is being added, which is not yet in `cost`.
    unclosed_time: u64,
    /// The part that led to no other thread and no GPU, and the parts that did.
    pub own: Spent,
    pub causes: FxHashMap<(ThreadId, Activity), Spent>,
    /// The samples of the process's other threads.
    pub bystanders: Profile,
    pub ranges: FxHashMap<ApiLabel, u64>,
    pub wakers: FxHashMap<ThreadId, u64>,
}

impl ActivityCost {
    pub fn join(&mut self, other: &Self) {
        self.cost.join(&other.cost);
        self.own.join(&other.own);
        self.bystanders.join(&other.bystanders);
        other.causes.iter().for_each(|(&cause, spent)| self.causes.entry(cause).or_default().join(spent));
        other.ranges.iter().for_each(|(&range, time)| *self.ranges.entry(range).or_default() += time);
        other.wakers.iter().for_each(|(&waker, time)| *self.wakers.entry(waker).or_default() += time);
    }
}

/// The time in any number of stretches, added up by activity.
#[derive(Clone, Default)]
pub struct CostByActivity {
    pub by_activity: FxHashMap<Activity, ActivityCost>,
    /// The activities of the stretch that is being added.
    touched: Vec<Activity>,
}

impl CostByActivity {
    pub fn add(&mut self, ActivitySlice { activity, time, cause, sample, range, waker, .. }: ActivitySlice) {
        let all = self.by_activity.entry(activity).or_default();
        let spent = cause.map_or(&mut all.own, |cause| all.causes.entry(cause).or_default());
        if let Some(Sample { stack, weight_ns, whose }) = sample {
            let samples = if whose == Whose::Doer { &mut spent.samples } else { &mut all.bystanders };
            samples.add(stack, Weighted::new(1, weight_ns));
        }
        if time == 0 {
            return;
        }
        spent.time += time;
        if all.unclosed_time == 0 {
            self.touched.push(activity);
        }
        all.unclosed_time += time;
        if range != ApiLabel::NONE {
            *all.ranges.entry(range).or_default() += time;
        }
        if waker != ThreadId::NONE {
            *all.wakers.entry(waker).or_default() += time;
        }
    }

    /// Ends a stretch.
    pub fn close(&mut self, stretch: Window, thread: ThreadId) {
        for activity in self.touched.drain(..) {
            let spent = self.by_activity.entry(activity).or_default();
            spent.cost.add(std::mem::take(&mut spent.unclosed_time), stretch, thread);
        }
    }

    pub fn join(&mut self, other: &Self) {
        other
            .by_activity
            .iter()
            .for_each(|(&activity, more)| self.by_activity.entry(activity).or_default().join(more));
    }
}
