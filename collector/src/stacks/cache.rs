//! Remembers stacks, so that one which comes again is not unwound again.
//!
//! An entry lists the few words that its unwinding read, which are mostly return addresses. A capture that starts at
//! the same instruction and stack pointer, and has the same values in those places, has the same frames.

use crate::modules::MapsVersion;
use crate::registers::{PC, Registers, SP, StackReader};
use rustc_hash::FxHashMap;
use std::ops::Range;
use trace_format::{LocationId, StackId};
use trace_ringbuf::StackWord;

/// The cache is cleared when its entries list this many words, which take 4 MB.
const MAX_WORDS: usize = 1 << 18;
/// How many entries with one key are tried, newest first.
const MAX_TRIES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StackKey {
    pub version: MapsVersion,
    pub pc: u64,
    pub sp: u64,
    pub keeps_agent_leaf: bool,
}

pub struct CachedStack {
    pub stack: StackId,
    pub leaf: LocationId,
    /// The agent could match this stack itself, and has not been sent it yet.
    pub is_for_agent: bool,
    words: Range<usize>,
    /// The other registers that unwinding depended on, as a range of `words`. The `place` of each is its DWARF number.
    registers: Range<usize>,
    /// The length of the copy, if unwinding ran off its end. A longer one would have given more frames.
    cut_at: Option<usize>,
    /// The entry before it with the same key.
    older: Option<usize>,
}

#[derive(Default)]
pub struct StackCache {
    newest: FxHashMap<StackKey, usize>,
    pub entries: Vec<CachedStack>,
    words: Vec<StackWord>,
}

impl StackCache {
    /// The index of the entry that a capture matches.
    #[inline]
    pub fn find(&self, key: &StackKey, registers: &Registers, stack: &[u64]) -> Option<usize> {
        let candidates =
            std::iter::successors(self.newest.get(key).copied(), |&place| self.entries[place].older);
        candidates.take(MAX_TRIES).find(|&place| {
            let entry = &self.entries[place];
            self.words_of(place).iter().all(|word| stack.get(word.place) == Some(&word.value))
                && self.words[entry.registers.clone()]
                    .iter()
                    .all(|word| registers.value(word.place) == Some(word.value))
                && entry.cut_at.is_none_or(|length| length == stack.len())
        })
    }

    pub fn words_of(&self, place: usize) -> &[StackWord] {
        &self.words[self.entries[place].words.clone()]
    }

    /// Adds the stack that `reader` has just unwound from `registers`. Returns the new entry's index.
    pub fn add(
        &mut self,
        key: StackKey,
        registers: &Registers,
        reader: &StackReader,
        (stack, leaf): (StackId, LocationId),
    ) -> usize {
        if self.words.len() + self.entries.len() >= MAX_WORDS {
            self.newest.clear();
            self.entries.clear();
            self.words.clear();
        }
        let first = self.words.len();
        self.words.extend_from_slice(reader.words_used);
        let first_register = self.words.len();
        for place in (0..PC).filter(|&number| number != SP && reader.registers_used >> number & 1 != 0) {
            self.words.extend(registers.value(place).map(|value| StackWord { place, value }));
        }
        let place = self.entries.len();
        self.entries.push(CachedStack {
            stack,
            leaf,
            is_for_agent: false,
            words: first..first_register,
            registers: first_register..self.words.len(),
            cut_at: reader.has_run_out.then(|| reader.len()),
            older: self.newest.insert(key, place),
        });
        place
    }
}
