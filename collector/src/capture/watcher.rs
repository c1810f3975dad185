//! Tracks the ranges that a capture trigger or `--snapshot-on` names, using the pipeline's notices.

use crate::options::{CapturePlan, RangeName, SnapshotRule, Trigger};
use crate::output::{Notice, Subscription, SubscriptionMask, WatchId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use trace_format::Nanos;

/// The trigger's bit in a subscription mask. The snapshot rules have the bits after it.
const TRIGGER: u64 = 1;

fn bit_of_rule(index: usize) -> u64 {
    2 << index
}

/// The ranges that the pipeline must send notices for.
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

/// A snapshot rule whose range had run too long by `at`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FiredRule {
    pub at: Nanos,
    pub index: usize,
}

#[derive(Default)]
pub struct RangeWatcher {
    snapshot_rules: Vec<SnapshotRule>,
    open: FxHashMap<WatchId, (SubscriptionMask, Nanos)>,
    /// A snapshot rule whose range has ended after running too long.
    fired: Option<FiredRule>,
    /// The subscriptions that have matched at least once.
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
        // When times are equal, a range's end sorts after its own beginning and before the next range's.
        notices.sort_by_key(|notice| match *notice {
            Notice::Began { id, at, .. } => Some((at, id, false)),
            Notice::Ended { id, at } => Some((at, id, true)),
            Notice::NameSeen(_) => None,
        });
        // A thread that moves between CPUs may stamp an end slightly before its beginning. So all beginnings are
        // registered first.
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
                    self.fired = self.fired.or(fire(&self.snapshot_rules, &mut topics, start, at));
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

    /// A snapshot rule that has fired since the last call. The rings have been drained up to `now`.
    pub fn take_due_rule(&mut self, now: Nanos) -> Option<FiredRule> {
        let fired = self
            .open
            .values_mut()
            .filter_map(|(topics, start)| fire(&self.snapshot_rules, topics, *start, now));
        fired.chain(self.fired.take()).min()
    }

    /// The ranges of the snapshot rules that never began.
    pub fn unseen(&self) -> impl Iterator<Item = &RangeName> {
        let unseen = self
            .snapshot_rules
            .iter()
            .enumerate()
            .filter(|&(index, _)| self.seen.0 & bit_of_rule(index) == 0);
        unseen.map(|(_, rule)| &rule.range)
    }
}

/// Finds a rule whose limit a range had passed by `at`. It clears that rule's bit, so that it fires once for
/// each range.
fn fire(rules: &[SnapshotRule], topics: &mut SubscriptionMask, start: Nanos, at: Nanos) -> Option<FiredRule> {
    let is_due = |&index: &usize| {
        topics.0 & bit_of_rule(index) != 0 && u128::from(at.since(start)) > rules[index].limit.as_nanos()
    };
    let index = (0..rules.len()).find(is_due)?;
    topics.0 &= !bit_of_rule(index);
    Some(FiredRule { at, index })
}
