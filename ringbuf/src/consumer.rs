//! The reading side of a ring.

use crate::arena::{CALL_SLOTS, ring};
use crate::{Arena, CallStart, Losses, Site, Word};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// What was wrong with a ring that makes no sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Corrupt(pub &'static str);

/// A position in one ring. It trusts nothing in the arena, and hands out copies only.
pub struct Consumer {
    index: usize,
    tail: u64,
    chunk: u64,
    /// Payload words of the current chunk that have been read.
    used: usize,
}

impl Consumer {
    pub(crate) fn new(index: usize) -> Self {
        Self { index, tail: 0, chunk: 2 * index as u64, used: 0 }
    }

    /// How many published words are unread. They end at the end of a record.
    pub fn backlog<W: Word>(&self, arena: &Arena<W>) -> Result<usize, Corrupt> {
        let head = arena.ring_header(self.index)[ring::HEAD].load(Acquire);
        match head.checked_sub(self.tail) {
            Some(words) if words <= arena.len() as u64 => Ok(words as usize),
            _ => Err(Corrupt("its write cursor is out of range")),
        }
    }

    /// Appends `words` words, at most the backlog, to `out` and frees their room.
    pub fn read<W: Word>(
        &mut self,
        arena: &Arena<W>,
        words: usize,
        out: &mut Vec<u64>,
    ) -> Result<(), Corrupt> {
        let mut left = words;
        while left > 0 {
            let (link, payload) = arena.chunk(self.chunk).ok_or(Corrupt("a link leads out of the arena"))?;
            if self.used == payload.len() {
                (self.chunk, self.used) = (link.load(Relaxed), 0);
                continue;
            }
            let taken = left.min(payload.len() - self.used);
            out.extend(payload[self.used..][..taken].iter().map(|word| word.load(Relaxed)));
            self.used += taken;
            left -= taken;
        }
        self.tail += words as u64;
        arena.ring_header(self.index)[ring::TAIL].store(self.tail, Release);
        Ok(())
    }

    /// Gives up on the ring. To its producer it then always looks empty, so nobody waits for room.
    pub fn abandon<W: Word>(&self, arena: &Arena<W>) {
        arena.ring_header(self.index)[ring::TAIL].store(u64::MAX, Release);
    }

    /// The [`CallStart`](crate::CallStart) words of the calls in progress, outermost first.
    pub fn calls<'a, W: Word>(&self, arena: &Arena<'a, W>) -> impl Iterator<Item = u64> + use<'a, W> {
        let slots = &arena.ring_header(self.index)[ring::CALLS..][..CALL_SLOTS];
        slots.iter().map(|slot| slot.load(Acquire)).take_while(|&call| call != 0)
    }

    /// Where a call in progress was made, if it is the newest that says.
    pub fn site<W: Word>(&self, arena: &Arena<W>, call: CallStart) -> Option<Site> {
        let header = arena.ring_header(self.index);
        let [fp, sp, pc, its_call] = [3, 2, 1, 0].map(|place| header[ring::SITE + place].load(Acquire));
        (its_call == call.0).then_some(Site { pc, sp, fp })
    }

    pub fn losses<'a, W: Word>(&self, arena: &Arena<'a, W>) -> Losses<'a, W> {
        Losses::new(&arena.ring_header(self.index)[ring::LOSSES..])
    }
}
