//! What we know of the program's command queues.

use super::driver::Driver;
use super::generated::*;
use crate::hook::Library;
use crate::link::PerProcess;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use trace_ringbuf::Message;
use trace_vocabulary::Api;

pub struct Queue {
    /// From 1. Unlike the handle, it is never reused.
    pub id: u64,
    pub in_order: bool,
    /// Profiling is on for our sake alone.
    pub hidden: AtomicBool,
    /// The list that the program made it with, if we changed that.
    pub properties: Option<Vec<u64>>,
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

static QUEUES: PerProcess<Queues> = PerProcess::new();

pub fn find(handle: usize) -> Option<Arc<Queue>> {
    QUEUES.lock().by_handle.get(&handle).cloned()
}

/// # Safety
/// `handle` must be a live queue of that library.
pub unsafe fn find_or_add(library: Library, handle: usize) -> Option<Arc<Queue>> {
    // SAFETY: the caller vouches for the queue.
    find(handle).or_else(|| unsafe { add(library, handle, false, None) })
}

/// # Safety
/// `handle` must be null or a live queue of that library.
pub unsafe fn add(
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
    let mut queues = QUEUES.lock();
    if !queues.devices.contains(&device) {
        queues.devices.push(device);
    }
    queues.count += 1;
    let queue = Arc::new(Queue {
        id: queues.count,
        in_order: bits & u64::from(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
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
