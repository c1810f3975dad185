//! Links forward operators to their backward ones.
//!
//! Both have the same sequence number, but each thread counts for itself. A backward operator states PyTorch's number
//! for the forward one's thread, and a forward operator does not state its own. Kineto's arrows between the two show
//! which thread has which number. Where there are none, both ends use 0.

use super::arguments::Arguments;
use super::threads::Threads;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::{CatalogWriter, Link, LinkEnd, LinkScope};
use trace_vocabulary::LinkKind;

pub struct Autograd<'a> {
    threads: &'a Threads,
    /// PyTorch's number for each thread that has arrows.
    numbers: FxHashMap<u32, u64>,
    /// Those numbers, each with its process.
    known: FxHashSet<(u32, u64)>,
}

impl<'a> Autograd<'a> {
    pub fn new(threads: &'a Threads, numbers: &[(u32, i64)]) -> Self {
        let numbers: FxHashMap<_, _> =
            numbers.iter().map(|&(thread, number)| (thread, number as u64)).collect();
        let known = numbers.iter().map(|(&thread, &number)| (threads.process_of(thread), number)).collect();
        Self { threads, numbers, known }
    }

    /// Replaces an operator's sequence number with its end of the link.
    pub fn link(&self, thread: u32, args: &mut Arguments, out: &mut CatalogWriter) {
        let stated = args.take_number("Fwd thread id").unwrap_or(0);
        let Some(sequence_number) = args.take_number("Sequence number") else { return };
        let (end, number) = match stated {
            0 => (LinkEnd::Out, self.numbers.get(&thread).copied().unwrap_or(0)),
            _ if self.known.contains(&(self.threads.process_of(thread), stated)) => (LinkEnd::In, stated),
            _ => (LinkEnd::In, 0),
        };
        let (kind, id) =
            (out.text(LinkKind::Autograd.name()), LinkKind::autograd_id(number, sequence_number));
        args.args.push(Link { kind, id, end, scope: LinkScope::Process }.arg());
    }
}
