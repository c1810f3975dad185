//! The clock that stamps events.

use crate::{seccomp, session, sys, tls};
use trace_ringbuf::Ticks;

/// Reads the session's clock. Hot paths read the counter directly instead, once they know that they may.
pub fn now() -> Ticks {
    // A thread that was forbidden the clock has given up its ring, so any thread that has one may still read it.
    if seccomp::forbids_clock() && !tls::has_ring() {
        Ticks(0)
    } else if session::get().is_some_and(|session| session.use_counter) {
        Ticks::counter()
    } else {
        Ticks(sys::monotonic_ns())
    }
}

/// It is within a factor of two. Only the collector knows the counter's real rate.
#[inline]
pub fn rough_ticks_per_micro(session: &trace_protocol::Session) -> u64 {
    #[cfg(target_arch = "x86_64")]
    let hertz: u64 = 2_500_000_000;
    #[cfg(target_arch = "aarch64")]
    let hertz: u64;
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it only reads a register, which Linux lets any thread read.
    unsafe {
        std::arch::asm!("mrs {}, cntfrq_el0", out(reg) hertz, options(nomem, nostack, preserves_flags))
    };
    if session.use_counter { hertz / 1_000_000 } else { 1000 }
}
