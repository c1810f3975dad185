//! The layout of the memory that a process shares with the collector.
//!
//! ```text
//! | header | ring headers | async range cells | known stacks | two starter chunks a ring | pool of chunks |
//! ```
//!
//! The layout follows from the size alone, so the collector reads no offset from the program.
//! All zeros is an empty arena, and only the pages in use take memory.
//!
//! A ring is a stream of words laid over a circle of chunks, each of which starts with a link to the next.
//! When the consumer still holds the next chunk, the producer splices in one from the pool. So a ring is
//! as large as its worst backlog, and a quiet one stays at two chunks.
//!
//! ```text
//!          claim                    release, as the thread exits
//! UNUSED --------> OWNED by a thread ---------------------------> RELEASED
//!                        ^-------------------- claim -----------------'
//! ```
//!
//! The stream runs on from one owner to the next, so reuse never waits for the collector.

use crate::{AsyncRangeCells, Consumer, Doorbell, Gate, KnownStacks, Losses, Producer, Ticks, Word};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use trace_vocabulary::Api;

/// Offsets in the arena's header. The first 128 bytes are read often and written seldom.
mod header {
    pub const STOPPED: usize = 0;
    pub const GATE: usize = 1;
    pub const DOORBELL: usize = 2;
    pub const PID: usize = 16;
    pub const BORN: usize = 17;
    pub const RINGS_USED: usize = 18;
    pub const POOL_USED: usize = 19;
    pub const PARKED: usize = 20;
    /// How many rings, and how many chunks from the end of the pool, have been given up.
    pub const RINGS_SPARED: usize = 21;
    pub const POOL_SPARED: usize = 22;
    pub const LIBRARY_LOADS: usize = 23;
    pub const IN_FLIGHT: usize = 32;
    pub const LOSSES: usize = IN_FLIGHT + trace_vocabulary::Api::MAX;
    pub const WORDS: usize = (LOSSES + crate::loss::WORDS).next_multiple_of(16);
}

/// Offsets in a ring's header. Each side's cursor has 128 bytes to itself.
pub(crate) mod ring {
    pub const HEAD: usize = 0;
    pub const CALLS: usize = 1;
    pub const TAIL: usize = 16;
    pub const STATE: usize = 32;
    /// The chunk and chunk count that a released ring hands to its next owner.
    pub const CHUNK: usize = 33;
    pub const CHUNKS: usize = 34;
    /// The newest blocking call, then its [`Site`](crate::Site).
    pub const SITE: usize = 40;
    pub const LOSSES: usize = 48;
    pub const WORDS: usize = (LOSSES + crate::loss::WORDS).next_multiple_of(16);

    pub const UNUSED: u64 = 0;
    pub const OWNED: u64 = 1;
    pub const RELEASED: u64 = 2;
}

/// The sizes of an arena's header and of each ring's. Their loss counters make them grow with the table of APIs.
pub const HEADER_WORDS: usize = header::WORDS;
pub const RING_HEADER_WORDS: usize = ring::WORDS;
/// How many nested calls a ring's header can show as in progress.
pub const CALL_SLOTS: usize = ring::TAIL - ring::CALLS;
/// How many threads of a process can hold a ring at once.
pub const MAX_RINGS: usize = 16_384;
/// How many start/end ranges a process can have open at once.
pub const MAX_ASYNC_RANGES: usize = 1 << 18;
/// Room for a few thousand known stacks.
const MAX_STACK_TABLE_WORDS: usize = 1 << 17;

/// What a process writes about itself in a new arena.
#[derive(Clone, Copy, Debug)]
pub struct Introduction {
    /// In its own pid namespace.
    pub pid: u32,
    /// It has its agent from its parent, and not from an exec.
    pub forked: bool,
    pub at: Ticks,
}

/// A view of one process's shared memory.
///
/// It holds a pointer and not a slice, because the agent may unmap parts that are not in use. A reference is made only
/// to the part that is wanted.
pub struct Arena<'a, W: Word = AtomicU64> {
    header: &'a [W; header::WORDS],
    first: *const W,
    words: usize,
    rings: usize,
    cells_at: usize,
    stacks_at: usize,
    chunks_at: usize,
}

// SAFETY: an arena stands for a shared slice of its words.
unsafe impl<W: Word + Sync> Send for Arena<'_, W> {}
// SAFETY: as above.
unsafe impl<W: Word + Sync> Sync for Arena<'_, W> {}

impl<W: Word> Clone for Arena<'_, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W: Word> Copy for Arena<'_, W> {}

impl<'a, W: Word> Arena<'a, W> {
    /// Lays an arena over `words`. `None` when they cannot hold one ring.
    pub fn new(words: &'a [W]) -> Option<Self> {
        // SAFETY: every word is valid for as long as the arena.
        unsafe { Self::from_raw(words.as_ptr(), words.len()) }
    }

    /// As [`new`](Self::new), for memory of which parts may be unmapped.
    ///
    /// # Safety
    /// The header must stay valid for `'a`. So must each other word, unless [`shrink`](Self::shrink) has given it up,
    /// or the arena is used only for what is in its header.
    pub unsafe fn from_raw(first: *const W, words: usize) -> Option<Self> {
        let rings = (words / 3 / (ring::WORDS + 2 * W::CHUNK)).clamp(1, MAX_RINGS);
        let cells_at = header::WORDS + rings * ring::WORDS;
        let cells = (words / 128).min(MAX_ASYNC_RANGES);
        let stacks_at = (cells_at + 2 * cells).next_multiple_of(W::CHUNK);
        let chunks_at = stacks_at + (words / 1024).min(MAX_STACK_TABLE_WORDS) / W::CHUNK * W::CHUNK;
        if chunks_at + 2 * rings * W::CHUNK > words {
            return None;
        }
        // SAFETY: the header fits, and the caller vouches for it.
        let header = unsafe { &*first.cast() };
        Some(Self { header, first, words, rings, cells_at, stacks_at, chunks_at })
    }

    /// `None` when they are not all inside the arena.
    #[inline]
    fn part(&self, at: usize, count: usize) -> Option<&'a [W]> {
        let is_inside = at.checked_add(count)? <= self.words;
        // SAFETY: the words are inside, and no caller asks for any that `shrink` has given up.
        is_inside.then(|| unsafe { std::slice::from_raw_parts(self.first.add(at), count) })
    }

    pub fn introduce(&self, Introduction { pid, forked, at }: Introduction) {
        self.header[header::PID].store(u64::from(pid) | u64::from(forked) << 32, Relaxed);
        self.header[header::BORN].store(at.0, Relaxed);
    }

    pub fn introduction(&self) -> Introduction {
        let (word, at) =
            (self.header[header::PID].load(Relaxed), Ticks(self.header[header::BORN].load(Relaxed)));
        Introduction { pid: word as u32, forked: word >> 32 != 0, at }
    }

    /// Tells the process that nothing will drain its rings again.
    pub fn stop(&self) {
        self.header[header::STOPPED].store(1, Release);
    }

    pub fn is_stopped(&self) -> bool {
        self.header[header::STOPPED].load(Acquire) != 0
    }

    pub fn gate(&self) -> Gate<'a, W> {
        Gate(&self.header[header::GATE])
    }

    pub fn doorbell(&self) -> Doorbell<'a, W> {
        Doorbell(&self.header[header::DOORBELL])
    }

    /// Where perf events are refused, this is how the collector knows to read the process's mappings again.
    pub fn count_library_load(&self) {
        self.header[header::LIBRARY_LOADS].fetch_add(1, Release);
    }

    pub fn library_loads(&self) -> u64 {
        self.header[header::LIBRARY_LOADS].load(Acquire)
    }

    /// Counts GPU commands that were launched and not yet reported. What remains at exit was lost.
    pub fn add_in_flight(&self, api: Api, change: i64) {
        self.header[header::IN_FLIGHT + api as usize].fetch_add(change as u64, Relaxed);
    }

    pub fn in_flight(&self, api: Api) -> u64 {
        (self.header[header::IN_FLIGHT + api as usize].load(Relaxed) as i64).max(0) as u64
    }

    /// Losses that belong to no ring.
    pub fn losses(&self) -> Losses<'a, W> {
        Losses::new(&self.header[header::LOSSES..])
    }

    pub fn async_ranges(&self) -> AsyncRangeCells<'a, W> {
        let cells = ((self.stacks_at - self.cells_at) / 2).min(MAX_ASYNC_RANGES);
        AsyncRangeCells::new(
            self.part(self.cells_at, 2 * cells).unwrap_or_default(),
            &self.header[header::PARKED],
        )
    }

    pub fn known_stacks(&self) -> KnownStacks<'a, W> {
        KnownStacks(self.part(self.stacks_at, self.chunks_at - self.stacks_at).unwrap_or_default())
    }

    /// Takes a ring that may grow to `max_words` and has room for `first_words`, preferring a released one.
    pub fn claim(&self, max_words: usize, first_words: usize) -> Option<Producer<'a, W>> {
        loop {
            for index in 0..self.rings_used() {
                let state = &self.ring_header(index)[ring::STATE];
                if state.load(Relaxed) == ring::RELEASED && state.replace(ring::RELEASED, ring::OWNED) {
                    let mut producer = Producer::resume(*self, index, max_words);
                    if producer.make_room(first_words) {
                        return Some(producer);
                    }
                    producer.release();
                }
            }
            let index = self.rings_used();
            if index >= self.rings.saturating_sub(self.header[header::RINGS_SPARED].load(Acquire) as usize) {
                return None;
            }
            if self.header[header::RINGS_USED].replace(index as u64, index as u64 + 1) {
                let state = &self.ring_header(index)[ring::STATE];
                return state
                    .replace(ring::UNUSED, ring::OWNED)
                    .then(|| Producer::start(*self, index, max_words));
            }
        }
    }

    /// Gives up all but about `more` words of the room that is not in use. Returns the stretches of words that
    /// nothing will touch again, but for a margin for threads that are taking room just now.
    pub fn shrink(&self, more: usize) -> [std::ops::Range<usize>; 3] {
        const MARGIN: usize = 64;
        let pool_at = self.chunks_at + 2 * self.rings * W::CHUNK;
        let pool = self.pool_chunks();
        let keep = |place: usize, all: usize, wanted: usize| {
            let spared = all.saturating_sub(wanted).max(self.header[place].load(Relaxed) as usize).min(all);
            self.header[place].store(spared as u64, Release);
            (all - spared + MARGIN).min(all)
        };
        let pool_used = (self.header[header::POOL_USED].load(Relaxed) as usize).min(pool);
        let rings = keep(header::RINGS_SPARED, self.rings, self.rings_used() + 1 + more / 3 / (2 * W::CHUNK));
        let pool = keep(header::POOL_SPARED, pool, pool_used + more / 2 / W::CHUNK);
        [
            header::WORDS + rings * ring::WORDS..self.cells_at,
            self.chunks_at + 2 * rings * W::CHUNK..pool_at,
            pool_at + pool * W::CHUNK..self.words,
        ]
    }

    /// How many rings have ever been claimed.
    pub fn rings_used(&self) -> usize {
        (self.header[header::RINGS_USED].load(Acquire) as usize).min(self.rings)
    }

    /// The reading side of a ring. Make one for each index below [`rings_used`](Self::rings_used), once.
    pub fn consumer(&self, index: usize) -> Consumer {
        Consumer::new(index)
    }

    pub(crate) fn ring_header(&self, index: usize) -> &'a [W; ring::WORDS] {
        let words = self.part(header::WORDS + index * ring::WORDS, ring::WORDS);
        words.and_then(<[W]>::first_chunk).expect("the index is below the ring count")
    }

    /// A chunk's link and payload. `None` when the number, which came from shared memory, is out of range.
    pub(crate) fn chunk(&self, number: u64) -> Option<(&'a W, &'a [W])> {
        let at = (number as usize).checked_mul(W::CHUNK)?.checked_add(self.chunks_at)?;
        self.part(at, W::CHUNK)?.split_first()
    }

    /// How many words the rings can still grow by, between them.
    pub fn pool_words_left(&self) -> usize {
        let taken =
            [header::POOL_USED, header::POOL_SPARED].map(|place| self.header[place].load(Relaxed) as usize);
        taken.into_iter().fold(self.pool_chunks(), usize::saturating_sub) * W::CHUNK
    }

    /// The number of a chunk that no ring has yet.
    pub(crate) fn take_from_pool(&self) -> Option<u64> {
        let used = &self.header[header::POOL_USED];
        let available =
            (self.pool_chunks() as u64).saturating_sub(self.header[header::POOL_SPARED].load(Acquire));
        // Looking first keeps threads that found the pool empty from fighting over its cache line.
        if used.load(Relaxed) >= available {
            return None;
        }
        let taken = used.fetch_add(1, Relaxed);
        (taken < available).then(|| taken + 2 * self.rings as u64)
    }

    /// The pool follows the two starter chunks of each ring.
    fn pool_chunks(&self) -> usize {
        (self.words - self.chunks_at) / W::CHUNK - 2 * self.rings
    }

    pub(crate) fn len(&self) -> usize {
        self.words
    }
}
