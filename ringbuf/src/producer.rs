//! The writing side of a ring.

use crate::arena::{CALL_SLOTS, ring};
use crate::{Arena, CallStart, Losses, Site, Word};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// How far ahead of the cursor to prefetch. The consumer's core had that memory last, and a store that has to wait for
/// it holds up all the stores behind it.
const PREFETCH_WORDS: usize = 64;

#[inline(always)]
fn prefetch<W, const AHEAD: usize>(word: *const W) {
    // SAFETY: a prefetch is only a hint, and never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{} + {}]", in(reg) word, const 8 * AHEAD, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}, #{}]", in(reg) word, const 8 * AHEAD, options(nostack, readonly, preserves_flags));
    }
}

/// Appends words to one ring.
///
/// It keeps one free word for every [`open`](Self::open) that has had no [`close`](Self::close), so a
/// range that was begun can always be ended. It never blocks, allocates or panics, whatever the program
/// has written over the arena.
pub struct Producer<'a, W: Word = AtomicU64> {
    /// The words that can be written with no further check: in the current chunk, free, and few enough
    /// that each of them could open a range.
    window: std::slice::Iter<'a, W>,
    /// The stream position at which the window begins.
    head: u64,
    header: &'a [W; ring::WORDS],
    reserved: u64,
    /// The stream position at which the current chunk ends.
    chunk_end: u64,
    chunk: u64,
    chunks: u64,
    max_chunks: u64,
    /// The consumer's cursor, as last seen.
    tail: u64,
    arena: Arena<'a, W>,
}

impl<'a, W: Word> Producer<'a, W> {
    const PAYLOAD: u64 = W::CHUNK as u64 - 1;

    pub(crate) fn start(arena: Arena<'a, W>, index: usize, max_words: usize) -> Self {
        let first = 2 * index as u64;
        for (from, to) in [(first, first + 1), (first + 1, first)] {
            if let Some((link, _)) = arena.chunk(from) {
                link.store(to, Relaxed);
            }
        }
        let header = arena.ring_header(index);
        header[ring::CHUNK].store(first, Relaxed);
        header[ring::CHUNKS].store(2, Relaxed);
        Self::resume(arena, index, max_words)
    }

    pub(crate) fn resume(arena: Arena<'a, W>, index: usize, max_words: usize) -> Self {
        let header = arena.ring_header(index);
        let head = header[ring::HEAD].load(Relaxed).min(u64::MAX / 4);
        Self {
            window: [].iter(),
            head,
            header,
            reserved: 0,
            chunk_end: head.max(1).next_multiple_of(Self::PAYLOAD),
            chunk: header[ring::CHUNK].load(Relaxed),
            chunks: header[ring::CHUNKS].load(Relaxed).min(u32::MAX.into()),
            max_chunks: (max_words / W::CHUNK) as u64,
            tail: 0,
            arena,
        }
    }

    /// Hands the ring to whichever thread claims it next.
    pub fn release(self) {
        self.header[ring::CHUNK].store(self.chunk, Relaxed);
        self.header[ring::CHUNKS].store(self.chunks, Relaxed);
        self.header[ring::STATE].store(ring::RELEASED, Release);
    }

    /// Takes words from the front of the window.
    #[inline(always)]
    fn take(&mut self, words: usize) -> Option<&'a [W]> {
        let cells = self.window.as_slice().get(..words)?;
        self.window.nth(words.checked_sub(1)?);
        self.head += words as u64;
        prefetch::<W, PREFETCH_WORDS>(cells.as_ptr());
        Some(cells)
    }

    /// The hot path: publishes a short record if that takes no more than the stores.
    #[inline(always)]
    pub fn try_put(&mut self, record: impl AsRef<[u64]>) -> bool {
        let record = record.as_ref();
        let Some(cells) = self.take(record.len()) else { return false };
        let head = self.head;
        for (cell, &word) in cells.iter().zip(record) {
            cell.store(word, Relaxed);
        }
        self.header[ring::HEAD].store(head, Release);
        true
    }

    /// Whether the consumer had read everything when this last looked for room.
    pub fn is_drained(&self) -> bool {
        self.tail == self.head
    }

    /// Reserves a word for the end of a range. Call it straight after the write that began the range.
    #[inline(always)]
    pub fn open(&mut self) {
        self.reserved += 1;
    }

    /// Spends a reserved word, which cannot fail.
    #[inline(always)]
    pub fn close(&mut self, word: u64) {
        self.reserved = self.reserved.saturating_sub(1);
        if !self.try_put([word]) {
            self.close_slowly(word);
        }
    }

    /// Like `close`, but only when that takes no more than the stores.
    #[inline(always)]
    pub fn try_close(&mut self, word: u64) -> bool {
        let written = self.try_put([word]);
        self.reserved = self.reserved.wrapping_sub(written.into());
        written
    }

    #[cold]
    fn close_slowly(&mut self, word: u64) {
        self.make_room(0);
        self.append(|put| put(word));
    }

    /// Publishes, all at once, the `words` words that `fill` gives. False when the ring is full.
    pub fn write(&mut self, words: usize, fill: impl FnOnce(&mut dyn FnMut(u64))) -> bool {
        if let Some(cells) = self.take(words) {
            let mut cells = cells.iter();
            fill(&mut |word| cells.next().map_or((), |cell| cell.store(word, Relaxed)));
            self.header[ring::HEAD].store(self.head, Release);
            return true;
        }
        self.make_room(words) && self.append(fill)
    }

    /// Makes sure of `words` free words beyond the reserve, and one more in case they begin a range.
    pub(crate) fn make_room(&mut self, words: usize) -> bool {
        let needed = words as u64 + self.reserved + 1;
        // Looking and growing early, while there is still room, keeps the window from shrinking to nothing.
        let is_tight = |ring: &Self| ring.free() < needed + 2 * Self::PAYLOAD;
        if is_tight(self) {
            self.tail = self.header[ring::TAIL].load(Acquire).clamp(self.tail, self.head.max(self.tail));
            while is_tight(self) && self.head > self.tail + Self::PAYLOAD && self.grow().is_some() {}
        }
        while self.free() < needed {
            if self.grow().is_none() {
                return false;
            }
        }
        true
    }

    /// The consumer holds the chunk of the last word that it read, because it has yet to follow the link.
    fn free(&self) -> u64 {
        let held = self.tail.saturating_sub(1) / Self::PAYLOAD;
        ((held + self.chunks) * Self::PAYLOAD).saturating_sub(self.head)
    }

    /// The consumer follows a link only once the head is past it, so the current chunk's is ours to change.
    fn grow(&mut self) -> Option<()> {
        if self.chunks >= self.max_chunks {
            return None;
        }
        let (link, _) = self.arena.chunk(self.chunk)?;
        let fresh = self.arena.take_from_pool()?;
        self.arena.chunk(fresh)?.0.store(link.load(Relaxed), Relaxed);
        link.store(fresh, Relaxed);
        self.chunks += 1;
        Some(())
    }

    fn rest_of_chunk(&self) -> &'a [W] {
        let used = (Self::PAYLOAD - (self.chunk_end - self.head)) as usize;
        self.arena.chunk(self.chunk).map_or(&[], |(_, payload)| &payload[used..])
    }

    /// It is not inlined, since the closure that calls it is copied for each field of each message.
    #[cold]
    #[inline(never)]
    fn next_chunk(&mut self) -> &'a [W] {
        self.chunk = self.arena.chunk(self.chunk).map_or(u64::MAX, |(link, _)| link.load(Relaxed));
        self.chunk_end += Self::PAYLOAD;
        self.rest_of_chunk()
    }

    /// Writes into room that is known to be free. False when the program has overwritten a link.
    fn append(&mut self, fill: impl FnOnce(&mut dyn FnMut(u64))) -> bool {
        let mut cells = self.rest_of_chunk().iter();
        let mut intact = true;
        self.window = [].iter();
        fill(&mut |word| {
            if self.head == self.chunk_end {
                cells = self.next_chunk().iter();
            }
            match cells.next() {
                Some(cell) => cell.store(word, Relaxed),
                None => intact = false,
            }
            self.head += 1;
        });
        // The head is published even after a bad link, so that the consumer meets the bad link and reports it.
        self.header[ring::HEAD].store(self.head, Release);
        let spare = self.free().saturating_sub(self.reserved + 1) / 2;
        self.window = cells.as_slice()[..cells.len().min(spare as usize)].iter();

        cells.take(PREFETCH_WORDS).step_by(8).for_each(|cell| prefetch::<W, 0>(cell));
        intact
    }

    /// Shows the call in progress at `depth`, as a [`CallStart`](crate::CallStart) word, or 0 for none.
    #[inline(always)]
    pub fn show_call(&self, depth: usize, call: u64) {
        if depth < CALL_SLOTS {
            self.header[ring::CALLS + depth].store(call, Release);
        }
    }

    /// Shows where a call in progress was made, in case it never returns.
    #[inline(always)]
    pub fn show_site(&self, call: CallStart, Site { pc, sp, fp }: Site) {
        for (cell, word) in self.header[ring::SITE..].iter().zip([call.0, pc, sp, fp]) {
            cell.store(word, Release);
        }
    }

    /// How many words the consumer has yet to read.
    pub fn backlog(&self) -> u64 {
        self.head.saturating_sub(self.header[ring::TAIL].load(Relaxed))
    }

    /// Whether `words` more would leave most of the ring's room for others.
    pub fn can_spare(&self, words: usize) -> bool {
        /// The limit on such writes, however large the ring may grow. So it is also the most memory that they can
        /// take if the recorder has died.
        const MAX_BEHIND: u64 = 1 << 20;
        self.backlog() + words as u64 <= MAX_BEHIND.min(self.max_chunks * Self::PAYLOAD / 2)
    }

    /// The counters of what this ring's threads could not record.
    pub fn losses(&self) -> Losses<'a, W> {
        Losses::new(&self.header[ring::LOSSES..])
    }
}
