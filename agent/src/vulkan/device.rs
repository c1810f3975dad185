//! What we keep for each device, under one lock.

use super::commands::Buffers;
use super::driver::Driver;
use super::queue::Queue;
use super::submissions::Spares;
use super::{field, key_of};
use crate::hook::{self, Invocation};
use crate::link::PerProcess;
use crate::sys;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use trace_ringbuf::{MAX_NAME, Status};
use trace_vocabulary::Api;

pub type Name = Arc<[u8]>;

pub struct Device {
    pub driver: Driver,
    pub queues: BTreeMap<usize, Queue>,
    /// The names that the program gave its objects, by handle.
    pub names: BTreeMap<usize, Name>,
    pub buffers: Buffers,
    pub spares: Spares,
}

impl Device {
    pub fn name_of(&self, handle: usize, otherwise: &str) -> Name {
        let given = self.names.get(&handle).filter(|name| !name.is_empty());
        given.map_or_else(|| otherwise.as_bytes().into(), Name::clone)
    }
}

fn devices() -> MutexGuard<'static, BTreeMap<usize, Arc<Mutex<Device>>>> {
    static DEVICES: PerProcess<Mutex<BTreeMap<usize, Arc<Mutex<Device>>>>> = PerProcess::new();
    DEVICES.get().lock().unwrap_or_else(PoisonError::into_inner)
}

/// # Safety
/// `device` must be live.
pub unsafe fn add(device: usize, driver: Option<Driver>) {
    let state = driver.map(|driver| Device {
        driver,
        queues: BTreeMap::new(),
        names: BTreeMap::new(),
        buffers: Buffers::default(),
        spares: Spares::default(),
    });
    // SAFETY: the caller vouches for the device.
    devices().extend(state.map(|state| (unsafe { key_of(device) }, Arc::new(Mutex::new(state)))));
}

/// Acts on the device of the call's first argument.
///
/// # Safety
/// That must be null, or a live device, queue or command buffer.
pub unsafe fn with<T>(call: &Invocation, act: impl FnOnce(&mut Device) -> T) -> Option<T> {
    // SAFETY: the caller vouches for the handle.
    let key = (call.args[0] != 0).then(|| unsafe { key_of(call.args[0]) })?;
    let device = devices().get(&key).cloned()?;
    Some(act(&mut device.lock().unwrap_or_else(PoisonError::into_inner)))
}

pub unsafe fn destroy(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged.
    unsafe {
        let finished = with(call, |device| {
            device.collect(1_000_000_000, |_| true);
            device.driver.destroy_all();
        });
        finished.map(|()| devices().remove(&key_of(call.args[0])));
        call.recorded()
    }
}

pub unsafe fn get_queue<const BY_STRUCT: bool>(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged, and the last now holds the queue.
    unsafe {
        let result = call.recorded();
        let (family, queue) = if BY_STRUCT {
            (field(call.args[1], 20), field(call.args[2], 0))
        } else {
            (call.args[1] as u32, field(call.args[3], 0))
        };
        with(call, |device| {
            device.queues.entry(queue).or_insert_with(|| Queue::new(family));
        });
        result
    }
}

pub fn note_untimed(family: u32) {
    static TOLD: AtomicU64 = AtomicU64::new(0);
    if TOLD.fetch_or(1 << (family % 64), Relaxed) & 1 << (family % 64) == 0 {
        let detail = format_args!(
            "queue family {family} has no timestamps or can only copy, so its submits have no GPU times"
        );
        hook::report(Api::Vulkan, Status::NoTimestamps, detail);
    }
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn name_at(text: usize) -> Name {
    // SAFETY: the caller vouches for it.
    unsafe { sys::bytes_of(text as _) }.iter().take(MAX_NAME).copied().collect()
}

pub unsafe fn name_object(call: &mut Invocation) -> usize {
    const SHOWN: [u32; 4] = [4, 6, 18, 19];
    // SAFETY: the second argument is a VkDebugUtilsObjectNameInfoEXT, and the arguments are unchanged.
    unsafe {
        // Queues, command buffers, render passes and pipelines.
        if SHOWN.contains(&field(call.args[1], 16)) {
            with(call, |device| {
                device.names.insert(field(call.args[1], 24), name_at(field(call.args[1], 32)))
            });
        }
        call.recorded()
    }
}

/// The next object to get this handle must not inherit its name.
pub unsafe fn destroy_named(call: &mut Invocation) -> usize {
    // SAFETY: the first argument is a device, and the arguments are unchanged.
    unsafe {
        with(call, |device| device.names.remove(&call.args[1]));
        call.recorded()
    }
}
