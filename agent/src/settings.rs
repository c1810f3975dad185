//! The session, read once from the environment before the program can change that.

use crate::libc::sandbox;
use crate::sys;
use crate::text::Text;
use std::sync::OnceLock;
use trace_protocol::Session;
use trace_ringbuf::Ticks;
use trace_vocabulary::Api;

static TEXT: OnceLock<Text<1408>> = OnceLock::new();
static SESSION: OnceLock<Option<Session<'static>>> = OnceLock::new();

/// `None` when the program is not being recorded.
#[inline]
pub fn get() -> Option<&'static Session<'static>> {
    SESSION.get().map_or_else(read, Option::as_ref)
}

#[cold]
fn read() -> Option<&'static Session<'static>> {
    // Before libc has set up the environment there is no answer to remember.
    let found = sys::variable(Session::VARIABLE)?;
    let text = TEXT.get_or_init(|| Text::of(&[found]));
    let parse = || Session::parse(str::from_utf8(text.bytes()).ok()?);
    SESSION.get_or_init(|| parse().filter(|session| !sandbox::is_inherited(session.filters))).as_ref()
}

/// The session as the environment had it.
pub fn text() -> &'static [u8] {
    TEXT.get().map_or(&[], Text::bytes)
}

pub fn traces(api: Api) -> bool {
    get().is_some_and(|session| session.apis.contains(api))
}

/// Reads the session's clock. Hot paths read the counter directly instead, once they know that they may.
pub fn now() -> Ticks {
    if sandbox::forbids_clock() {
        Ticks(0)
    } else if get().is_some_and(|session| session.use_counter) {
        Ticks::counter()
    } else {
        Ticks(sys::monotonic_ns())
    }
}
