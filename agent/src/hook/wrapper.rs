//! The wrappers that thunks call.
//!
//! To the calling convention, two functions differ only in how many words they take from the stack. So one
//! wrapper for each such count serves every function: it passes on all the argument registers and exactly
//! the function's own stack words, and so never reads past the top of a small stack.

use super::thunk::Hook;
use crate::call::Call;
use crate::{settings, sys};
use trace_ringbuf::{Args, CallStart, Ticks};

const INTEGER_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
const FLOAT_REGISTERS: usize = 8;
const MAX_WORDS: usize = 28;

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
    /// The integer and pointer arguments, in order. A 32-bit one may have rubbish in its upper half.
    pub args: [usize; MAX_WORDS],
    floats: [f64; FLOAT_REGISTERS],
    call_real: unsafe fn(&Invocation) -> usize,
    /// What the program should find in `errno`, whatever the handler does in between.
    errno: sys::SavedErrno,
}

/// A call that has returned, and is recorded when [`Returned::record`] is called.
pub struct Returned {
    pub result: usize,
    pub end: Ticks,
    call: Call,
}

impl Returned {
    /// `None` when the call is not being recorded.
    pub fn start(&self) -> Option<CallStart> {
        self.call.start()
    }

    /// Records the call, and gives its result.
    pub fn record(self, args: Args) -> usize {
        self.call.leave(self.end, args);
        self.result
    }
}

impl Invocation {
    /// Calls the real function with `args` as they now stand, and records nothing.
    ///
    /// # Safety
    /// Any argument that was changed must still be valid for the function.
    pub unsafe fn forward(&mut self) -> usize {
        sys::set_errno(self.errno.0);
        // SAFETY: `call_real` has the function's own shape, and the caller vouches for the arguments.
        let result = unsafe { (self.call_real)(self) };
        self.errno.0 = sys::SavedErrno::new().0;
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
        Returned { result, end: settings::now(), call }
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

macro_rules! word {
    ($name:ident) => {
        usize
    };
}

/// Adds to `$table` the wrappers for the stack words so far, then those for each further word.
macro_rules! wrappers {
    ([$($register:ident)*] [$($stack:ident)*] [$($more:ident)*] [$($table:expr),*]) => {
        wrappers!(@next [$($register)*] [$($stack)*] [$($more)*] [$($table,)* {
            type Real = unsafe extern "C-unwind" fn(
                $(word!($register),)* f64, f64, f64, f64, f64, f64, f64, f64, $(word!($stack),)*
            ) -> usize;

            unsafe extern "C-unwind" fn plain(
                $($register: usize,)* f0: f64, f1: f64, f2: f64, f3: f64, f4: f64, f5: f64, f6: f64, f7: f64,
                hook: &'static Hook, _caller: usize, $($stack: usize,)*
            ) -> usize {
                let _call = Call::enter(hook.call, stack_pointer(), true);
                // SAFETY: the function gets the registers and stack words that its caller gave.
                unsafe {
                    let real = std::mem::transmute::<usize, Real>(hook.real);
                    real($($register,)* f0, f1, f2, f3, f4, f5, f6, f7, $($stack,)*)
                }
            }

            unsafe fn call_real(invocation: &Invocation) -> usize {
                let [$($register,)* $($stack,)* ..] = invocation.args;
                let [f0, f1, f2, f3, f4, f5, f6, f7] = invocation.floats;
                // SAFETY: as in `plain`, with changes that the handler vouches for.
                unsafe {
                    let real = std::mem::transmute::<usize, Real>(invocation.hook.real);
                    real($($register,)* f0, f1, f2, f3, f4, f5, f6, f7, $($stack,)*)
                }
            }

            unsafe extern "C-unwind" fn handled(
                $($register: usize,)* f0: f64, f1: f64, f2: f64, f3: f64, f4: f64, f5: f64, f6: f64, f7: f64,
                hook: &'static Hook, caller: usize, $($stack: usize,)*
            ) -> usize {
                // SAFETY: the arguments are those of a call to the hook's function.
                unsafe { handle(hook, caller, &[$($register,)* $($stack,)*], [f0, f1, f2, f3, f4, f5, f6, f7], call_real) }
            }

            [plain as *const (), handled as *const ()]
        }])
    };
    (@next $registers:tt $stack:tt [] [$($table:expr),*]) => {
        [$($table),*]
    };
    (@next $registers:tt [$($stack:ident)*] [$next:ident $($more:ident)*] $table:tt) => {
        wrappers!($registers [$($stack)* $next] [$($more)*] $table)
    };
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags));
    }
    pointer
}

/// # Safety
/// The arguments must be those of a call to the hook's function, and `call_real` must have its shape.
unsafe fn handle(
    hook: &'static Hook,
    caller: usize,
    words: &[usize],
    floats: [f64; FLOAT_REGISTERS],
    call_real: unsafe fn(&Invocation) -> usize,
) -> usize {
    let mut invocation =
        Invocation { hook, caller, args: [0; MAX_WORDS], floats, call_real, errno: sys::SavedErrno::new() };
    invocation.args[..words.len()].copy_from_slice(words);
    let passed_on = crate::thread::lock().is_ok_and(|thread| thread.calls.is_passed_on(hook.call));
    // SAFETY: the handler was chosen for this function.
    unsafe { hook.handler.filter(|_| !passed_on).unwrap_or(Invocation::forward)(&mut invocation) }
}

/// For the one function that returns a float, which takes three integers.
unsafe extern "C-unwind" fn returning_float(
    a0: usize,
    a1: usize,
    a2: usize,
    _: usize,
    _: usize,
    _: usize,
    #[cfg(target_arch = "aarch64")] _: usize,
    #[cfg(target_arch = "aarch64")] _: usize,
    hook: &'static Hook,
) -> f32 {
    let _call = Call::enter(hook.call, stack_pointer(), true);
    // SAFETY: the function gets what its caller gave.
    unsafe {
        std::mem::transmute::<usize, unsafe extern "C-unwind" fn(usize, usize, usize) -> f32>(hook.real)(
            a0, a1, a2,
        )
    }
}

/// The address of the wrapper for a function of this shape.
pub fn choose(shape: &str, handled: bool) -> Option<usize> {
    macro_rules! table {
        ($($register:ident)*) => {
            wrappers!([$($register)*] [] [s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 s12 s13 s14 s15 s16 s17] [])
        };
    }
    #[cfg(target_arch = "x86_64")]
    let table = table!(a0 a1 a2 a3 a4 a5);
    #[cfg(target_arch = "aarch64")]
    let table = table!(a0 a1 a2 a3 a4 a5 a6 a7);
    if shape.ends_with('F') {
        return (shape == "iiiF").then_some(returning_float as *const () as usize);
    }
    let floats = shape.bytes().filter(|&letter| letter == b'f').count();
    let stack_words =
        (shape.len() - floats).saturating_sub(INTEGER_REGISTERS) + floats.saturating_sub(FLOAT_REGISTERS);
    table.get(stack_words).map(|wrappers| wrappers[usize::from(handled)] as usize)
}
