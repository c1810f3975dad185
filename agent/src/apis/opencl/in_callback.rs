//! Whether this thread is inside one of the program's event callbacks.
//!
//! A driver may run a callback with its event locked, as PoCL does. So while one runs, we must not ask the driver about
//! events on that thread.

use std::cell::Cell;

thread_local! {
    static CURRENT: Cell<Option<(usize, bool)>> = const { Cell::new(None) };
}

/// The event whose callback this thread is in, and whether its queue's profiling is hidden.
pub fn current() -> Option<(usize, bool)> {
    CURRENT.get()
}

pub fn run(event: usize, profiling_is_hidden: bool, callback: impl FnOnce()) {
    let outer = CURRENT.replace(Some((event, profiling_is_hidden)));
    callback();
    CURRENT.set(outer);
}
