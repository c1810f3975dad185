//! Restarts a source that switched itself off while recording was paused.
//!
//! The agent has no thread with which to notice that a capture window has opened. So [`check`] is called from places that
//! a busy program passes often, and by any trigger in the process.

use crate::link;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use trace_ringbuf::Detail;

/// The address of a `fn()`, or 0.
static WAITING: AtomicUsize = AtomicUsize::new(0);

/// Has `restart` called once, when ranges are wanted again. Only one source can wait.
pub fn when_recording(restart: fn()) {
    WAITING.store(restart as usize, Release);
    check();
}

#[inline(always)]
pub fn check() {
    if WAITING.load(Relaxed) != 0 {
        restart_if_recording();
    }
}

#[inline(never)]
extern "C" fn restart_if_recording() {
    let _errno = crate::sys::SavedErrno::new();
    if link::is_paused(Detail::Ranges) {
        return;
    }
    // SAFETY: the word is 0 or the address of such a function.
    if let Some(restart) = unsafe { std::mem::transmute::<usize, Option<fn()>>(WAITING.swap(0, AcqRel)) } {
        restart();
    }
}
