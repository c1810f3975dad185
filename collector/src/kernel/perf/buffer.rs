//! The ring into which the kernel writes one CPU's perf records.

#![allow(unsafe_code)]

use super::parse::{self, SampleLayout};
use crate::kernel::record::{BufferContents, Visitor};
use crate::kernel::stream::{Overflow, RecordStream};
use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings as abi;
use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Records are whole words, so positions here count words. They only grow, and wrap on use.
pub struct Buffer {
    pub cpu: u32,
    /// The event that owns the ring. Others may write into it too.
    pub event: File,
    map: MmapRaw,
    /// A power of two.
    words: u64,
    layout: SampleLayout,
    contents: BufferContents,
    /// The kernel may write up to a whole ring past `released`. Records from `next` to `head` are unread.
    released: u64,
    next: u64,
    head: u64,
    /// Of the last record that was read.
    last_time: u64,
    /// Holds a record that wraps round the end.
    joined: Vec<u64>,
    /// How many lost records the kernel has reported. It sends `PERF_RECORD_LOST` only once there is room again.
    pub reported_lost: u64,
    /// The buffer has been full since the last `PERF_RECORD_LOST`.
    pub may_have_unreported_loss: bool,
}

impl Buffer {
    /// `bytes` is a power of two. It is locked memory, so the error is `OutOfMemory`.
    pub fn new(
        event: File,
        cpu: u32,
        bytes: usize,
        layout: SampleLayout,
        contents: BufferContents,
    ) -> io::Result<Self> {
        let map = MmapOptions::new().len(rustix::param::page_size() + bytes).map_raw(&event);
        Ok(Self {
            cpu,
            event,
            map: map.map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))?,
            words: bytes as u64 / 8,
            layout,
            contents,
            released: 0,
            next: 0,
            head: 0,
            last_time: 0,
            joined: Vec::new(),
            reported_lost: 0,
            may_have_unreported_loss: false,
        })
    }

    /// The kernel's cursor and ours, in bytes.
    fn cursors(&self) -> (&AtomicU64, &AtomicU64) {
        let control = self.map.as_mut_ptr().cast::<abi::perf_event_mmap_page>();
        // SAFETY: the mapping begins with the control page, and both sides use these fields atomically.
        unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*control).data_head),
                AtomicU64::from_ptr(&raw mut (*control).data_tail),
            )
        }
    }

    /// Up to `length` words from `position`, stopping at the end of the ring and at `head`.
    fn words_at(&self, position: u64, length: u64) -> &[u64] {
        assert!(self.released <= position && position <= self.head);
        let start = position & (self.words - 1);
        let length = length.min(self.words - start).min(self.head - position);
        let data_at = self.map.len() - 8 * self.words as usize;
        // SAFETY: the words are inside the mapping, and between the tail and a head that was loaded with `Acquire`.
        // The kernel does not write there.
        unsafe {
            let data = self.map.as_ptr().add(data_at).cast::<u64>();
            std::slice::from_raw_parts(data.add(start as usize), length as usize)
        }
    }

    fn word(&self, position: u64) -> u64 {
        self.words_at(position, 1).first().copied().unwrap_or(0)
    }

    /// The length and time of the record at `position`.
    fn peek(&self, position: u64) -> Option<(u64, u64)> {
        let (length, time_at) = parse::length_and_time_index(*self.words_at(position, 1).first()?);
        (position + length <= self.head).then(|| (length, self.word(position + time_at)))
    }

    /// The position, length and time of each unread record.
    fn unread(&self) -> impl Iterator<Item = (u64, u64, u64)> {
        let at = |position| self.peek(position).map(|(length, time)| (position, length, time));
        std::iter::successors(at(self.next), move |&(position, length, _)| at(position + length))
    }

    /// The tids of the new threads in the unread records.
    pub fn unread_forks(&mut self) -> Vec<u32> {
        self.refresh();
        let start =
            |position: u64, length: u64| [0, 1, 2].map(|word| self.word(position + word.min(length - 1)));
        self.unread().filter_map(|(position, length, _)| parse::forked_tid(start(position, length))).collect()
    }
}

impl RecordStream for Buffer {
    fn refresh(&mut self) {
        self.head = self.cursors().0.load(Acquire) / 8;
    }

    fn full_since(&self) -> Option<u64> {
        let room = self.words.saturating_sub(self.head - self.released);
        (room < self.layout.largest_record_words())
            .then(|| self.unread().last().map_or(self.last_time, |(.., time)| time))
    }

    fn contents(&self) -> BufferContents {
        self.contents
    }

    fn next_time(&self) -> Option<u64> {
        self.peek(self.next).map(|(_, time)| time)
    }

    fn visit(&mut self, until: u64, visitor: &mut impl Visitor) -> usize {
        let (mut count, mut joined) = (0, std::mem::take(&mut self.joined));
        while let Some((length, time)) = self.peek(self.next).filter(|&(_, time)| time <= until) {
            let mut record = self.words_at(self.next, length);
            if let missing @ 1.. = length - record.len() as u64 {
                record.clone_into(&mut joined);
                joined.extend(self.words_at(self.next + length - missing, missing));
                record = &joined;
            }
            if let Some(lost) = parse::visit(record, time, self.cpu, &self.layout, visitor) {
                (self.reported_lost, self.may_have_unreported_loss) = (self.reported_lost + lost, false);
            }
            (self.next, self.last_time) = (self.next + length, time);
            count += 1;
        }
        self.joined = joined;
        count
    }

    fn release(&mut self) -> Option<Overflow> {
        if self.next == self.released {
            return None;
        }
        self.cursors().1.store(8 * self.next, Release);
        // The overflow check needs the latest head. The old head is restored afterwards, so that the merge sees new
        // records only at its next refresh.
        let known = self.head;
        self.refresh();
        let since = self.full_since();
        (self.head, self.released) = (known, self.next);
        self.may_have_unreported_loss |= since.is_some();
        Some(Overflow { since: since?, dropped: 0 })
    }
}
