//! Unwinds the capture of an event, interns the stack, and writes the event with the id of that stack.

use super::cache::{StackCache, StackKey};
use super::capture::{OwnedStackCapture, StackCapture, StackEvent};
use super::interpreter;
use super::naming::Naming;
use super::unwind::{StackFrame, StackFrames, Unwinder};
use crate::modules::{AddressSpaceHistory, Loader, NotReady, PublishedMaps};
use crate::output::{Catalog, EventSink, Owner};
use crate::registers::{PC, SP, StackReader};
use rustc_hash::FxHashMap;
use trace_format::{Arg, CatalogWriter, LocationId, Nanos, StackId};
use trace_ringbuf::{STACK_WORDS, StackWord};
use trace_vocabulary::{LossCause, Source};

/// With this much waiting for its modules, further events that would have to wait are written with no stack.
const MAX_PENDING_BYTES: usize = 128 << 20;

/// An event whose modules or mappings are not known yet.
struct PendingStack {
    event: StackEvent,
    args: Vec<Arg>,
    capture: OwnedStackCapture,
    maps: PublishedMaps,
    /// Set while it waits for the loader: the mappings at the time of the event, which `maps` may drop in the meantime.
    /// `None` while it waits for the process table.
    kept: Option<AddressSpaceHistory>,
}

/// A stack that has been found.
pub struct ResolvedStack<'a> {
    pub stack: StackId,
    /// The stack words with which the agent could match this stack itself. They are returned only the first time.
    pub words_for_agent: Option<&'a [StackWord]>,
}

enum WaitingFor {
    Loader,
    Mappings,
}

impl WaitingFor {
    /// What to keep of `spaces` until the next try.
    fn keep(self, spaces: &AddressSpaceHistory, moment: Nanos) -> Option<AddressSpaceHistory> {
        matches!(self, Self::Loader).then(|| spaces.only_at(moment))
    }
}

impl From<NotReady> for WaitingFor {
    fn from(_: NotReady) -> Self {
        Self::Loader
    }
}

/// Turns lists of frames into ids.
#[derive(Default)]
struct Interner {
    /// The previous stack, outermost frame first. The next one usually shares a prefix with it, which then needs no
    /// lookups.
    last: Vec<(LocationId, StackId)>,
}

impl Interner {
    /// `frames` are leaf first.
    fn whole(&mut self, frames: &[StackFrame], catalog: &Catalog) -> StackId {
        let outermost_first = frames.iter().rev().map(|frame| frame.location);
        let shared =
            self.last.iter().zip(outermost_first.clone()).take_while(|(last, own)| last.0 == *own).count();
        self.last.truncate(shared);
        let mut stack = self.last.last().map_or(StackId::NONE, |&(_, stack)| stack);
        catalog.with(|catalog| {
            for location in outermost_first.skip(shared) {
                stack = catalog.stack(stack, location);
                self.last.push((location, stack));
            }
        });
        stack
    }
}

pub struct StackResolver {
    unwinder: Unwinder,
    cache: StackCache,
    interner: Interner,
    /// Scratch buffers.
    frames: StackFrames,
    words_used: Vec<StackWord>,
    /// The process table has published every mapping up to this moment.
    settled: Nanos,
    pending: Vec<PendingStack>,
    pending_bytes: usize,
    /// The loader's count when the pending events were last tried.
    tried_at: u64,
    /// How many samples have had each leaf.
    pub leaves: FxHashMap<LocationId, u64>,
}

impl StackResolver {
    pub fn new(naming: &Naming, loader: Loader) -> Self {
        Self::with(Unwinder::new(naming.locations.clone(), loader))
    }

    /// Makes a resolver for another thread. It shares the locations and the loader.
    pub fn sibling(&self) -> Self {
        Self::with(Unwinder::new(self.unwinder.locations.clone(), self.unwinder.loader.clone()))
    }

    fn with(unwinder: Unwinder) -> Self {
        let (cache, interner, frames, words_used, pending, leaves) = Default::default();
        Self {
            unwinder,
            cache,
            interner,
            frames,
            words_used,
            settled: Nanos(0),
            pending,
            pending_bytes: 0,
            tried_at: 0,
            leaves,
        }
    }

    /// Whether the mappings at this moment are all known.
    #[inline]
    pub fn is_settled(&self, moment: Nanos) -> bool {
        moment <= self.settled
    }

    pub fn set_settled(&mut self, settled: Nanos) {
        self.settled = settled;
    }

    /// Writes the event and returns its stack. If its modules or mappings are not known yet, it keeps the event for
    /// [`Self::retry`] and returns `None`. `spaces` is the latest snapshot in `maps`.
    pub fn add(
        &mut self,
        event: StackEvent,
        args: &[Arg],
        capture: StackCapture,
        (spaces, maps): (&AddressSpaceHistory, &PublishedMaps),
        sink: &mut EventSink,
    ) -> Option<ResolvedStack<'_>> {
        match self.resolve(&event, capture, spaces, &sink.catalog) {
            Ok((stack, leaf, entry)) => {
                self.write(&event, stack, leaf, args, sink);
                let entry =
                    entry.filter(|&entry| std::mem::take(&mut self.cache.entries[entry].is_for_agent));
                Some(ResolvedStack { stack, words_for_agent: entry.map(|entry| self.cache.words_of(entry)) })
            }
            Err(_) if self.pending_bytes > MAX_PENDING_BYTES => {
                event.write(None, args, sink);
                sink.lose(Owner::default(), Source::Cpu, LossCause::NoStack, 1, (event.start, event.start));
                None
            }
            Err(wait) => {
                self.pending_bytes += capture.bytes();
                let (args, capture, kept) = (args.into(), capture.copy(), wait.keep(spaces, event.start));
                self.pending.push(PendingStack { event, args, capture, maps: maps.clone(), kept });
                None
            }
        }
    }

    fn write(
        &mut self,
        event: &StackEvent,
        stack: StackId,
        leaf: LocationId,
        args: &[Arg],
        sink: &mut EventSink,
    ) {
        event.write(Some(stack), args, sink);
        if event.is_sample() {
            *self.leaves.entry(leaf).or_default() += 1;
        }
    }

    /// Writes the events that no longer have to wait.
    pub fn retry(&mut self, sink: &mut EventSink) {
        let jobs_done = self.unwinder.loader.jobs_done();
        let has_loaded = std::mem::replace(&mut self.tried_at, jobs_done) != jobs_done;
        let mut pending = std::mem::take(&mut self.pending);
        pending.retain_mut(|PendingStack { event, args, capture, maps, kept }| {
            if kept.is_some() && !has_loaded {
                return true;
            }
            let spaces = kept.take().unwrap_or_else(|| maps.latest().only_at(event.start));
            match self.resolve(event, capture.as_capture(), &spaces, &sink.catalog) {
                Ok((stack, leaf, _)) => {
                    self.write(event, stack, leaf, args, sink);
                    self.pending_bytes -= capture.as_capture().bytes();
                    false
                }
                Err(wait) => {
                    *kept = wait.keep(&spaces, event.start);
                    true
                }
            }
        });
        self.pending = pending;
    }

    pub fn keep_ids(&self, catalog: &mut CatalogWriter) {
        let cached = self.cache.entries.iter().map(|entry| entry.stack);
        for stack in cached.chain(self.interner.last.last().map(|&(_, stack)| stack)) {
            catalog.keep_stack(stack);
        }
        for PendingStack { event, args, .. } in &self.pending {
            catalog.keep_track(event.track);
            catalog.keep_label(event.label);
            catalog.keep_args(args);
        }
    }

    pub fn needs_loader(&self) -> bool {
        self.pending.iter().any(|pending| pending.kept.is_some())
    }

    /// How many events that began by `moment` are still waiting.
    pub fn pending_until(&self, moment: Nanos) -> usize {
        self.pending.iter().filter(|pending| pending.event.start <= moment).count()
    }

    /// Returns the stack, its leaf, and its index in the cache if it has one.
    fn resolve(
        &mut self,
        event: &StackEvent,
        capture: StackCapture,
        spaces: &AddressSpaceHistory,
        catalog: &Catalog,
    ) -> Result<(StackId, LocationId, Option<usize>), WaitingFor> {
        if !self.is_settled(event.start) {
            return Err(WaitingFor::Mappings);
        }
        self.frames.start(event.is_sample());
        self.unwinder.follow_chain(capture.chain, spaces.at(event.start), &mut self.frames)?;
        let walked = self.frames.list.len();
        let (callers, leaf, entry) = self.unwind(event, capture, spaces, catalog)?;
        let Some(innermost) = self.frames.list[..walked].first() else { return Ok((callers, leaf, entry)) };
        let frames = self.frames.list[..walked].iter().rev();
        let stack =
            catalog.with(|catalog| frames.fold(callers, |stack, frame| catalog.stack(stack, frame.location)));
        Ok((stack, innermost.location, None))
    }

    /// As [`Self::resolve`], for the copied user stack alone. Its frames are added after any that are in `self.frames`.
    fn unwind(
        &mut self,
        event: &StackEvent,
        capture: StackCapture,
        spaces: &AddressSpaceHistory,
        catalog: &Catalog,
    ) -> Result<(StackId, LocationId, Option<usize>), WaitingFor> {
        let Self { unwinder, cache, interner, frames, words_used, .. } = self;
        let (at, is_sample) = (event.start, event.is_sample());
        let start = capture
            .registers
            .and_then(|registers| Some((registers, registers.value(PC)?, registers.value(SP)?)));
        let Some((registers, pc, sp)) = start else {
            // The kernel's chain has no stack pointers, so an interpreter's frames can only go outside it.
            let mut outer = Vec::new();
            interpreter::interleave(&mut outer, capture.interpreter);
            let stack = if outer.is_empty() { StackId::NONE } else { interner.whole(&outer, catalog) };
            return Ok((stack, LocationId::NONE, None));
        };
        let space = spaces.at(at);
        let key = StackKey { version: space.version, pc, sp, keeps_agent_leaf: frames.keeps_agent_frames };
        // An interpreter's frames can differ where the native ones do not.
        let is_native = capture.interpreter.is_empty();
        let known = cache.find(&key, registers, capture.stack);
        if let Some(entry) = known.filter(|&entry| is_native && cache.entries[entry].stack != StackId::NONE) {
            return Ok((cache.entries[entry].stack, cache.entries[entry].leaf, Some(entry)));
        }

        let (walked, mut reader) = (frames.list.len(), StackReader::new(sp, capture.stack, words_used));
        unwinder.unwind(*registers, &mut reader, space, frames)?;
        if frames.hit_unmapped_address && spaces.polled_at.is_some_and(|polled| polled < at) {
            return Err(WaitingFor::Mappings);
        }
        if !is_native {
            let mut native = frames.list.split_off(walked);
            interpreter::interleave(&mut native, capture.interpreter);
            frames.list.extend(native);
        }
        let own = &frames.list[walked..];
        let (stack, leaf) =
            (interner.whole(own, catalog), own.first().map_or(LocationId::NONE, |leaf| leaf.location));
        // A stack that hit an unmapped address is not cached, since code may be mapped there later.
        if frames.hit_unmapped_address || (!is_native && (is_sample || known.is_some())) {
            return Ok((stack, leaf, None));
        }
        // With an interpreter's frames, the entry serves only to tell the agent of the native ones.
        let entry = cache.add(key, registers, &reader, (if is_native { stack } else { StackId::NONE }, leaf));
        // The agent would read these words from the live stack, so it is sent them only if they are sure to lie in real
        // frames.
        let is_sure = !frames.has_guessed && (!frames.is_truncated || capture.stack.len() == STACK_WORDS);
        cache.entries[entry].is_for_agent = is_sure;
        Ok((stack, leaf, Some(entry)))
    }
}
