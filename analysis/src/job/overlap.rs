//! How much of the time in which a thread had data on the way it spent in its own code.

use std::collections::VecDeque;
use trace_format::{Nanos, Window};

/// An operation that stays in flight over more calls than this is counted only for the last of them.
const MAX_GAPS: usize = 1 << 12;

#[derive(Default)]
pub struct Overlap {
    /// The time in calls that moved data, and the time between calls while an operation was in flight.
    pub inside: u64,
    pub outside: u64,
    last_end: Option<Nanos>,
    /// The stretches between calls that nothing has covered yet.
    gaps: VecDeque<Window>,
}

impl Overlap {
    /// Takes the thread's calls in order. `posted` is `None` for one that moved no data.
    #[inline]
    pub fn add(&mut self, call: Window, posted: Option<Nanos>) {
        if let Some(from) = self.last_end.filter(|&end| end < call.from) {
            if self.gaps.len() == MAX_GAPS {
                self.gaps.pop_front();
            }
            self.gaps.push_back(Window { from, to: call.from });
        }
        self.last_end = self.last_end.max(Some(call.to));
        let Some(posted) = posted else { return };
        self.inside = self.inside.saturating_add(call.to.since(call.from));
        while let Some(gap) = self.gaps.pop_back_if(|gap| gap.to > posted) {
            self.outside += gap.to.since(gap.from.max(posted));
        }
    }
}
