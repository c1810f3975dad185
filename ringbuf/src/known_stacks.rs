//! The stacks that the collector has unwound already, so that the agent need not copy them again.
//!
//! Unwinding reads only a few words of a stack: the return addresses, and some saved frame pointers. The collector
//! lists those words here. If a later call is made with the same registers and finds the same values in the same
//! places, it would unwind to the same frames, and the agent sends the entry's id in place of a copy.
//!
//! ```text
//! | buckets: where the newest entry of each starts | entry | entry | ... free
//! entry = next in its bucket, pc, sp, fp, id and length, then a word for each check
//! ```
//!
//! Only the collector writes, and it only appends, so the agent never sees half of an entry.

use crate::{STACK_WORDS, Site, Word};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const BUCKETS: usize = 1024;
/// The most entries in a bucket, which bounds the time that a call spends looking.
const MAX_CHAIN: usize = 16;
const ENTRY_HEAD: usize = 5;
/// A check holds its place in the low bits, and as much of its value as fits above them.
const PLACE_BITS: u32 = STACK_WORDS.ilog2();

/// A word of a stack that unwinding depended on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackWord {
    /// In words above the stack pointer.
    pub place: usize,
    pub value: u64,
}

fn bucket_of(site: Site) -> usize {
    ((site.sp ^ site.pc).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize % BUCKETS
}

/// The table, as it lies in an arena. A small arena has no room for one, and then nothing is ever found.
pub struct KnownStacks<'a, W: Word = AtomicU64>(pub(crate) &'a [W]);

impl<W: Word> KnownStacks<'_, W> {
    /// The id of the entry that matches the stack at `site`. `read` gives the word at a place in it.
    ///
    /// Checks are in the order in which the unwinder made them, and the first mismatch ends an entry's turn. So a
    /// word is read only when those before it have shown that the frame which holds it is on the stack.
    #[inline]
    pub fn find(&self, site: Site, read: impl Fn(usize) -> Option<u64>) -> Option<u32> {
        let mut at = self.0.get(bucket_of(site))?.load(Acquire) as usize;
        for _ in 0..MAX_CHAIN {
            let (head, rest) =
                self.0.get(at..).filter(|_| at >= BUCKETS)?.split_first_chunk::<ENTRY_HEAD>()?;
            let [next, pc, sp, fp, id_and_length] = head.each_ref().map(|word| word.load(Relaxed));
            let holds = |check: &W| {
                let check = check.load(Relaxed);
                read(check as usize % STACK_WORDS)
                    .is_some_and(|word| (word << PLACE_BITS ^ check) >> PLACE_BITS == 0)
            };
            if (Site { pc, sp, fp }) == site && rest.get(..id_and_length as u32 as usize)?.iter().all(holds) {
                return Some((id_and_length >> 32) as u32);
            }
            at = next as usize;
        }
        None
    }
}

/// The collector's side of a table. It keeps its own account, since the program can write over the arena.
#[derive(Default)]
pub struct KnownStacksWriter {
    /// Words taken by entries.
    used: usize,
    /// By bucket: where its newest entry starts, and how many it has. Empty until the first is added.
    buckets: Vec<(u32, u8)>,
}

impl KnownStacksWriter {
    /// False when the table or the site's bucket is full. Every place must be below [`STACK_WORDS`].
    pub fn add<W: Word>(&mut self, table: &KnownStacks<W>, site: Site, id: u32, words: &[StackWord]) -> bool {
        let (at, bucket) = (BUCKETS + self.used, bucket_of(site));
        let Some(cells) = table.0.get(at..at + ENTRY_HEAD + words.len()) else { return false };
        self.buckets.resize(BUCKETS, (0, 0));
        let (newest, count) = self.buckets[bucket];
        if usize::from(count) == MAX_CHAIN {
            return false;
        }
        let head = [newest.into(), site.pc, site.sp, site.fp, u64::from(id) << 32 | words.len() as u64];
        let checks = words.iter().map(|word| word.value << PLACE_BITS | word.place as u64);
        for (cell, word) in cells.iter().zip(head.into_iter().chain(checks)) {
            cell.store(word, Relaxed);
        }
        table.0[bucket].store(at as u64, Release);
        self.used += cells.len();
        self.buckets[bucket] = (at as u32, count + 1);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;

    const SITE: Site = Site { pc: 0x5000, sp: 0x7ffc_0000, fp: 0x7ffc_0040 };

    fn memory(words: usize) -> Vec<AtomicU64> {
        (0..words).map(|_| AtomicU64::new(0)).collect()
    }

    fn words(pairs: &[(usize, u64)]) -> Vec<StackWord> {
        pairs.iter().map(|&(place, value)| StackWord { place, value }).collect()
    }

    #[test]
    fn a_stack_is_known_by_its_return_addresses_and_nothing_past_a_mismatch_is_read() {
        let memory = memory(2000);
        let (table, mut writer) = (KnownStacks(&memory), KnownStacksWriter::default());
        assert!(writer.add(&table, SITE, 7, &words(&[(1, 0x111), (4, 0x222), (9, 0x333)])));
        assert!(writer.add(&table, SITE, 8, &words(&[(1, 0x111), (4, 0x444), (6, 0x555)])));
        let find = |site, stack: &[u64]| {
            let places = RefCell::new(Vec::new());
            let id = table.find(site, |place| {
                places.borrow_mut().push(place);
                stack.get(place).copied()
            });
            (id, places.take())
        };
        assert_eq!(find(SITE, &[5, 0x111, 5, 5, 0x222, 5, 5, 5, 5, 0x333]), (Some(7), vec![1, 4, 1, 4, 9]));
        assert_eq!(find(SITE, &[6, 0x111, 6, 6, 0x444, 6, 0x555]).0, Some(8));
        assert_eq!(find(SITE, &[6, 0x999, 6, 6, 0x444, 6, 0x555]), (None, vec![1, 1]));
        assert_eq!(find(Site { fp: 0, ..SITE }, &[6, 0x111, 6, 6, 0x444, 6, 0x555]), (None, vec![]));
    }

    #[test]
    fn a_full_or_overwritten_table_finds_nothing_more() {
        let memory = memory(BUCKETS + 200);
        let (table, mut writer) = (KnownStacks(&memory), KnownStacksWriter::default());
        let added = (0..100).filter(|&id| writer.add(&table, SITE, id, &words(&[(0, id.into())]))).count();
        assert_eq!((added, table.find(SITE, |_| Some(0))), (MAX_CHAIN, Some(0)));
        assert!(!writer.add(&table, Site { sp: 8, ..SITE }, 0, &words(&[(0, 0); 200])));
        for junk in [u64::MAX, BUCKETS as u64] {
            memory.iter().for_each(|word| word.store(junk, Relaxed));
            assert_eq!(table.find(SITE, |_| Some(0)), None);
        }
    }
}
