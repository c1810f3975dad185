//! The ring into which the kernel writes one CPU's perf records.

#![allow(unsafe_code)]

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings as abi;
use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

pub struct Buffer {
    pub cpu: i32,
    pub event: File,
    map: MmapRaw,
}

impl Buffer {
    /// `bytes` is a power of two. It is locked memory, so the error is `OutOfMemory`.
    pub fn new(event: File, cpu: i32, bytes: usize) -> io::Result<Self> {
        let map = MmapOptions::new().len(rustix::param::page_size() + bytes).map_raw(&event);
        Ok(Self { cpu, event, map: map.map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))? })
    }

    /// Visits each new record where it lies, since most of a sample is room for stack that was not used.
    /// Returns the least room that the kernel has had since the last time.
    pub fn drain(&self, mut visit: impl FnMut(&[u8])) -> usize {
        let page = rustix::param::page_size();
        let (control, size) =
            (self.map.as_mut_ptr().cast::<abi::perf_event_mmap_page>(), self.map.len() - page);
        // SAFETY: the mapping is a control page and then the data. The kernel does not write between the tail
        // and the head, and the orderings are those that perf_event.h asks for.
        let (head, tail, to, mut first, mut second) = unsafe {
            let tail = AtomicU64::from_ptr(&raw mut (*control).data_tail);
            let head = AtomicU64::from_ptr(&raw mut (*control).data_head);
            let (from, to) = (tail.load(Acquire), head.load(Acquire));
            let (start, length) = (from as usize % size, (to - from) as usize);
            let (data, first) = (self.map.as_ptr().add(page), length.min(size - start));
            (
                head,
                tail,
                to,
                std::slice::from_raw_parts(data.add(start), first),
                std::slice::from_raw_parts(data, length - first),
            )
        };

        // A record is a multiple of 8 bytes, so its header never wraps.
        while let Some(&[.., low, high]) = first.first_chunk::<8>() {
            let length = usize::from(u16::from_ne_bytes([low, high])).max(8);
            match first.split_off(..length) {
                Some(record) => visit(record),
                None => {
                    let rest = second.split_off(..length - first.len()).unwrap_or_default();
                    visit(&[std::mem::take(&mut first), rest].concat());
                }
            }
            if first.is_empty() {
                first = std::mem::take(&mut second);
            }
        }
        let from = tail.swap(to, Release);
        size.saturating_sub((head.load(Acquire) - from) as usize)
    }
}
