//! The process's CPython, and the rules for reading it safely.

use crate::{session, sys};
use std::ffi::c_int;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use trace_protocol::python::{Layout, Memory, RUNTIME_SYMBOL};

pub struct Interpreter {
    pub layout: Layout,
    /// The addresses of `_PyRuntime`, which holds the GIL.
    pub runtime: Range<usize>,
    is_initialized: extern "C" fn() -> c_int,
    own_thread_state: extern "C" fn() -> u64,
    holds_gil: extern "C" fn() -> c_int,
    /// How many threads are reading their frames.
    readers: AtomicU32,
}

static INTERPRETER: OnceLock<Interpreter> = OnceLock::new();

/// This process's memory. Only this module makes one, and only while the pointers that lead from a thread's own frames
/// are sure to be valid.
pub struct OwnMemory(());

impl Memory for OwnMemory {
    #[inline(always)]
    fn read(&mut self, address: u64, out: &mut [u8]) -> Option<()> {
        // SAFETY: see the type. The readers follow only those pointers, and check them for null.
        unsafe { std::ptr::copy_nonoverlapping(address as *const u8, out.as_mut_ptr(), out.len()) };
        Some(())
    }
}

/// Takes a loaded object as the interpreter, if it is one that we know. `symbol` gives the addresses that one of its
/// symbols covers. The collector warns of an unknown version.
///
/// # Safety
/// The object must have been relocated, and must never be unloaded.
pub unsafe fn adopt(symbol: impl Fn(&str) -> Option<Range<usize>>) -> Option<()> {
    let runtime = symbol(RUNTIME_SYMBOL)?;
    let address = |name: &str| Some(symbol(name)?.start);
    let layout = Layout::of(|name| Some(address(name)? as u64), &mut OwnMemory(())).ok()?;
    // SAFETY: these are the functions' signatures in every version that has a layout.
    #[allow(clippy::missing_transmute_annotations)]
    let interpreter = unsafe {
        Interpreter {
            layout,
            runtime,
            is_initialized: std::mem::transmute(address("Py_IsInitialized")?),
            own_thread_state: std::mem::transmute(address("PyGILState_GetThisThreadState")?),
            holds_gil: std::mem::transmute(address("PyGILState_Check")?),
            readers: AtomicU32::new(0),
        }
    };
    INTERPRETER.set(interpreter).ok()
}

#[inline(always)]
pub fn get() -> Option<&'static Interpreter> {
    INTERPRETER.get()
}

/// Whether calls are to have Python stacks.
#[inline(always)]
pub fn has_frames() -> bool {
    get().is_some() && session::get().is_some_and(|session| session.python_frames)
}

impl Interpreter {
    pub fn is_running_python(&self) -> bool {
        (self.is_initialized)() != 0 && (self.holds_gil)() != 0
    }

    /// Lets `read` follow the calling thread's `PyThreadState`. `None` if it has none.
    ///
    /// # Safety
    /// The thread must be in a call that the interpreter made on purpose, and not in a signal handler or an allocator
    /// that it may have entered while it was changing its frames. Nothing else changes them, so the GIL is not needed.
    #[inline(always)]
    pub unsafe fn with_own_thread<T>(
        &self,
        read: impl FnOnce(u64, &mut OwnMemory) -> Option<T>,
    ) -> Option<T> {
        self.readers.fetch_add(1, SeqCst);
        let thread = if (self.is_initialized)() != 0 { (self.own_thread_state)() } else { 0 };
        let result = if thread != 0 { read(thread, &mut OwnMemory(())) } else { None };
        let _ = self.readers.fetch_update(Release, Relaxed, |readers| readers.checked_sub(1));
        result
    }

    /// As it shuts down, the interpreter unmaps the frames of daemon threads, one of which may be reading its own.
    #[cold]
    extern "C" fn wait_for_readers(&self) {
        const TRIES: u32 = 200;
        if (self.is_initialized)() != 0 {
            return;
        }
        for _ in 0..TRIES {
            if self.readers.load(SeqCst) == 0 {
                return;
            }
            sys::sleep_micros(500);
        }
        // The reader was a thread of the process that this one was forked from.
        self.readers.store(0, Relaxed);
    }
}

/// Call it before each `munmap`.
#[inline(always)]
pub fn before_unmap() {
    if let Some(interpreter) = get().filter(|interpreter| interpreter.readers.load(SeqCst) != 0) {
        interpreter.wait_for_readers();
    }
}
