//! The agent's one thread-local variable, which points to the thread's state.
//!
//! That state is a mapping of its own, which reads as zero in a forked child. It starts with a [`Header`], and a
//! status of zero is [`DETACHED`]. So the hot path's one test of the status also catches a fork.

use std::arch::{asm, global_asm};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// It has not asked for a ring yet.
pub const DETACHED: u8 = 0;
/// It has a ring, and stamps with the CPU's counter.
pub const FAST: u8 = 1;
/// It has a ring, and stamps with CLOCK_MONOTONIC.
pub const READY: u8 = 2;
/// It is writing to its ring. A signal handler that finds this must keep out.
pub const BUSY: u8 = 3;
pub const NO_RING: u8 = 4;
/// It had a ring, and may no longer read the clock.
pub const SILENCED: u8 = 5;

#[repr(C)]
pub struct Header {
    pub status: AtomicU8,
    /// How many rounds of thread-exit destructors have run.
    pub exit_rounds: AtomicU8,
}

// Rust's own thread-locals use the general-dynamic model in a shared library, which costs a call.
global_asm!(
    ".pushsection .tbss.trace_local,\"awT\",%nobits",
    ".balign 8",
    ".globl trace_local",
    ".hidden trace_local",
    "trace_local: .zero 8",
    ".popsection",
);

#[inline(always)]
fn variable() -> *mut *const Header {
    let address;
    // SAFETY: this is the initial-exec sequence of each ABI, which only computes the variable's address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {0}, qword ptr fs:[0]", "add {0}, qword ptr [rip + trace_local@GOTTPOFF]", out(reg) address,
            options(nostack, nomem));
        #[cfg(target_arch = "aarch64")]
        asm!("adrp {0}, :gottprel:trace_local", "ldr {0}, [{0}, #:gottprel_lo12:trace_local]", "mrs {1}, tpidr_el0",
            "add {0}, {0}, {1}", out(reg) address, out(reg) _, options(nostack, nomem));
    }
    address
}

/// Null until [`set`] is called.
#[inline(always)]
pub fn get() -> *const Header {
    let state;
    // SAFETY: it only reads this thread's variable.
    unsafe {
        // This reads `*variable()`, with one load fewer for the counter to wait behind.
        #[cfg(target_arch = "x86_64")]
        asm!("mov {0}, qword ptr [rip + trace_local@GOTTPOFF]", "mov {0}, qword ptr fs:[{0}]", out(reg) state,
            options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        {
            state = *variable();
        }
    }
    state
}

/// # Safety
/// `state` must be null, or point to a thread's whole state, which stays valid until this is called again.
pub unsafe fn set(state: *const Header) {
    // SAFETY: the variable is this thread's.
    unsafe { *variable() = state };
}

#[inline(always)]
pub fn status() -> u8 {
    // SAFETY: the caller of `set` vouched for the pointer.
    unsafe { get().as_ref() }.map_or(DETACHED, |header| header.status.load(Relaxed))
}

pub fn has_ring() -> bool {
    matches!(status(), FAST | READY | BUSY)
}
