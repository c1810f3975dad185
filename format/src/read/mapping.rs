//! A file in memory, of which only the part being read is resident.

#![allow(unsafe_code)]

use memmap2::{Mmap, UncheckedAdvice};
use std::fs::File;
use std::io;
use std::ops::Range;

/// A fault can map as much as one huge page around the address that was read.
const FAULT_REACH: usize = 2 << 20;

pub struct Mapping(Mmap);

impl Mapping {
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: a trace is only ever appended to, and `trace` replaces one by renaming over it, so the
        // mapped bytes do not change.
        unsafe { Mmap::map(file) }.map(Self)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Gives back the pages of `range`, and those that reading it may have brought in before it.
    pub fn release(&self, range: Range<usize>) {
        let (start, end) = (range.start / FAULT_REACH * FAULT_REACH, range.end.min(self.0.len()));
        if start < end {
            // SAFETY: the mapping is shared and read-only, so a released page reads the same when next touched.
            let _ = unsafe { self.0.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start) };
        }
    }
}
