//! Command queues: switching profiling on, and hiding that from the program.

use super::driver::Driver;
use super::pending;
use crate::hook::{Invocation, Library};
use crate::link::PerProcess;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use trace_ringbuf::Message;
use trace_vocabulary::Api;

const OUT_OF_ORDER: u64 = 1;
const PROFILING: u64 = 2;
const ON_DEVICE: u64 = 4;
const CL_QUEUE_DEVICE: u32 = 0x1091;
const CL_QUEUE_REFERENCE_COUNT: u32 = 0x1092;
const CL_QUEUE_PROPERTIES: u32 = 0x1093;
const CL_QUEUE_PROPERTIES_ARRAY: u32 = 0x1098;
const CL_DEVICE_NAME: u32 = 0x102b;
const CL_DEVICE_EXTENSIONS: u32 = 0x1030;
const CL_DEVICE_UUID_KHR: u32 = 0x106a;
pub const CL_EVENT_COMMAND_QUEUE: u32 = 0x11d0;
const CL_PROFILING_INFO_NOT_AVAILABLE: i32 = -7;
const CL_INVALID_VALUE: i32 = -30;

pub struct Queue {
    /// From 1. Unlike the handle, it is never reused.
    pub id: u64,
    pub in_order: bool,
    /// Profiling is on for our sake alone.
    hidden: AtomicBool,
    /// The list that the program made it with, if we changed that.
    properties: Option<Vec<u64>>,
    device: usize,
    device_number: u32,
    device_name: Vec<u8>,
    uuid: Vec<u8>,
}

impl Queue {
    pub fn description(&self) -> Message<'_> {
        Message::Queue {
            api: Api::OpenCl,
            id: self.id,
            clock: self.device as u64,
            name: if self.in_order { b"queue" } else { b"out-of-order queue" },
            device: self.device_number,
            device_name: &self.device_name,
            uuid: &self.uuid,
        }
    }
}

/// An entry stays until its handle is used again, since a queue's events can outlive the program's last
/// reference to it.
#[derive(Default)]
struct Queues {
    by_handle: BTreeMap<usize, Arc<Queue>>,
    devices: Vec<usize>,
    count: u64,
}

fn queues() -> MutexGuard<'static, Queues> {
    static QUEUES: PerProcess<Mutex<Queues>> = PerProcess::new();
    QUEUES.get().lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn find(handle: usize) -> Option<Arc<Queue>> {
    queues().by_handle.get(&handle).cloned()
}

/// # Safety
/// `handle` must be a live queue of that library.
pub unsafe fn find_or_add(library: Library, handle: usize) -> Option<Arc<Queue>> {
    // SAFETY: the caller vouches for the queue.
    find(handle).or_else(|| unsafe { add(library, handle, false, None) })
}

/// # Safety
/// `handle` must be null or a live queue of that library.
unsafe fn add(
    library: Library,
    handle: usize,
    hidden: bool,
    properties: Option<Vec<u64>>,
) -> Option<Arc<Queue>> {
    let driver = Driver::of(library).filter(|_| handle != 0)?;
    // SAFETY: the queue is live, and so is its device.
    let (device, bits, device_name, uuid) = unsafe {
        let device = driver.queue.number(handle, CL_QUEUE_DEVICE)?;
        let bits: u64 = driver.queue.number(handle, CL_QUEUE_PROPERTIES)?;
        let has_uuid = driver
            .device
            .bytes(device, CL_DEVICE_EXTENSIONS)
            .windows(18)
            .any(|name| name == b"cl_khr_device_uuid");
        let uuid = if has_uuid { driver.device.bytes(device, CL_DEVICE_UUID_KHR) } else { Vec::new() };
        (device, bits, driver.device.text(device, CL_DEVICE_NAME), uuid)
    };
    let mut queues = queues();
    if !queues.devices.contains(&device) {
        queues.devices.push(device);
    }
    queues.count += 1;
    let queue = Arc::new(Queue {
        id: queues.count,
        in_order: bits & OUT_OF_ORDER == 0,
        hidden: hidden.into(),
        properties,
        device,
        device_number: queues.devices.iter().position(|&known| known == device)? as u32,
        device_name,
        uuid,
    });
    queues.by_handle.insert(handle, queue.clone());
    Some(queue)
}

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
    asked.extend((!list.is_null()).then_some(0));
    // SAFETY: `changed` is a terminated list that outlives the call.
    unsafe {
        create_profiled(
            call,
            (bits & (PROFILING | ON_DEVICE) == 0).then_some(changed.as_ptr() as usize),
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

/// OpenCL 1.0 lets a program switch profiling on and off later. It stays on, and only the pretence changes.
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
    if let Some((_, hidden)) = super::callbacks::running().filter(|&(its_event, _)| its_event == event) {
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
