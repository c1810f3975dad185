//! Whether a process is to record just now.
//!
//! The collector pauses a process outside a capture window. A trigger in the process resumes it at once, since the
//! collector would be milliseconds late. The word counts those triggers, so that the collector cannot pause a process
//! on the strength of rings that it drained before the last one.

use crate::Word;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

const PAUSED: u64 = 1;
/// Added for each trigger, above the bits for the pause and for each [`Detail`].
const ONE_TRIGGER: u64 = 16;

/// What the collector can switch off for good, to keep under a limit on overhead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// NVTX ranges and marks.
    Ranges = 2,
    /// The calls of GPU APIs that neither launch work nor wait for it.
    ApiCalls = 4,
    BlockingCalls = 8,
}

/// A new arena's is open. The collector cuts windows by time, so an event too many does no harm.
pub struct Gate<'a, W: Word = AtomicU64>(pub(crate) &'a W);

/// A gate as it was at some moment.
#[derive(Clone, Copy, Default)]
pub struct GateState(u64);

impl<W: Word> Gate<'_, W> {
    /// Whether events of this kind are left out just now, for a pause or for good.
    #[inline(always)]
    pub fn skips(&self, detail: Detail) -> bool {
        self.0.load(Relaxed) & (PAUSED | detail as u64) != 0
    }

    #[inline(always)]
    pub fn has_shed(&self, detail: Detail) -> bool {
        self.0.load(Relaxed) & detail as u64 != 0
    }

    pub fn shed(&self, detail: Detail) {
        self.update(|word| word | detail as u64);
    }

    /// Call it after publishing the record that shows the trigger.
    pub fn fire(&self) {
        self.update(|word| (word & !PAUSED).wrapping_add(ONE_TRIGGER));
    }

    /// The other side may be changing the word, or the program writing over it, so this does not try for ever.
    fn update(&self, change: impl Fn(u64) -> u64) {
        for _ in 0..1000 {
            let word = self.0.load(Relaxed);
            if self.0.replace(word, change(word)) {
                return;
            }
        }
    }

    pub fn state(&self) -> GateState {
        GateState(self.0.load(Acquire))
    }

    /// Does nothing if a trigger has fired since `before`, which was read before the rings were last emptied.
    pub fn set_paused(&self, before: GateState, paused: bool) {
        let wanted = before.0 & !PAUSED | u64::from(paused);
        if wanted != before.0 {
            self.0.replace(before.0, wanted);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trigger_beats_a_pause_that_was_decided_before_it() {
        let word = AtomicU64::new(0);
        let gate = Gate(&word);
        gate.set_paused(gate.state(), true);
        assert!(gate.skips(Detail::Ranges));
        let before = gate.state();
        gate.fire();
        gate.set_paused(before, true);
        assert!(!gate.skips(Detail::Ranges));
        let before = gate.state();
        gate.fire();
        gate.set_paused(before, true);
        assert!(!gate.skips(Detail::Ranges));
        gate.set_paused(gate.state(), true);
        assert!(gate.skips(Detail::Ranges));
    }

    #[test]
    fn shed_detail_stays_off_through_pauses_and_triggers() {
        let word = AtomicU64::new(0);
        let gate = Gate(&word);
        gate.shed(Detail::ApiCalls);
        gate.set_paused(gate.state(), true);
        (0..20).for_each(|_| gate.fire());
        let skipped =
            [Detail::Ranges, Detail::ApiCalls, Detail::BlockingCalls].map(|detail| gate.skips(detail));
        assert_eq!(skipped, [false, true, false]);
    }
}
