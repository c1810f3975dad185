//! A file in memory, of which only the part being read is resident.

#![allow(unsafe_code)]

use memmap2::Mmap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A page fault can map as much as one huge page around the address that was read.
const FAULT_REACH: usize = 2 << 20;

/// How many stretches of that size may be read before the pages are given back to the kernel.
const STRETCHES_HELD: usize = 4;

pub struct Mapping {
    map: Mmap,
    last_stretch: AtomicUsize,
    stretches_read: AtomicUsize,
}

impl Mapping {
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: a trace is only ever appended to, and `trace` replaces one by renaming over it, so the
        // mapped bytes do not change.
        unsafe { Mmap::map(file) }.map(|map| Self { map, last_stretch: 0.into(), stretches_read: 0.into() })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// Says that `range` has been read. Pages are given back in batches, since neighbouring frames share them.
    pub fn release(&self, range: Range<usize>) {
        let (first, last) = (range.start / FAULT_REACH, range.end / FAULT_REACH);
        let fresh = last.saturating_sub(first) + usize::from(self.last_stretch.swap(last, Relaxed) != first);
        if self.stretches_read.fetch_add(fresh, Relaxed) + fresh >= STRETCHES_HELD {
            self.release_all();
        }
    }

    pub fn release_all(&self) {
        self.stretches_read.store(0, Relaxed);
        #[cfg(unix)]
        // SAFETY: the mapping is shared and read-only, so a released page reads the same when next touched.
        let _ = unsafe { self.map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}
