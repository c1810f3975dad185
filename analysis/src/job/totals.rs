//! What is added up of collectives, and of the ranks that are late.

use super::part::Part;
use std::collections::{BTreeMap, BTreeSet};
use trace_format::{Nanos, ThreadId, Window};

/// How many of the times that a rank was late are kept, to see what it was doing.
const MAX_DELAYS: usize = 256;

/// One operation on one communicator, added up over its ranks.
#[derive(Clone, Default)]
pub struct CollectiveTotals {
    pub calls: u64,
    pub instances: u64,
    pub time: u64,
    pub bytes: Option<u64>,
    /// The communicator's size if that is known, and the most ranks that were seen in one instance.
    pub ranks: Option<u64>,
    pub ranks_seen: u64,
    /// The rest are only of the calls that were matched with other ranks'.
    pub matched: u64,
    pub waiting: u64,
    pub moving: u64,
    /// The bytes whose count is known, and the time from when they could move until they had.
    pub flow: (u64, u64),
    /// By rank: how often it came last.
    pub last: BTreeMap<u64, u64>,
}

impl CollectiveTotals {
    pub(super) fn join(&mut self, other: Self) {
        for (sum, more) in [
            (&mut self.calls, other.calls),
            (&mut self.instances, other.instances),
            (&mut self.time, other.time),
            (&mut self.matched, other.matched),
            (&mut self.waiting, other.waiting),
            (&mut self.moving, other.moving),
            (&mut self.flow.0, other.flow.0),
            (&mut self.flow.1, other.flow.1),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.bytes = self.bytes.into_iter().chain(other.bytes).reduce(u64::saturating_add);
        (self.ranks, self.ranks_seen) = (self.ranks.max(other.ranks), self.ranks_seen.max(other.ranks_seen));
        other.last.into_iter().for_each(|(rank, count)| *self.last.entry(rank).or_default() += count);
    }
}

/// A stretch of a rank's own time in which others were waiting for it.
#[derive(Clone, Copy)]
pub struct Delay {
    pub input: usize,
    pub thread: ThreadId,
    pub at: Window,
    /// When its thread had done its part. From then on, it was its GPU that was late.
    pub asked: Nanos,
}

impl Delay {
    pub fn length(&self) -> u64 {
        self.at.to.since(self.at.from)
    }
}

/// How one rank kept others waiting, in collectives or for its messages.
#[derive(Default)]
pub struct Lateness<'a> {
    /// What one waiting rank lost: on average in collectives, and at most for messages.
    pub cost: u64,
    pub count: u64,
    /// The waits of all ranks, by the call that they were in.
    pub calls: BTreeMap<&'a str, u64>,
    /// For messages: by the rank that waited.
    pub waiters: BTreeMap<u64, u64>,
    /// The longest.
    pub delays: Vec<Delay>,
}

impl Lateness<'_> {
    pub(super) fn add_delay(&mut self, delay: Delay) {
        self.delays.push(delay);
        if self.delays.len() >= 2 * MAX_DELAYS {
            self.delays.select_nth_unstable_by_key(MAX_DELAYS, |delay| std::cmp::Reverse(delay.length()));
            self.delays.truncate(MAX_DELAYS);
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct RankTotals {
    /// For the last rank of a collective, and for a message that had not been sent yet.
    pub for_last: u64,
    pub for_senders: u64,
    /// The time in which its calls had data on the way, and the part of that which it spent outside them.
    pub in_flight: u64,
    pub overlapped: u64,
}

/// A collective that some ranks were still in at the end.
pub struct Hang<'a> {
    /// The part that began first, and its input.
    pub first: (Part<'a>, usize),
    /// By the name of the call: the ranks that were in it.
    pub inside: BTreeMap<&'a str, BTreeSet<u64>>,
    /// Every rank that entered it.
    pub entered: BTreeSet<u64>,
}

impl<'a> Hang<'a> {
    pub(super) fn keep_longer(&mut self, other: (Part<'a>, usize)) {
        let rank = |(part, _): &(Part, usize)| (part.open, part.wait.to.since(part.wait.from));
        if rank(&other) > rank(&self.first) {
            self.first = other;
        }
    }
}
