//! Switches profiling on for every command queue, and hides that from a program that did not ask for it.

use super::driver::Driver;
use super::generated::*;
use super::queues::{add, find};
use super::{in_callback, pending};
use crate::hook::{Invocation, Library};
use std::sync::atomic::Ordering::Relaxed;

const PROFILING: u64 = CL_QUEUE_PROFILING_ENABLE as u64;

/// Makes the queue with `profiling` as its third argument or, if the driver refuses, as the program asked.
///
/// # Safety
/// `profiling` must be valid as that argument.
unsafe fn create_profiled(
    call: &mut Invocation,
    profiling: Option<usize>,
    properties: Option<Vec<u64>>,
) -> usize {
    let asked = call.args[2];
    let profiling = profiling.filter(|_| Driver::of(call.hook.provider).is_some());
    call.args[2] = profiling.unwrap_or(asked);
    // SAFETY: the caller vouches for the one argument that changed, and a result is null or a new queue.
    unsafe {
        let mut queue = call.recorded();
        let hidden = profiling.is_some() && queue != 0;
        if profiling.is_some() && queue == 0 {
            call.args[2] = asked;
            queue = call.forward();
        }
        add(call.hook.provider, queue, hidden, properties.filter(|_| hidden));
        queue
    }
}

pub unsafe fn create(call: &mut Invocation) -> usize {
    let bits = call.args[2] as u64;
    // SAFETY: every device must support profiling.
    unsafe { create_profiled(call, (bits & PROFILING == 0).then_some((bits | PROFILING) as usize), None) }
}

pub unsafe fn create_with_properties(call: &mut Invocation) -> usize {
    let (list, mut asked) = (call.args[2] as *const u64, Vec::new());
    if !list.is_null() {
        // SAFETY: the list is pairs of a name and a value, ended by a name of 0.
        unsafe {
            asked.extend(
                (0..)
                    .step_by(2)
                    .take_while(|&at| *list.add(at) != 0)
                    .flat_map(|at| [*list.add(at), *list.add(at + 1)]),
            )
        };
    }
    let mut changed = asked.clone();
    let place =
        changed.iter().step_by(2).position(|&name| name == CL_QUEUE_PROPERTIES.into()).unwrap_or_else(|| {
            changed.extend([CL_QUEUE_PROPERTIES.into(), 0]);
            changed.len() / 2 - 1
        });
    let bits = changed[2 * place + 1];
    changed[2 * place + 1] |= PROFILING;
    changed.push(0);
    if !list.is_null() {
        asked.push(0);
    }
    // SAFETY: `changed` is a terminated list that outlives the call.
    unsafe {
        create_profiled(
            call,
            (bits & (PROFILING | u64::from(CL_QUEUE_ON_DEVICE)) == 0).then_some(changed.as_ptr() as usize),
            Some(asked),
        )
    }
}

pub unsafe fn get_info(call: &mut Invocation) -> usize {
    let [handle, what, size, out, needed, ..] = call.args;
    if what as u32 == CL_QUEUE_REFERENCE_COUNT {
        pending::sweep();
    }
    let queue = find(handle);
    let hidden = queue.as_ref().is_some_and(|queue| queue.hidden.load(Relaxed));
    // SAFETY: the program's pointers are null or have room for what it says, and we ask the driver for less.
    unsafe {
        match (what as u32, queue.as_ref().and_then(|queue| queue.properties.as_ref())) {
            (CL_QUEUE_PROPERTIES, _) if hidden && out != 0 => {
                let (result, bits) = (call.recorded(), out as *mut u64);
                if result as i32 == 0 {
                    bits.write_unaligned(bits.read_unaligned() & !PROFILING);
                }
                result
            }
            (CL_QUEUE_PROPERTIES_ARRAY, Some(asked)) => {
                // The driver still decides whether it knows the query at all.
                let mut its_size = 0_usize;
                call.args[2..5].copy_from_slice(&[0, 0, &raw mut its_size as usize]);
                let (result, bytes) = (call.recorded(), size_of_val(&asked[..]));
                if result as i32 != 0 {
                    return result;
                }
                if out != 0 && size < bytes {
                    return CL_INVALID_VALUE as usize;
                }
                if out != 0 {
                    std::ptr::copy_nonoverlapping(asked.as_ptr().cast(), out as *mut u8, bytes);
                }
                if needed != 0 {
                    (needed as *mut usize).write_unaligned(bytes);
                }
                0
            }
            _ => call.recorded(),
        }
    }
}

/// OpenCL 1.0 lets a program switch profiling on and off later. It stays on, and only what the program is told changes.
pub unsafe fn set_property(call: &mut Invocation) -> usize {
    let [handle, bits, enable, old, ..] = call.args;
    let (changes, enable) = (bits as u64 & PROFILING != 0, enable as u32 != 0);
    let queue = find(handle);
    if queue.is_some() && !enable {
        call.args[1] &= !PROFILING as usize;
    }
    // SAFETY: fewer properties are as valid as more, and after success `old` is null or holds the old ones.
    unsafe {
        let result = call.recorded();
        if let Some(queue) = queue.filter(|_| result as i32 == 0) {
            let was_hidden =
                if changes { queue.hidden.swap(!enable, Relaxed) } else { queue.hidden.load(Relaxed) };
            if was_hidden && old != 0 {
                *(old as *mut u64) &= !PROFILING;
            }
        }
        result
    }
}

/// # Safety
/// `event` must be one that the program has just passed to that library.
pub unsafe fn profiling_is_hidden(library: Library, event: usize) -> bool {
    if let Some((_, hidden)) = in_callback::current().filter(|&(its_event, _)| its_event == event) {
        return hidden;
    }
    // SAFETY: the driver checks the event as it would in the program's own call.
    let handle =
        Driver::of(library).and_then(|driver| unsafe { driver.event.number(event, CL_EVENT_COMMAND_QUEUE) });
    handle.and_then(find).is_some_and(|queue| queue.hidden.load(Relaxed))
}

pub unsafe fn get_profiling_info(call: &mut Invocation) -> usize {
    // SAFETY: the event is the program's, and with null pointers the driver writes nothing.
    unsafe {
        if !profiling_is_hidden(call.hook.provider, call.args[0]) {
            return call.recorded();
        }
        call.args[2..5].fill(0);
        call.recorded();
    }
    CL_PROFILING_INFO_NOT_AVAILABLE as usize
}
