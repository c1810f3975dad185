//! Follows the few ranges that a plan names, from the pipeline's notices.

use crate::options::{Alarm, Plan, RangeName, Trigger};
use crate::output::{Notice, Subscription, Topics, WatchId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use trace_format::Nanos;

/// The trigger is the first subscription, and each alarm has one after it.
const TRIGGER: u64 = 1;

fn bit_of_alarm(place: usize) -> u64 {
    2 << place
}

/// What the pipeline must tell of.
pub fn subscriptions(plan: &Plan) -> Vec<Subscription> {
    let trigger = match &plan.trigger {
        Some(Trigger::Range(range)) => Subscription { range: Some(range.clone()), ..Subscription::default() },
        Some(Trigger::CudaProfiler) => Subscription { cuda_profiler: true, ..Subscription::default() },
        None if plan.alarms.is_empty() => return Vec::new(),
        None => Subscription::default(),
    };
    let of_alarm = |Alarm { range, .. }: &Alarm| Subscription {
        range: Some(range.clone()),
        frames: range.matches("frame", ""),
        cuda_profiler: false,
    };
    [trigger].into_iter().chain(plan.alarms.iter().take(Plan::MAX_ALARMS).map(of_alarm)).collect()
}

/// A trigger's beginning or end.
pub struct TriggerEdge {
    pub at: Nanos,
    pub id: WatchId,
    pub is_end: bool,
}

#[derive(Default)]
pub struct Watch {
    alarms: Vec<Alarm>,
    open: FxHashMap<WatchId, (Topics, Nanos)>,
    /// An alarm whose range has run too long.
    rung: Option<usize>,
    /// Everything that has begun.
    seen: Topics,
    pub names: BTreeSet<String>,
}

impl Watch {
    pub fn new(plan: &Plan) -> Self {
        Self { alarms: plan.alarms.iter().take(Plan::MAX_ALARMS).cloned().collect(), ..Self::default() }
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
                    self.rung = self.rung.or(ring(&self.alarms, &mut topics, at.since(start)));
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
    pub fn take_alarm(&mut self, now: Nanos) -> Option<usize> {
        let rung = self
            .open
            .values_mut()
            .filter_map(|(topics, start)| ring(&self.alarms, topics, now.since(*start)));
        rung.chain(self.rung.take()).min()
    }

    /// The ranges of the alarms that never began.
    pub fn unseen(&self) -> impl Iterator<Item = &RangeName> {
        let unseen =
            self.alarms.iter().enumerate().filter(|&(place, _)| self.seen.0 & bit_of_alarm(place) == 0);
        unseen.map(|(_, alarm)| &alarm.range)
    }
}

/// An alarm goes off once for each range.
fn ring(alarms: &[Alarm], topics: &mut Topics, length_ns: u64) -> Option<usize> {
    let is_due = |&place: &usize| {
        topics.0 & bit_of_alarm(place) != 0 && u128::from(length_ns) > alarms[place].limit.as_nanos()
    };
    let place = (0..alarms.len()).find(is_due)?;
    topics.0 &= !bit_of_alarm(place);
    Some(place)
}
