//! Begins and ends the sessions of recorders that attach to the running process.
//!
//! The agent has no thread, so a session ends when one of the program's threads finds that its recorder has gone.

use super::{arena, process};
use crate::session::{self, LateSession};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use trace_ringbuf::Detail;

/// Ends the session, unless another thread is doing so.
pub fn end_late_session(late: &LateSession) {
    if late.state.compare_exchange(LateSession::RECORDING, LateSession::ENDING, AcqRel, Acquire).is_err() {
        return;
    }
    // The hot paths read only the gate, so this is how a thread learns that its ring is out of date.
    if let Some(arena) = arena::own() {
        arena.stop();
        [Detail::Ranges, Detail::ApiCalls, Detail::BlockingCalls]
            .into_iter()
            .for_each(|detail| arena.gate().shed(detail));
    }
    (late.on_end)();
    late.state.store(LateSession::IDLE, Release);
}

/// Whether it is still being recorded. It is ended if the recorder has finished, or could not be reached.
pub fn check_late_session(late: &LateSession) -> bool {
    if late.is_recording() && (arena::has_failed() || arena::own().is_some_and(|arena| arena.is_stopped())) {
        end_late_session(late);
    }
    late.is_recording()
}

/// Gives up a hold on a session's arena. The last to do so unmaps it.
pub fn release_late_session(late: &LateSession) {
    if late.holders.fetch_sub(1, AcqRel) == 1 {
        // SAFETY: every thread with a ring there had a hold, and no new one can be taken.
        unsafe { arena::unmap_retired(late.old_arena.load(Acquire)) };
    }
}

/// Any earlier session must be idle. `None` if the text is not a session.
pub fn begin_late_session(text: &[u8], on_end: fn()) -> Option<&'static LateSession> {
    let earlier = session::late();
    let late = LateSession::install(text, on_end)?;
    let old_arena = arena::retire();
    if let Some(earlier) = earlier {
        earlier.old_arena.store(old_arena, Release);
        release_late_session(earlier);
    }
    process::renew_generation();
    late.state.store(LateSession::RECORDING, Release);
    Some(late)
}
