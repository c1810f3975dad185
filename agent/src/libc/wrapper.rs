//! Makes the wrappers of libc's functions.
//!
//! None of them has anything to drop, so a cancellation or an exception can pass through at any instruction.

/// What a function's caller left in the argument registers.
pub type Arguments = [usize; 6];

/// How to wrap a function.
pub struct Plan {
    pub wrapper: usize,
    /// For a lock: the function of the same library that takes it without waiting.
    pub try_lock: Option<&'static str>,
}

/// Makes a [`Plan`] whose wrapper runs the body with the function's `Hook` and its [`Arguments`].
macro_rules! wrapper {
    (|$hook:ident, $args:ident| $body:expr) => {{
        #[allow(clippy::too_many_arguments, reason = "they are the argument registers")]
        unsafe extern "C-unwind" fn wrapper(
            a0: usize,
            a1: usize,
            a2: usize,
            a3: usize,
            a4: usize,
            a5: usize,
            #[cfg(target_arch = "aarch64")] _: usize,
            #[cfg(target_arch = "aarch64")] _: usize,
            $hook: &'static $crate::hook::Hook,
        ) -> usize {
            let $args = [a0, a1, a2, a3, a4, a5];
            // SAFETY: the arguments are those of a call to the hook's function, for which the body was chosen.
            unsafe { $body }
        }
        $crate::libc::Plan { wrapper: wrapper as *const () as usize, try_lock: None }
    }};
}
pub(crate) use wrapper;

/// The same for `syscall`, which has a number before its six arguments. The body also gets a closure that makes the
/// real call.
macro_rules! system_call_wrapper {
    (|$number:ident, $args:ident, $real:ident| $body:expr) => {{
        #[allow(clippy::too_many_arguments, reason = "they are the argument registers")]
        unsafe extern "C-unwind" fn wrapper(
            number: usize,
            a0: usize,
            a1: usize,
            a2: usize,
            a3: usize,
            a4: usize,
            #[cfg(target_arch = "aarch64")] a5: usize,
            #[cfg(target_arch = "aarch64")] _: usize,
            hook: &'static $crate::hook::Hook,
            #[cfg(target_arch = "x86_64")] _caller: usize,
            #[cfg(target_arch = "x86_64")] a5: usize,
        ) -> usize {
            type Real = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize) -> usize;
            let $real = || {
                // SAFETY: the function gets what its caller gave.
                unsafe { std::mem::transmute::<usize, Real>(hook.real)(number, a0, a1, a2, a3, a4, a5) }
            };
            let ($number, $args) = (number as u32, [a0, a1, a2, a3, a4, a5]);
            $body
        }
        $crate::libc::Plan { wrapper: wrapper as *const () as usize, try_lock: None }
    }};
}
pub(crate) use system_call_wrapper;

/// # Safety
/// `function` must take at most six integers or pointers, and the arguments must be valid for it.
#[inline(always)]
pub unsafe fn forward(function: usize, [a0, a1, a2, a3, a4, a5]: Arguments) -> usize {
    type Real = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
    // SAFETY: the caller vouches for both.
    unsafe { std::mem::transmute::<usize, Real>(function)(a0, a1, a2, a3, a4, a5) }
}
