//! Whether a process is to record just now.
//!
//! The collector pauses a process outside a capture window. A trigger in the process resumes it at once, since the
//! collector would be milliseconds late. The word counts those triggers, so that the collector cannot pause a process
//! on the strength of rings that it drained before the last one.

use crate::Word;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

const PAUSED: u64 = 1;

/// A new arena's is open. The collector cuts windows by time, so an event too many does no harm.
pub struct Gate<'a, W: Word = AtomicU64>(pub(crate) &'a W);

/// A gate as it was at some moment.
#[derive(Clone, Copy, Default)]
pub struct GateState(u64);

impl<W: Word> Gate<'_, W> {
    #[inline(always)]
    pub fn is_paused(&self) -> bool {
        self.0.load(Relaxed) & PAUSED != 0
    }

    /// Call it after publishing the record that shows the trigger.
    pub fn fire(&self) {
        // The collector may be pausing it, or the program writing over it, so this does not try for ever.
        (0..1000)
            .map(|_| self.0.load(Relaxed))
            .any(|word| self.0.replace(word, (word | PAUSED).wrapping_add(1)));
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

/// Stands for a name in a [`Session`](crate::Session). It is FNV-1a, and never 0.
pub fn digest(name: &[u8]) -> u64 {
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    name.iter().fold(0xcbf2_9ce4_8422_2325, mix).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trigger_beats_a_pause_that_was_decided_before_it() {
        let word = AtomicU64::new(0);
        let gate = Gate(&word);
        gate.set_paused(gate.state(), true);
        assert!(gate.is_paused());
        let before = gate.state();
        gate.fire();
        gate.set_paused(before, true);
        assert!(!gate.is_paused());
        let before = gate.state();
        gate.fire();
        gate.set_paused(before, true);
        assert!(!gate.is_paused());
        gate.set_paused(gate.state(), true);
        assert!(gate.is_paused());
    }
}
