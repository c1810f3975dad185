//! Notifies an observer when the ranges that it subscribed to begin and end. Capture triggers and `--snapshot-on` use
//! this, so that the stages need not know about them.

use crate::options::RangeName;
use rustc_hash::FxHashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_format::Nanos;

/// How many distinct range names are kept, to list when the name that the user gave was never seen.
const MAX_NAMES: usize = 200;

/// What an observer wants to be notified of.
#[derive(Default)]
pub struct Subscription {
    pub range: Option<RangeName>,
    /// Each frame, from one present to the next.
    pub frames: bool,
    /// From `cudaProfilerStart` to `cudaProfilerStop`.
    pub cuda_profiler: bool,
}

/// A bit for each subscription that something matches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SubscriptionMask(pub u64);

/// Stands for one range that a subscription matched, from its beginning to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WatchId(u64);

/// A range may end on another thread, so its two notices may come from different sinks. Its end is never collected
/// before its beginning.
#[derive(Debug)]
pub enum Notice {
    Began {
        id: WatchId,
        topics: SubscriptionMask,
        at: Nanos,
    },
    Ended {
        id: WatchId,
        at: Nanos,
    },
    /// The program has a range of this name.
    NameSeen(RangeName),
}

/// One sink's notices, until they are collected.
pub struct Notices {
    subscriptions: Arc<[Subscription]>,
    last_id: Arc<AtomicU64>,
    names: FxHashSet<(String, String)>,
    waiting: Vec<Notice>,
}

impl Notices {
    /// There may be up to 64 subscriptions.
    pub(super) fn new(subscriptions: Vec<Subscription>) -> Self {
        let (last_id, names, waiting) = Default::default();
        Self { subscriptions: subscriptions.into(), last_id, names, waiting }
    }

    pub(super) fn sibling(&self) -> Self {
        let (names, waiting) = Default::default();
        Self { subscriptions: self.subscriptions.clone(), last_id: self.last_id.clone(), names, waiting }
    }

    fn topics(&self, matches: impl Fn(&Subscription) -> bool) -> SubscriptionMask {
        let matching =
            self.subscriptions.iter().enumerate().filter(|(_, subscription)| matches(subscription));
        SubscriptionMask(matching.fold(0, |bits, (index, _)| bits | 1 << index))
    }

    /// The subscriptions that match a range of an annotation API. It also notes that the name has been seen.
    pub fn topics_of_range(&mut self, name: &str, domain: &str) -> SubscriptionMask {
        let is_wanted = !self.subscriptions.is_empty() && self.names.len() < MAX_NAMES;
        if is_wanted && self.names.insert((name.into(), domain.into())) {
            self.waiting.push(Notice::NameSeen(RangeName { name: name.into(), domain: Some(domain.into()) }));
        }
        self.topics(|subscription| {
            subscription.range.as_ref().is_some_and(|range| range.matches(name, domain))
        })
    }

    pub fn topics_of_frame(&self) -> SubscriptionMask {
        self.topics(|subscription| subscription.frames)
    }

    pub fn topics_of_cuda_profiler(&self) -> SubscriptionMask {
        self.topics(|subscription| subscription.cuda_profiler)
    }

    /// Reports that something has begun. Returns `None` if no subscription matched it.
    pub fn begin(&mut self, topics: SubscriptionMask, at: Nanos) -> Option<WatchId> {
        if topics == SubscriptionMask::default() {
            return None;
        }
        let id = WatchId(self.last_id.fetch_add(1, Relaxed));
        self.waiting.push(Notice::Began { id, topics, at });
        Some(id)
    }

    pub fn end(&mut self, id: Option<WatchId>, at: Nanos) {
        if let Some(id) = id {
            self.waiting.push(Notice::Ended { id, at });
        }
    }

    pub fn take(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.waiting)
    }
}
