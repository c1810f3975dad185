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
