//! Every way for the agent to lose an event has a counter here, in memory that survives SIGKILL.

use crate::{Ticks, Word};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use trace_vocabulary::{Api, LossCause};

const TOTAL: usize = 0;
const SEEN: usize = 1;
const SINCE: usize = 2;
const UNTIL: usize = 3;
const COUNTERS: usize = 4;
const KINDS: usize = LossCause::ALL.len() * Api::COUNT;
pub(crate) const WORDS: usize = COUNTERS + KINDS;

/// Counters by cause and API, which only grow. Any thread or signal handler may add to them.
pub struct Losses<'a, W: Word = AtomicU64>(&'a [W]);

impl<W: Word> Clone for Losses<'_, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W: Word> Copy for Losses<'_, W> {}

impl<'a, W: Word> Losses<'a, W> {
    pub(crate) fn new(words: &'a [W]) -> Self {
        Self(&words[..WORDS])
    }

    pub fn add(&self, cause: LossCause, api: Api, count: u64, at: Ticks) {
        if self.0[TOTAL].load(Relaxed) == self.0[SEEN].load(Relaxed) {
            self.0[SINCE].store(at.0, Relaxed);
        }
        self.0[UNTIL].store(at.0, Relaxed);
        self.0[COUNTERS + cause as usize * Api::COUNT + api as usize].fetch_add(count, Relaxed);
        self.0[TOTAL].fetch_add(1, Release);
    }
}

/// Losses of one kind since the last look. The count is exact; the times bound it approximately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    pub cause: LossCause,
    pub api: Api,
    pub count: u64,
    pub since: Ticks,
    pub until: Ticks,
}

/// The collector's memory of how much of a [`Losses`] it has reported.
pub struct LossReader {
    total: u64,
    counts: [u64; KINDS],
}

impl Default for LossReader {
    fn default() -> Self {
        Self { total: 0, counts: [0; KINDS] }
    }
}

impl LossReader {
    /// What is new. The `last` look reads every counter, since a killed thread may not have raised the total.
    pub fn take_new<W: Word>(&mut self, losses: Losses<W>, last: bool) -> Vec<Loss> {
        let words = losses.0;
        let total = words[TOTAL].load(Acquire);
        if total == self.total && !last {
            return Vec::new();
        }
        self.total = total;
        let (since, until) = (Ticks(words[SINCE].load(Relaxed)), Ticks(words[UNTIL].load(Relaxed)));
        words[SEEN].store(total, Relaxed);
        let kinds = LossCause::ALL.iter().copied().flat_map(|cause| Api::ALL.map(|api| (cause, api)));
        let counters = kinds.zip(&words[COUNTERS..]).zip(&mut self.counts);
        counters
            .filter_map(|(((cause, api), counter), seen)| {
                let count = counter.load(Relaxed).saturating_sub(*seen);
                *seen += count;
                (count > 0).then_some(Loss { cause, api, count, since, until })
            })
            .collect()
    }
}
