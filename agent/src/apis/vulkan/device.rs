//! What we keep for each device, under one lock.

use super::chain::dispatch_key;
use super::driver::Driver;
use super::generated::{VkCommandBuffer, VkCommandPool, VkDevice, VkFence, VkQueryPool, VkQueue};
use super::marks::{ObjectName, Recording};
use super::queue::{Bracket, Queue};
use crate::hook::Invocation;
use crate::link::PerProcess;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// One of the program's command buffers or, for its labels alone, a queue.
#[derive(Default)]
pub struct Buffer {
    pub pool: VkCommandPool,
    pub is_secondary: bool,
    pub recording: Recording,
}

#[derive(Default)]
pub struct Buffers {
    /// The command pools in whose buffers we can write timestamps.
    pub pools: Vec<VkCommandPool>,
    pub by_handle: BTreeMap<VkCommandBuffer, Buffer>,
    /// The most views that a subpass of any render pass object has.
    pub max_views: u32,
    /// The program has suspended a render pass in one buffer, to resume it in another.
    pub splits_passes: bool,
}

/// Objects of ours that are ready for use.
#[derive(Default)]
pub struct Spares {
    pub blocks: Vec<VkQueryPool>,
    pub fences: Vec<VkFence>,
    /// By queue family.
    pub brackets: BTreeMap<u32, Vec<Bracket>>,
    /// By queue family and block: a command buffer that resets the block.
    pub resetters: BTreeMap<(u32, VkQueryPool), VkCommandBuffer>,
}

pub struct Device {
    pub driver: Driver,
    pub queues: BTreeMap<VkQueue, Queue>,
    /// The names that the program gave its objects, by handle.
    pub names: BTreeMap<usize, ObjectName>,
    /// How many it has made.
    pub compute_pipelines: u64,
    pub buffers: Buffers,
    pub spares: Spares,
}

impl Device {
    pub fn name_of(&self, handle: usize, otherwise: &str) -> ObjectName {
        let given = self.names.get(&handle).filter(|name| !name.is_empty());
        given.map_or_else(|| otherwise.as_bytes().into(), ObjectName::clone)
    }

    pub fn recording(&mut self, handle: VkCommandBuffer) -> &mut Recording {
        &mut self.buffers.by_handle.entry(handle).or_default().recording
    }
}

/// By dispatch key.
static DEVICES: PerProcess<BTreeMap<usize, Arc<Mutex<Device>>>> = PerProcess::new();

/// # Safety
/// `device` must be live.
pub unsafe fn add(device: VkDevice, driver: Driver) {
    let (queues, names, compute_pipelines, buffers, spares) = Default::default();
    let state = Arc::new(Mutex::new(Device { driver, queues, names, compute_pipelines, buffers, spares }));
    // SAFETY: the caller vouches for the device.
    DEVICES.lock().insert(unsafe { dispatch_key(device) }, state);
}

/// # Safety
/// `device` must be live.
pub unsafe fn remove(device: VkDevice) {
    // SAFETY: the caller vouches for the device.
    DEVICES.lock().remove(&unsafe { dispatch_key(device) });
}

/// Acts on the device of the call's first argument.
///
/// # Safety
/// That must be null, or a live device, queue or command buffer.
pub unsafe fn with<T>(call: &Invocation, act: impl FnOnce(&mut Device) -> T) -> Option<T> {
    // SAFETY: the caller vouches for the handle.
    let key = (call.args[0] != 0).then(|| unsafe { dispatch_key(call.args[0]) })?;
    let device = DEVICES.lock().get(&key).cloned()?;
    Some(act(&mut device.lock().unwrap_or_else(PoisonError::into_inner)))
}
