//! The periods in which the spool files could not be written, as when the disk was full.

use crate::outcome::Warning;
use trace_format::{Nanos, Window};
use trace_vocabulary::WarningCode;

/// A write that fails holds events from up to this long before.
const UNWRITTEN_NS: u64 = 2_000_000_000;

#[derive(Default)]
pub struct Outages {
    /// While an outage is still going on, its end is `Nanos::MAX`.
    stretches: Vec<Window>,
    failures: u64,
}

impl Outages {
    /// `failures` is how many spool files have failed so far. If it has risen, an outage begins.
    pub fn observe(&mut self, failures: u64, now: Nanos) {
        if std::mem::replace(&mut self.failures, failures) < failures && !self.is_ongoing() {
            self.stretches.push(Window { from: Nanos(now.0.saturating_sub(UNWRITTEN_NS)), to: Nanos::MAX });
        }
    }

    pub fn is_ongoing(&self) -> bool {
        self.stretches.last().is_some_and(|last| last.to == Nanos::MAX)
    }

    /// A new spool file has begun, and no window will start before `horizon`.
    pub fn end(&mut self, now: Nanos, horizon: Nanos) {
        for stretch in &mut self.stretches {
            stretch.to = stretch.to.min(now);
        }
        self.stretches.retain(|stretch| stretch.to >= horizon);
    }

    pub fn warning(&self, window: Window) -> Option<Warning> {
        let inside =
            self.stretches.iter().copied().filter(|stretch| window.touches(stretch.from, stretch.to));
        let whole = inside.reduce(|first, last| Window { to: last.to, ..first })?;
        let [from, to] = [whole.from, whole.to.min(window.to)].map(|at| at.since(window.from) as f64 / 1e9);
        let message = format!(
            "an unknown number of events are missing between {from:.1} s and {to:.1} s\n\
             the recorder could not write then, as when a disk is full\n\
             free some space, or write elsewhere with -o"
        );
        Some(Warning { code: WarningCode::DiskFull, message })
    }
}
