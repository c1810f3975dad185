//! Lets an agent wake a collector that is sleeping for long.
//!
//! Waking up is most of what a quiet recording costs the collector, so it sleeps for a tenth of a second when it can.
//! Before it does, it arms this. The agent rings it, once, if a ring begins to fill or a library is loaded.

use crate::Word;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The bits above this one count how often it has been rung.
const ARMED: u64 = 1;

pub struct Doorbell<'a, W: Word = AtomicU64>(pub(crate) &'a W);

impl<W: Word> Doorbell<'_, W> {
    pub fn arm(&self) {
        let word = self.0.load(Relaxed);
        if word & ARMED == 0 {
            self.0.replace(word, word | ARMED);
        }
    }

    #[inline]
    pub fn is_armed(&self) -> bool {
        self.0.load(Relaxed) & ARMED != 0
    }

    /// True when it was armed, and the caller must now wake its futex.
    pub fn ring(&self) -> bool {
        let word = self.0.load(Relaxed);
        word & ARMED != 0 && self.0.replace(word, word.wrapping_add(1))
    }

    /// The value of its futex, and a number that changes whenever it is rung.
    pub fn read(&self) -> (u32, u64) {
        let word = self.0.load(Relaxed);
        (word as u32, word >> 1)
    }
}

impl Doorbell<'_> {
    /// The address of the low half of its word.
    pub fn futex(&self) -> *const u32 {
        const { assert!(cfg!(target_endian = "little")) };
        self.0.as_ptr().cast()
    }
}
