//! Reads one thread's Python frames from outside its process, and gives each its location in the trace.

use super::interpreter::Interpreter;
use super::memory::RemoteMemory;
use crate::output::Catalog;
use crate::procfs;
use crate::stacks::InterpreterFrame;
use rustc_hash::FxHashMap;
use trace_format::LocationId;
use trace_protocol::python::{CodeIdentity, KnownFrames, MAX_TEXT, Marker, Memory, Place, Stack};

/// The cache of instructions is cleared when it reaches this size.
const MAX_PLACES: usize = 1 << 16;

pub struct FrameReader {
    interpreter: Interpreter,
    /// The thread's id in its own pid namespace.
    inner_tid: u32,
    memory: RemoteMemory,
    /// The `PyThreadState` that had frames last time.
    state: Option<u64>,
    stack: Box<Stack>,
    known: Box<KnownFrames>,
    /// The frames in `known`, outermost first.
    located: Vec<InterpreterFrame>,
    /// By [`CodeIdentity::digest`].
    places: FxHashMap<u64, LocationId>,
}

impl FrameReader {
    pub fn new(interpreter: Interpreter, pid: u32, tid: u32) -> Self {
        let (state, stack, known, located, places) = Default::default();
        let (inner_tid, memory) =
            (procfs::status(pid, tid, "NSpid").unwrap_or(tid), RemoteMemory::of_thread(tid));
        Self { interpreter, inner_tid, memory, state, stack, known, located, places }
    }

    pub fn has_thread_state(&mut self) -> bool {
        self.memory.refresh();
        !self.interpreter.states_of(self.inner_tid, &mut self.memory).is_empty()
    }

    pub fn is_denied(&self) -> bool {
        self.memory.is_denied
    }

    /// Whether the thread's native stack had these words at `address` when its frames were last read.
    pub fn had_on_stack(&mut self, address: u64, words: &[u64]) -> bool {
        (address..).step_by(8).zip(words).all(|(address, &word)| self.memory.word(address) == Some(word))
    }

    /// Innermost first. It is empty if the thread is not running Python, or was caught while it linked a frame.
    pub fn read(&mut self, catalog: &Catalog) -> Vec<InterpreterFrame> {
        self.memory.refresh();
        let Some(state) = self.walk().filter(|_| self.locate(catalog).is_some()) else { return Vec::new() };
        let extra = |place, marker| InterpreterFrame { location: catalog.python_location(place), marker };
        let is_collecting = self.interpreter.is_collecting(state, &mut self.memory) == Some(true);
        let collection = is_collecting.then(|| extra(Place::COLLECTION, Marker::WITH_CALLER));
        let cut = self.stack.is_truncated.then(|| extra(Place::TRUNCATED, Marker::OUTERMOST));
        let shown = self.located.iter().rev().filter(|frame| frame.location != LocationId::NONE);
        collection.into_iter().chain(shown.copied()).chain(cut).collect()
    }

    /// Fills `self.stack`, and returns the thread state that it came from.
    fn walk(&mut self) -> Option<u64> {
        let Self { interpreter, inner_tid, memory, stack, .. } = self;
        let mut has_frames = |state: u64, memory: &mut RemoteMemory| {
            stack.read(&interpreter.layout, state, memory).is_some() && !stack.frames().is_empty()
        };
        let same = self.state.filter(|&state| interpreter.is_state_of(state, *inner_tid, memory));
        self.state = same.filter(|&state| has_frames(state, memory)).or_else(|| {
            interpreter.states_of(*inner_tid, memory).into_iter().find(|&state| has_frames(state, memory))
        });
        self.state
    }

    /// Brings `self.located` up to date with `self.stack`.
    fn locate(&mut self, catalog: &Catalog) -> Option<()> {
        let Self { interpreter: Interpreter { layout }, memory, stack, known, located, places, .. } = self;
        located.truncate(known.keep_shared(stack, layout, memory));
        if places.len() >= MAX_PLACES {
            places.clear();
        }
        for frame in stack.frames().iter().rev().skip(located.len()) {
            let identity = CodeIdentity::of(frame, layout, memory)?;
            let location = match places.get(&identity.digest) {
                Some(&location) => location,
                None => {
                    let room = &mut [[0; MAX_TEXT]; 2];
                    let location = catalog.python_location(Place::of(frame, layout, memory, room)?);
                    *places.entry(identity.digest).or_insert(location)
                }
            };
            known.push(*frame, identity);
            located.push(InterpreterFrame { location, marker: frame.marker });
        }
        Some(())
    }
}
