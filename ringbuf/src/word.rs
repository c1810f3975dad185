//! The one thing that a ring needs of memory, so that loom can run the same code.

use std::sync::atomic::{AtomicU64, Ordering};

/// An atomic 64-bit cell of an arena.
pub trait Word: 'static {
    /// Words in a chunk, its link included.
    const CHUNK: usize;
    fn load(&self, order: Ordering) -> u64;
    fn store(&self, value: u64, order: Ordering);
    fn fetch_add(&self, value: u64, order: Ordering) -> u64;
    /// Replaces `old` with `new`, acquiring and releasing. False when the word held something else.
    fn replace(&self, old: u64, new: u64) -> bool;
}

impl Word for AtomicU64 {
    const CHUNK: usize = 1024;

    #[inline(always)]
    fn load(&self, order: Ordering) -> u64 {
        self.load(order)
    }

    #[inline(always)]
    fn store(&self, value: u64, order: Ordering) {
        self.store(value, order);
    }

    #[inline]
    fn fetch_add(&self, value: u64, order: Ordering) -> u64 {
        self.fetch_add(value, order)
    }

    #[inline]
    fn replace(&self, old: u64, new: u64) -> bool {
        self.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}
