//! The program's command buffers, from their allocation until they are freed.

use super::chain::{array, find};
use super::device::{self, Buffer, Buffers, Device};
use super::generated::*;
use super::marks::Recording;
use super::pending;
use crate::hook::Invocation;

impl Device {
    /// Takes back the queries of a buffer that is about to be recorded again or freed.
    fn reclaim_queries(&mut self, handle: usize) {
        let mut recording = std::mem::take(self.recording(handle));
        recording.end_host_labels();
        pending::retire(self, recording.blocks);
    }

    fn forget_buffer(&mut self, handle: usize) {
        self.reclaim_queries(handle);
        self.buffers.by_handle.remove(&handle);
        self.names.remove(&handle);
    }
}

// In each handler below, the first argument is a live device, queue or command buffer, the structs
// are those that the specification gives the function, and the arguments are passed on unchanged.

pub unsafe fn create_pool(call: &mut Invocation) -> usize {
    // SAFETY: see above.
    unsafe {
        let (result, info) = (call.recorded(), call.argument::<VkCommandPoolCreateInfo>(1));
        device::with(call, |device| {
            if result as i32 == VK_SUCCESS
                && info.flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT == 0
                && device.driver.mask(info.queueFamilyIndex) != 0
            {
                device.buffers.pools.push(*call.argument(3));
            }
        });
        result
    }
}

pub unsafe fn destroy_pool(call: &mut Invocation) -> usize {
    let pool = call.args[1];
    let forget = |device: &mut Device| {
        let own = device.buffers.by_handle.iter().filter(|(_, buffer)| pool != 0 && buffer.pool == pool);
        for handle in own.map(|(&handle, _)| handle).collect::<Vec<_>>() {
            device.forget_buffer(handle);
        }
        device.buffers.pools.retain(|&known| known != pool);
    };
    // SAFETY: see above.
    unsafe {
        device::with(call, forget);
        call.recorded()
    }
}

pub unsafe fn allocate(call: &mut Invocation) -> usize {
    // SAFETY: see above.
    unsafe {
        let (result, info) = (call.recorded(), call.argument::<VkCommandBufferAllocateInfo>(1));
        if result as i32 == VK_SUCCESS {
            let (pool, is_secondary) = (info.commandPool, info.level == VK_COMMAND_BUFFER_LEVEL_SECONDARY);
            device::with(call, |device| {
                for &handle in array(call.args[2] as *const VkCommandBuffer, info.commandBufferCount) {
                    device
                        .buffers
                        .by_handle
                        .insert(handle, Buffer { pool, is_secondary, ..Buffer::default() });
                }
            });
        }
        result
    }
}

pub unsafe fn free(call: &mut Invocation) -> usize {
    // SAFETY: see above.
    unsafe {
        device::with(call, |device| {
            for &handle in array(call.args[3] as *const VkCommandBuffer, call.args[2] as u32) {
                device.forget_buffer(handle);
            }
        });
        call.recorded()
    }
}

pub unsafe fn begin(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    // SAFETY: see above. A secondary buffer must be given its inheritance.
    unsafe {
        let info = call.argument::<VkCommandBufferBeginInfo>(1);
        device::with(call, |device| {
            device.reclaim_queries(handle);
            let Buffers { pools, by_handle, max_views, .. } = &mut device.buffers;
            let buffer = by_handle.entry(handle).or_default();
            let is_simultaneous = info.flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT != 0;
            // Such a secondary buffer may run twice in one pass, with no chance of a reset in between.
            let is_stamped = pools.contains(&buffer.pool) && !(buffer.is_secondary && is_simultaneous);
            let views = (buffer.is_secondary
                && info.flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT != 0)
                .then(|| {
                    let dynamic = find::<VkCommandBufferInheritanceRenderingInfo>(
                        (*info.pInheritanceInfo).pNext,
                        VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_RENDERING_INFO,
                    );
                    dynamic.map_or(0, |dynamic| dynamic.viewMask.count_ones()).max(*max_views)
                });
            buffer.recording = Recording::new(is_stamped, is_simultaneous, views);
        });
        call.recorded()
    }
}

pub unsafe fn end(call: &mut Invocation) -> usize {
    // SAFETY: see above.
    unsafe {
        device::with(call, |device| {
            device.recording(call.args[0]).end_host_labels();
            device.buffers.splits_passes |= device.recording(call.args[0]).is_suspended();
        });
        call.recorded()
    }
}

pub unsafe fn execute(call: &mut Invocation) -> usize {
    // SAFETY: see above.
    unsafe {
        device::with(call, |device| {
            let mut primary = std::mem::take(device.recording(call.args[0]));
            for &secondary in array(call.args[2] as *const VkCommandBuffer, call.args[1] as u32) {
                primary.include(device.recording(secondary));
            }
            *device.recording(call.args[0]) = primary;
        });
        call.recorded()
    }
}
