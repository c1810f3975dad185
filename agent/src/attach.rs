//! Records for a recorder that has attached to the running process, and goes idle when that has finished.

use crate::scan::{self, Hooks};
use crate::session::{self, LateSession};
use crate::{hook, libc, link};
use std::sync::atomic::Ordering::Acquire;
use trace_protocol::Attached;
use trace_ringbuf::Detail;
use trace_vocabulary::Api;

/// It may be called at any time at which `dlopen` may.
pub fn start(text: &[u8], all: &[Hooks; Api::COUNT]) -> Attached {
    if session::text().is_some() {
        return Attached::WasLaunched;
    }
    if let Some(earlier) = session::late() {
        if link::check_late_session(earlier) && !link::recorder_is_alive(&earlier.session) {
            link::end_late_session(earlier);
        }
        if earlier.state.load(Acquire) != LateSession::IDLE {
            return Attached::Busy;
        }
    }
    let Some(late) = link::begin_late_session(text, || hook::use_only(|_, _| false)) else {
        return Attached::Unreachable;
    };
    let Some(arena) = link::arena() else {
        link::end_late_session(late);
        return Attached::Unreachable;
    };
    // Some of libc's guards time their calls too.
    if !session::traces(Api::Osrt) {
        arena.gate().shed(Detail::BlockingCalls);
    }
    scan::hook_all_libraries(all);
    hook::use_only(|api, name| session::traces(api) || (api == Api::Osrt && libc::guard_for(name).is_some()));
    Attached::Recording
}
