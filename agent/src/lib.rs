//! The library that `trace record` loads into a program.
//!
//! * It starts no thread, installs no signal handler and keeps no descriptor open. The one exception is a
//!   thread that flushes CUPTI, in a process that has initialised CUDA.
//! * It needs no library but glibc.
//! * It exports no name of any GPU API, and calls only pointers that it has already resolved.
//! * Whatever fails in here, the program's call still goes through, with `errno` as it would have been.
//! * Ranges and wrapped calls take no lock and allocate nothing. Only registration and GPU bookkeeping may.
//! * With no recorder to reach, it does nothing.
//!
//! Each API has a folder in `apis`. Everything else is the core, which knows of those folders only through the list
//! that this file passes to [`scan::hook_new_libraries`].

// The core, from the bottom up. Each module uses only those in the groups before it.
mod hash;
mod sys;
mod text;

mod intern;
mod seccomp;
mod tls;

mod agent_file;
mod session;

mod clock;

mod link;

mod resume;

mod thread;

mod call;
mod exec;
mod ranges;

mod python;

mod gpu;
mod hook;

mod libc;
// The tests have an unwinder of their own.
#[cfg(not(test))]
mod unwinder;

mod scan;

mod attach;

mod apis;

use std::ffi::c_char;
use trace_protocol::{Attached, Session};

/// For the recorder, once it has loaded the agent into a process that is already running.
///
/// # Safety
/// `session` must be null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn trace_agent_start(session: *const c_char) -> Attached {
    let _errno = sys::SavedErrno::new();
    // SAFETY: the caller vouches for the string.
    attach::start(unsafe { sys::bytes_of(session) }, &apis::ALL)
}

/// A program that the recorder launches finds its session in the environment, which it may change later. It keeps that
/// session for life, so later calls only hook the libraries that have been loaded since.
fn start_or_catch_up() {
    let is_recorded = match session::late() {
        Some(late) => link::check_late_session(late),
        None => {
            session::text().or_else(|| sys::variable(Session::VARIABLE)).and_then(session::adopt).is_some()
        }
    };
    if is_recorded {
        link::arena();
        scan::hook_new_libraries(&apis::ALL);
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = construct;

extern "C" fn construct() {
    let _errno = sys::SavedErrno::new();
    start_or_catch_up();
    exec::prepare();
}

/// By convention a shared library's `_init` calls this, after relocation and before its constructors. That is the
/// moment to hook a library that has just been loaded, however it was. It usually comes before our own constructor.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    let _errno = sys::SavedErrno::new();
    link::note_library_load();
    start_or_catch_up();
}
