//! Hooks libc: its blocking calls, and the calls after which the agent may do less than it could before.
//!
//! libc's symbol table is rewritten as a GPU library's is. Each version of a function has its own symbol, so
//! each reaches its own code, and a preload of the user's or a sanitizer stays in front of us.

mod blocking;
mod identity;
mod limits;
pub mod sandbox;
mod stack;

use crate::hook::Hook;
use crate::settings;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use trace_vocabulary::{Api, CallId};

/// The libraries that hold these functions. Before glibc 2.34 they were spread over all three.
pub const SONAMES: [&[u8]; 3] = [b"libc.so.6", b"libpthread.so.0", b"librt.so.1"];

/// The name under which a wait through `syscall` is recorded.
static FUTEX: AtomicU16 = AtomicU16::new(0);

/// What a function's caller left in the argument registers.
type Arguments = [usize; 6];

/// How to wrap a function.
pub struct Plan {
    pub wrapper: usize,
    /// A function of the same library that takes the same lock without waiting.
    pub attempt: Option<&'static str>,
}

/// Makes a wrapper for a thunk to call, from a function of the hook, the arguments and the first stack word.
///
/// No wrapper has anything to drop, so a cancellation or an exception passes through at any instruction.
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
            $hook: &'static Hook,
        ) -> usize {
            let $args = [a0, a1, a2, a3, a4, a5];
            // SAFETY: the arguments are those of a call to the hook's function, for which the body was chosen.
            unsafe { $body }
        }
        wrapper as *const () as usize
    }};
}

/// # Safety
/// `function` must take at most six integers or pointers, and `args` must be valid for it.
#[inline(always)]
unsafe fn forward(function: usize, [a0, a1, a2, a3, a4, a5]: Arguments) -> usize {
    type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
    // SAFETY: the caller vouches for both.
    unsafe { std::mem::transmute::<usize, Function>(function)(a0, a1, a2, a3, a4, a5) }
}

/// `None` for a function that this recording has no need of.
pub fn plan(name: &str, call: CallId) -> Option<Plan> {
    let plain = |wrapper| Some(Plan { wrapper, attempt: None });
    let lock = |wrapper, attempt| Some(Plan { wrapper, attempt: Some(attempt) });
    let any_lock = wrapper!(|hook, args| blocking::lock(hook, args));
    match name {
        "futex" => {
            FUTEX.store(call.0, Relaxed);
            None
        }
        "syscall" => plain(system_call as *const () as usize),
        "prctl" => plain(wrapper!(|hook, args| sandbox::around(sandbox::of_prctl(args), || forward(
            hook.real, args
        )))),
        "setuid" | "seteuid" | "setreuid" | "setresuid" | "chroot" | "setns" => {
            plain(wrapper!(|hook, args| identity::around(|| forward(hook.real, args))))
        }
        "setrlimit" | "setrlimit64" => plain(wrapper!(|hook, args| {
            limits::before_limit(args[0], args[1]);
            forward(hook.real, args)
        })),
        "prlimit" | "prlimit64" => plain(wrapper!(|hook, args| {
            limits::before_limit(args[1], if args[0] as u32 == 0 { args[2] } else { 0 });
            forward(hook.real, args)
        })),
        "mlockall" => plain(wrapper!(|hook, args| {
            limits::before_locking(args);
            forward(hook.real, args)
        })),
        _ if name.contains("longjmp") => plain(wrapper!(|hook, args| {
            crate::thread::before_jump();
            forward(hook.real, args)
        })),
        _ if !settings::traces(Api::Osrt) => None,
        "fread" => plain(wrapper!(|hook, args| blocking::buffered(hook, args, blocking::READ_CURSOR))),
        "fwrite" => plain(wrapper!(|hook, args| blocking::buffered(hook, args, blocking::WRITE_CURSOR))),
        "mtx_lock" => lock(any_lock, "mtx_trylock"),
        _ if name.starts_with("pthread_mutex_") => {
            lock(wrapper!(|hook, args| blocking::mutex(hook, args)), "pthread_mutex_trylock")
        }
        "pthread_rwlock_rdlock" => lock(any_lock, "pthread_rwlock_tryrdlock"),
        "pthread_rwlock_wrlock" => lock(any_lock, "pthread_rwlock_trywrlock"),
        _ => plain(wrapper!(|hook, args| blocking::timed(hook.call, || forward(hook.real, args)))),
    }
}

/// libc's `syscall`, by which Rust, C++ and Abseil wait, and libseccomp installs its filters.
#[allow(clippy::too_many_arguments, reason = "they are the argument registers")]
unsafe extern "C-unwind" fn system_call(
    number: usize,
    a0: usize,
    a1: usize,
    a2: usize,
    a3: usize,
    a4: usize,
    #[cfg(target_arch = "aarch64")] a5: usize,
    #[cfg(target_arch = "aarch64")] _: usize,
    hook: &'static Hook,
    #[cfg(target_arch = "x86_64")] _caller: usize,
    #[cfg(target_arch = "x86_64")] a5: usize,
) -> usize {
    use crate::sys::Number;
    type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize) -> usize;
    // SAFETY: the function gets what its caller gave.
    let real =
        || unsafe { std::mem::transmute::<usize, Function>(hook.real)(number, a0, a1, a2, a3, a4, a5) };
    // WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2.
    let waits = matches!(a1 & 0x7f, 0 | 6 | 9 | 11 | 13);
    let is = |wanted: Number| number as u32 == wanted as u32;
    if is(Number::Futex) && waits && settings::traces(Api::Osrt) {
        blocking::timed(CallId(FUTEX.load(Relaxed)), real)
    } else if is(Number::Seccomp) {
        sandbox::around(sandbox::of_seccomp(a0, a1, a2), real)
    } else if is(Number::Prctl) {
        sandbox::around(sandbox::of_prctl([a0, a1, a2, a3, a4, a5]), real)
    } else {
        real()
    }
}
