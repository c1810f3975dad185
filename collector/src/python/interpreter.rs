//! Finds CPython in a mapped file, and a thread's state in the running interpreter.

use crate::procfs::Mapping;
use crate::registers::IS_ARM;
use crate::symbols::{ElfFile, ParsedElf};
use object::{Object, ObjectSegment, ObjectSymbol};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use trace_protocol::python::{Field, Layout, Memory, UnknownVersion};

/// Where glibc keeps the tid in the struct that a `pthread_t` points to.
const TID_IN_PTHREAD: u64 = if IS_ARM { 0xd0 } else { 0x2d0 };
/// A list that is being changed may seem to go round for ever.
const MAX_THREAD_STATES: usize = 20_000;
const MAX_INTERPRETERS: usize = 256;

/// An interpreter's file. The version and the published offsets are constants, so they are read from here.
pub struct InterpreterFile {
    /// With the file's own addresses.
    layout: Layout,
    /// The offset in the file, and the address, of each segment.
    segments: Vec<(u64, u64)>,
}

struct FileMemory<'a, 'file>(&'a ParsedElf<'file>);

impl Memory for FileMemory<'_, '_> {
    fn read(&mut self, address: u64, out: &mut [u8]) -> Option<()> {
        let bytes =
            self.0.segments().find_map(|segment| segment.data_range(address, out.len() as u64).ok()?)?;
        out.copy_from_slice(bytes);
        Some(())
    }
}

impl InterpreterFile {
    /// `None` when the file is not an interpreter, such as a program that only links to one.
    pub fn read(pid: u32, path: &Path) -> Option<Result<Self, UnknownVersion>> {
        // The process may have another root, or may have ended.
        let in_its_root = PathBuf::from(format!("/proc/{pid}/root")).join(path.strip_prefix("/").ok()?);
        ElfFile::open(&in_its_root).or_else(|| ElfFile::open(path))?.parse(|elf| {
            let defined = elf.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
            let symbols: FxHashMap<_, _> =
                defined.filter_map(|symbol| Some((symbol.name().ok()?, symbol.address()))).collect();
            symbols.get("Py_Initialize")?;
            let segments =
                elf.segments().map(|segment| (segment.file_range().0, segment.address())).collect();
            let layout = Layout::of(|name| symbols.get(name).copied(), &mut FileMemory(elf));
            Some(layout.map(|layout| Self { layout, segments }))
        })
    }

    /// The interpreter of a process that has mapped this file's code at `mapped`.
    pub fn at(&self, mapped: &Mapping) -> Option<Interpreter> {
        // A mapping starts at a page, which may be a little before its segment.
        let page = rustix::param::page_size() as u64;
        let (offset, address) =
            self.segments.iter().rfind(|(offset, _)| offset / page * page <= mapped.offset)?;
        let shift =
            mapped.addresses.start.wrapping_sub(mapped.offset).wrapping_add(*offset).wrapping_sub(*address);
        let mut layout = self.layout;
        layout.runtime = layout.runtime.wrapping_add(shift);
        Some(Interpreter { layout })
    }
}

#[derive(Clone, Copy)]
pub struct Interpreter {
    pub layout: Layout,
}

impl Interpreter {
    /// The addresses of a thread's `PyThreadState`s. It has one for each sub-interpreter that it has entered.
    /// `tid` is as the process itself sees it.
    pub fn states_of(&self, tid: u32, memory: &mut impl Memory) -> Vec<u64> {
        let (layout, mut found) = (&self.layout, Vec::new());
        let mut link = layout.at(layout.runtime, Field::RuntimeInterpreters);
        for _ in 0..MAX_INTERPRETERS {
            let Some(interpreter) = memory.pointer(link) else { break };
            link = layout.at(interpreter, Field::InterpreterThreads);
            for _ in 0..MAX_THREAD_STATES {
                let Some(state) = memory.pointer(link) else { break };
                found.extend(self.is_state_of(state, tid, memory).then_some(state));
                link = layout.at(state, Field::ThreadNext);
            }
            link = layout.at(interpreter, Field::InterpreterNext);
        }
        found
    }

    /// Before 3.11 a state has no tid. Before 3.11.2 it keeps the parent's after a fork.
    pub fn is_state_of(&self, state: u64, tid: u32, memory: &mut impl Memory) -> bool {
        let layout = &self.layout;
        if layout.has(Field::ThreadTid) && memory.word(layout.at(state, Field::ThreadTid)) == Some(tid.into())
        {
            return true;
        }
        let pthread = (layout.minor <= 11).then(|| memory.pointer(layout.at(state, Field::ThreadPthread)));
        pthread.flatten().and_then(|pthread| memory.int(pthread.wrapping_add(TID_IN_PTHREAD)))
            == Some(tid as i32)
    }

    /// Whether this thread is running a garbage collection. No other can be running Python while one is under way.
    pub fn is_collecting(&self, state: u64, memory: &mut impl Memory) -> Option<bool> {
        const ATTACHED: i32 = 1;
        let layout = &self.layout;
        let interpreter = memory.pointer(layout.at(state, Field::ThreadInterpreter))?;
        if memory.int(layout.at(layout.at(interpreter, Field::InterpreterGc), Field::GcCollecting))? == 0 {
            return Some(false);
        }
        if layout.has(Field::ThreadAttached) {
            return Some(memory.int(layout.at(state, Field::ThreadAttached))? == ATTACHED);
        }
        let gil = if layout.has(Field::InterpreterGil) {
            memory.pointer(layout.at(interpreter, Field::InterpreterGil))?
        } else {
            layout.at(layout.runtime, Field::RuntimeGil)
        };
        Some(
            memory.int(layout.at(gil, Field::GilLocked))? == 1
                && memory.word(layout.at(gil, Field::GilHolder))? == state,
        )
    }
}
