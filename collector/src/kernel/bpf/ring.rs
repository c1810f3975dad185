//! The ring into which the BPF programs write one CPU's context switches and wake-ups.

use super::syscall::SharedArray;
use crate::kernel::record::{BufferContents, Task, ThreadState, Visitor};
use crate::kernel::stream::{Overflow, RecordStream};
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Offsets in bytes.
pub mod layout {
    /// The programs write these two, which count records.
    pub const HEAD: i16 = 0;
    pub const DROPPED: i16 = 8;
    /// The recorder writes this, on a cache line of its own.
    pub const TAIL: i16 = 64;
    pub const HEADER_BYTES: i32 = 128;

    /// A record begins with its time on CLOCK_MONOTONIC.
    pub const TIME: i16 = 0;
    /// The thread that was running.
    pub const OWN_TID: i16 = 8;
    pub const OWN_PID: i16 = 12;
    /// The thread that it gave way to or woke, with the flags below.
    pub const OTHER_TID: i16 = 16;
    /// For a switch, that thread's pid. For a wake-up, the kernel's preemption count.
    pub const EXTRA: i16 = 20;
    pub const RECORD_BYTES: i32 = 24;

    pub const IS_WAKE: u32 = 1 << 30;
    /// The thread that was running went to sleep, and was not preempted.
    pub const BLOCKS: u32 = 1 << 29;
}

const HEADER_WORDS: usize = layout::HEADER_BYTES as usize / 8;
const RECORD_WORDS: usize = layout::RECORD_BYTES as usize / 8;

pub struct Record {
    pub time: u64,
    pub own: Task,
    pub other_tid: u32,
    pub flags: u32,
    pub extra: u32,
}

pub struct Ring {
    cpu: u32,
    rings: Rc<SharedArray>,
    /// Where this one starts among them, in words.
    start: usize,
    /// A power of two.
    records: u64,
    /// Records from `next` to `head` are unread.
    next: u64,
    head: u64,
    dropped: u64,
    /// The bits of a preemption count that show an interrupt.
    pub interrupt_bits: u32,
}

impl Ring {
    pub fn bytes(records: usize) -> usize {
        8 * (HEADER_WORDS + records * RECORD_WORDS)
    }

    pub fn new(rings: Rc<SharedArray>, cpu: u32, records: usize) -> Self {
        let start = cpu as usize * Self::bytes(records) / 8;
        Self { cpu, rings, start, records: records as u64, next: 0, head: 0, dropped: 0, interrupt_bits: 0 }
    }

    fn header(&self, offset: i16) -> &AtomicU64 {
        &self.rings.words()[self.start + offset as usize / 8]
    }

    #[inline(always)]
    fn record(&self, number: u64) -> Record {
        let at = self.start + HEADER_WORDS + (number & (self.records - 1)) as usize * RECORD_WORDS;
        let words = &self.rings.words()[at..at + RECORD_WORDS];
        let [time, own, other] = [0, 1, 2].map(|index| words[index].load(Relaxed));
        let flags = other as u32 & (layout::IS_WAKE | layout::BLOCKS);
        let own = Task { pid: (own >> 32) as u32, tid: own as u32 };
        Record { time, own, other_tid: other as u32 ^ flags, flags, extra: (other >> 32) as u32 }
    }

    /// The programs ring the doorbell as a ring becomes a quarter full, and not again while it stays so.
    pub fn is_past_doorbell(&self) -> bool {
        self.header(layout::HEAD).load(Relaxed) - self.next >= self.records / 4
    }

    /// Takes every record so far out of the stream.
    pub fn take_all(&mut self) -> Vec<Record> {
        self.refresh();
        let records = (self.next..self.head).map(|number| self.record(number)).collect();
        self.next = self.head;
        self.release();
        records
    }
}

impl RecordStream for Ring {
    fn refresh(&mut self) {
        self.head = self.header(layout::HEAD).load(Acquire);
    }

    fn full_since(&self) -> Option<u64> {
        let has_dropped = self.header(layout::DROPPED).load(Relaxed) != self.dropped;
        has_dropped.then(|| self.record(self.header(layout::HEAD).load(Acquire).wrapping_sub(1)).time)
    }

    fn contents(&self) -> BufferContents {
        BufferContents { task_records: false, switches: true }
    }

    #[inline]
    fn next_time(&self) -> Option<u64> {
        (self.next < self.head).then(|| self.record(self.next).time)
    }

    fn visit(&mut self, until: u64, visitor: &mut impl Visitor) -> usize {
        let first = self.next;
        while self.next < self.head {
            let Record { time, own, other_tid, flags, extra } = self.record(self.next);
            if time > until {
                break;
            }
            if flags & layout::IS_WAKE != 0 {
                visitor.wake(time, other_tid, (extra & self.interrupt_bits == 0).then_some(own));
            } else {
                let state =
                    if flags & layout::BLOCKS != 0 { ThreadState::Blocked } else { ThreadState::Preempted };
                visitor.switch(time, self.cpu, own, state);
                visitor.switch(time, self.cpu, Task { pid: extra, tid: other_tid }, ThreadState::Running);
            }
            self.next += 1;
        }
        (self.next - first) as usize
    }

    fn release(&mut self) -> Option<Overflow> {
        let newest = self.header(layout::HEAD).load(Acquire).wrapping_sub(1);
        self.header(layout::TAIL).store(self.next, Release);
        let total = self.header(layout::DROPPED).load(Relaxed);
        let dropped = total - std::mem::replace(&mut self.dropped, total);
        (dropped > 0).then(|| Overflow { since: self.record(newest).time, dropped })
    }
}
