//! Follows the few ranges that a plan names, from the pipeline's notices.

use crate::options::{CapturePlan, RangeName, SnapshotRule, Trigger};
use crate::output::{Notice, Subscription, SubscriptionMask, WatchId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use trace_format::Nanos;

/// The trigger is the first subscription, and each alarm has one after it.
const TRIGGER: u64 = 1;

fn bit_of_rule(index: usize) -> u64 {
    2 << index
}

/// What the pipeline must tell of.
pub fn subscriptions(plan: &CapturePlan) -> Vec<Subscription> {
    let trigger = match &plan.trigger {
        Some(Trigger::Range(range)) => Subscription { range: Some(range.clone()), ..Subscription::default() },
        Some(Trigger::CudaProfiler) => Subscription { cuda_profiler: true, ..Subscription::default() },
        None if plan.snapshot_rules.is_empty() => return Vec::new(),
        None => Subscription::default(),
    };
    let of_rule = |SnapshotRule { range, .. }: &SnapshotRule| Subscription {
        range: Some(range.clone()),
        frames: range.matches("frame", ""),
        cuda_profiler: false,
    };
    [trigger]
        .into_iter()
        .chain(plan.snapshot_rules.iter().take(CapturePlan::MAX_SNAPSHOT_RULES).map(of_rule))
        .collect()
}

/// A trigger's beginning or end.
pub struct TriggerEdge {
    pub at: Nanos,
    pub id: WatchId,
    pub is_end: bool,
}

#[derive(Default)]
pub struct RangeWatcher {
    snapshot_rules: Vec<SnapshotRule>,
    open: FxHashMap<WatchId, (SubscriptionMask, Nanos)>,
    /// An alarm whose range has run too long.
    fired: Option<usize>,
    /// Everything that has begun.
    seen: SubscriptionMask,
    pub names: BTreeSet<String>,
}

impl RangeWatcher {
    pub fn new(plan: &CapturePlan) -> Self {
        Self {
            snapshot_rules: plan
                .snapshot_rules
                .iter()
                .take(CapturePlan::MAX_SNAPSHOT_RULES)
                .cloned()
                .collect(),
            ..Self::default()
        }
    }

    /// Takes a round's notices, and gives the trigger's edges among them, in order.
    pub fn observe(&mut self, mut notices: Vec<Notice>) -> Vec<TriggerEdge> {
        // At one moment, an end comes after its own beginning and before the next.
        notices.sort_by_key(|notice| match *notice {
            Notice::Began { id, at, .. } => Some((at, id, false)),
            Notice::Ended { id, at } => Some((at, id, true)),
            Notice::NameSeen(_) => None,
        });
        // A thread that moves between CPUs may stamp an end a little before its beginning, so those all come first.
        for notice in &notices {
            if let Notice::Began { id, topics, at } = *notice {
                self.seen.0 |= topics.0;
                self.open.insert(id, (topics, at));
            }
        }
        let mut edges = Vec::new();
        for notice in notices {
            let (topics, edge) = match notice {
                Notice::Began { id, topics, at } if self.open.contains_key(&id) => {
                    (topics, TriggerEdge { at, id, is_end: false })
                }
                Notice::Began { .. } => continue,
                Notice::Ended { id, at } => {
                    let Some((mut topics, start)) = self.open.remove(&id) else { continue };
                    self.fired = self.fired.or(fire(&self.snapshot_rules, &mut topics, at.since(start)));
                    (topics, TriggerEdge { at, id, is_end: true })
                }
                Notice::NameSeen(name) => {
                    self.names.insert(name.to_string());
                    continue;
                }
            };
            if topics.0 & TRIGGER != 0 {
                edges.push(edge);
            }
        }
        edges
    }

    /// An alarm that has gone off since the last call. The rings have been drained up to `now`.
    pub fn take_due_rule(&mut self, now: Nanos) -> Option<usize> {
        let fired = self
            .open
            .values_mut()
            .filter_map(|(topics, start)| fire(&self.snapshot_rules, topics, now.since(*start)));
        fired.chain(self.fired.take()).min()
    }

    /// The ranges of the alarms that never began.
    pub fn unseen(&self) -> impl Iterator<Item = &RangeName> {
        let unseen = self
            .snapshot_rules
            .iter()
            .enumerate()
            .filter(|&(index, _)| self.seen.0 & bit_of_rule(index) == 0);
        unseen.map(|(_, due_rule)| &due_rule.range)
    }
}

/// An alarm goes off once for each range.
fn fire(snapshot_rules: &[SnapshotRule], topics: &mut SubscriptionMask, length_ns: u64) -> Option<usize> {
    let is_due = |&index: &usize| {
        topics.0 & bit_of_rule(index) != 0 && u128::from(length_ns) > snapshot_rules[index].limit.as_nanos()
    };
    let index = (0..snapshot_rules.len()).find(is_due)?;
    topics.0 &= !bit_of_rule(index);
    Some(index)
}
