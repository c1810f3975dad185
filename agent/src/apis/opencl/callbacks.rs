//! Wraps the program's event callbacks, so that we know when one is running.

use super::{in_callback, profiling};
use crate::hook::Invocation;

type EventCallback = unsafe extern "C-unwind" fn(event: usize, status: i32, data: usize);

struct Callback {
    function: EventCallback,
    data: usize,
    profiling_is_hidden: bool,
}

unsafe extern "C-unwind" fn run(event: usize, status: i32, callback: usize) {
    // SAFETY: this is the box that `set` gave the driver, which calls each callback once.
    let Callback { function, data, profiling_is_hidden } =
        *unsafe { Box::from_raw(callback as *mut Callback) };
    // SAFETY: it gets what the driver would have given it.
    in_callback::run(event, profiling_is_hidden, || unsafe { function(event, status, data) });
}

pub unsafe fn set(call: &mut Invocation) -> usize {
    let [event, _, function, data, ..] = call.args;
    // SAFETY: the third argument is null or such a function, and a refused callback is never called.
    unsafe {
        let Some(function) = std::mem::transmute::<usize, Option<EventCallback>>(function) else {
            return call.recorded();
        };
        let profiling_is_hidden = profiling::profiling_is_hidden(call.hook.provider, event);
        let callback = Box::into_raw(Box::new(Callback { function, data, profiling_is_hidden }));
        call.args[2..4].copy_from_slice(&[run as *const () as usize, callback as usize]);
        let result = call.recorded();
        if result as i32 != 0 {
            drop(Box::from_raw(callback));
        }
        result
    }
}
