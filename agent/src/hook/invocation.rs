//! A hooked function, and a call of it as a handler sees it.

use crate::call::Call;
use crate::{clock, python, sys};
use std::sync::atomic::AtomicBool;
use trace_ringbuf::{Args, CallStart, Ticks};
use trace_vocabulary::CallId;

/// The most words of arguments that a wrapper passes on, in integer registers and on the stack.
const MAX_WORDS: usize = 28;
pub type FloatRegisters = [f64; 8];

/// Which loaded library a function is in: its base address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Library(pub usize);

/// One real function that has a thunk.
#[repr(C, align(64))]
pub struct Hook {
    /// The thunks call this, so it is the first field.
    wrapper: usize,
    pub real: usize,
    pub call: CallId,
    pub(super) has_python_stack: bool,
    /// The thunk jumps straight to the real function.
    pub(super) is_idle: AtomicBool,
    /// The number, plus 1, of the previous hook for the same call.
    pub(super) previous: u32,
    pub provider: Library,
    pub handler: Option<Handler>,
    pub shape: &'static str,
    /// For a lock: the function that takes it without waiting.
    pub try_lock: usize,
}

impl Hook {
    pub fn new(wrapper: usize, real: usize, call: CallId, provider: Library) -> Self {
        Self {
            wrapper,
            real,
            call,
            has_python_stack: false,
            is_idle: AtomicBool::new(false),
            previous: 0,
            provider,
            handler: None,
            shape: "",
            try_lock: 0,
        }
    }

    pub fn name(&self) -> &'static str {
        self.call.signature().map_or("", |signature| signature.name)
    }
}

/// Does what one function needs besides being timed. It must call the real function, and return its result.
///
/// # Safety
/// The invocation must be of the function that the handler was chosen for.
pub type Handler = unsafe fn(&mut Invocation) -> usize;

/// A call that has reached a handler.
pub struct Invocation {
    pub hook: &'static Hook,
    /// The address that the call returns to.
    pub caller: usize,
    /// The integer registers, then the words on the stack. For a function of only integers and pointers, these are its
    /// arguments in order. A 32-bit one may have rubbish in its upper half.
    pub args: [usize; MAX_WORDS],
    pub(super) floats: FloatRegisters,
    call_real: unsafe fn(&Invocation) -> usize,
    /// What the program should find in `errno`, whatever the handler does in between.
    errno: sys::SavedErrno,
}

/// A call that has returned, and is recorded when [`Returned::record`] is called.
pub struct Returned {
    pub result: usize,
    pub end: Ticks,
    call: Call,
    has_python_stack: bool,
}

impl Returned {
    /// `None` when the call is not being recorded.
    pub fn start(&self) -> Option<CallStart> {
        self.call.start()
    }

    /// Records the call, and gives its result.
    pub fn record(self, args: Args) -> usize {
        if let Some(start) = self.start().filter(|_| self.has_python_stack) {
            python::add_to_call(start);
        }
        self.call.leave(self.end, args);
        self.result
    }
}

impl Invocation {
    /// Passes a call to its hook's handler.
    ///
    /// # Safety
    /// The arguments must be those of a call to the hook's function, and `call_real` must have its shape.
    pub(super) unsafe fn handle(
        hook: &'static Hook,
        caller: usize,
        words: &[usize],
        floats: FloatRegisters,
        call_real: unsafe fn(&Invocation) -> usize,
    ) -> usize {
        let mut invocation =
            Self { hook, caller, args: [0; MAX_WORDS], floats, call_real, errno: sys::SavedErrno::new() };
        invocation.args[..words.len()].copy_from_slice(words);
        let thread = crate::thread::fast().or_else(|| crate::thread::lock().ok());
        let is_forwarded = thread.is_some_and(|thread| thread.calls.is_forwarded(hook.call));
        // SAFETY: the handler was chosen for this function.
        unsafe { hook.handler.filter(|_| !is_forwarded).unwrap_or(Self::forward)(&mut invocation) }
    }

    /// An argument that points to a struct.
    ///
    /// # Safety
    /// It must point to a `T` that outlives the result.
    pub unsafe fn argument<'a, T>(&self, place: usize) -> &'a T {
        // SAFETY: the caller vouches for it.
        unsafe { &*(self.args[place] as *const T) }
    }

    /// Calls the real function with `args` as they now stand, and records nothing.
    ///
    /// # Safety
    /// Any argument that was changed must still be valid for the function.
    pub unsafe fn forward(&mut self) -> usize {
        sys::set_errno(self.errno.0);
        // SAFETY: `call_real` has the function's own shape, and the caller vouches for the arguments.
        let result = unsafe { (self.call_real)(self) };
        self.errno.0 = sys::errno();
        result
    }

    /// Calls and times the real function.
    ///
    /// # Safety
    /// As for [`forward`](Self::forward).
    pub unsafe fn timed(&mut self) -> Returned {
        let call = Call::enter(self.hook.call, std::ptr::from_mut(self) as usize, false);
        // SAFETY: the caller vouches for the arguments.
        let result = unsafe { self.forward() };
        Returned { result, end: clock::now(), call, has_python_stack: self.hook.has_python_stack }
    }

    /// Calls, times and records the real function.
    ///
    /// # Safety
    /// As for [`forward`](Self::forward).
    pub unsafe fn recorded(&mut self) -> usize {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.timed() }.record(Args::default())
    }
}
