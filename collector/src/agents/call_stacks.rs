//! The collector's own copy of the stacks that it has told one agent of, in the arena's
//! [`KnownStacks`](trace_ringbuf::KnownStacks).

use crate::modules::MapsVersion;
use trace_format::{CatalogWriter, StackId};
use trace_ringbuf::{Arena, Corrupt, KnownStacksWriter, Site, StackWord};

pub struct KnownStack {
    pub site: Site,
    words: Box<[StackWord]>,
    /// What it unwinds to, and under which mappings. A library may since have been replaced.
    pub stack: StackId,
    pub version: MapsVersion,
}

impl KnownStack {
    /// A copy of the stack that has every word which unwinding read, and zeros for the rest.
    pub fn rebuild(&self, copy: &mut Vec<u64>) {
        copy.clear();
        for word in &self.words {
            copy.resize(copy.len().max(word.place + 1), 0);
            copy[word.place] = word.value;
        }
    }
}

#[derive(Default)]
pub struct CallStacks {
    table: KnownStacksWriter,
    /// By id.
    known: Vec<KnownStack>,
}

impl CallStacks {
    /// Once the table is full, the agent goes on sending copies of the stacks that are not in it.
    pub fn add(
        &mut self,
        arena: &Arena,
        site: Site,
        words: &[StackWord],
        stack: StackId,
        version: MapsVersion,
    ) {
        if self.table.add(&arena.known_stacks(), site, self.known.len() as u32, words) {
            self.known.push(KnownStack { site, words: words.into(), stack, version });
        }
    }

    pub fn keep_ids(&self, catalog: &mut CatalogWriter) {
        for known in &self.known {
            catalog.keep_stack(known.stack);
        }
    }

    pub fn get(&mut self, id: u32) -> Result<&mut KnownStack, Corrupt> {
        self.known.get_mut(id as usize).ok_or(Corrupt("a call has a stack that was never described"))
    }
}
