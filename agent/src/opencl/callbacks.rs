//! The program's event callbacks. A driver may run one with the event locked, as PoCL does, so while one
//! runs we must not ask the driver about events on that thread.

use super::queues;
use crate::hook::Invocation;
use std::cell::Cell;

type Function = unsafe extern "C-unwind" fn(event: usize, status: i32, data: usize);

struct Callback {
    function: Function,
    data: usize,
    profiling_is_hidden: bool,
}

thread_local! {
    static RUNNING: Cell<Option<(usize, bool)>> = const { Cell::new(None) };
}

/// The event whose callback this thread is in, and whether its queue's profiling is hidden.
pub fn running() -> Option<(usize, bool)> {
    RUNNING.get()
}

unsafe extern "C-unwind" fn run(event: usize, status: i32, callback: usize) {
    // SAFETY: this is the box that `set` gave the driver, which calls each callback once.
    let Callback { function, data, profiling_is_hidden } =
        *unsafe { Box::from_raw(callback as *mut Callback) };
    let outer = RUNNING.replace(Some((event, profiling_is_hidden)));
    // SAFETY: it gets what the driver would have given it.
    unsafe { function(event, status, data) };
    RUNNING.set(outer);
}

pub unsafe fn set(call: &mut Invocation) -> usize {
    let [event, _, function, data, ..] = call.args;
    // SAFETY: the third argument is null or such a function, and a refused callback is never called.
    unsafe {
        let Some(function) = std::mem::transmute::<usize, Option<Function>>(function) else {
            return call.recorded();
        };
        let profiling_is_hidden = queues::profiling_is_hidden(call.hook.provider, event);
        let callback = Box::into_raw(Box::new(Callback { function, data, profiling_is_hidden }));
        call.args[2..4].copy_from_slice(&[run as *const () as usize, callback as usize]);
        let result = call.recorded();
        if result as i32 != 0 {
            drop(Box::from_raw(callback));
        }
        result
    }
}
