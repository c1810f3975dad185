//! The program's command buffers, from their allocation until they are freed.

use super::device::{self, Device};
use super::marks::Recording;
use super::{chain, field};
use crate::hook::Invocation;
use std::collections::BTreeMap;

const PROTECTED_POOL: u32 = 4;
const CONTINUES_PASS: u32 = 2;
const SIMULTANEOUS_USE: u32 = 4;
const INHERITED_RENDERING: u32 = 1_000_044_004;

/// A command buffer or, for its labels alone, a queue.
#[derive(Default)]
pub struct Buffer {
    pool: usize,
    is_secondary: bool,
    pub recording: Recording,
}

#[derive(Default)]
pub struct Buffers {
    /// The command pools whose buffers can be stamped.
    pools: Vec<usize>,
    pub by_handle: BTreeMap<usize, Buffer>,
    /// The most views that a subpass of any render pass object has.
    pub most_views: u32,
    /// The program has suspended a render pass in one buffer, to resume it in another.
    pub splits_passes: bool,
}

impl Device {
    pub fn recording(&mut self, handle: usize) -> &mut Recording {
        &mut self.buffers.by_handle.entry(handle).or_default().recording
    }

    /// Takes the results of a buffer that is about to be recorded again or freed, and its queries back.
    fn retire(&mut self, handle: usize) {
        let mut recording = std::mem::take(self.recording(handle));
        recording.end_host_labels();
        self.settle(&recording.blocks, true);
        self.spares.blocks.append(&mut recording.blocks);
    }

    fn forget_buffer(&mut self, handle: usize) {
        self.retire(handle);
        self.buffers.by_handle.remove(&handle);
        self.names.remove(&handle);
    }
}

// In each handler below, the first argument is a live device, queue or command buffer, the structs
// are those that the specification gives the function, and the arguments are passed on unchanged.

pub unsafe fn create_pool(call: &mut Invocation) -> usize {
    // SAFETY: see above.
    unsafe {
        let (result, info) = (call.recorded(), call.args[1]);
        device::with(call, |device| {
            if result as i32 == 0
                && field::<u32>(info, 16) & PROTECTED_POOL == 0
                && device.driver.mask(field(info, 20)) != 0
            {
                device.buffers.pools.push(field(call.args[3], 0));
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
        let (result, info) = (call.recorded(), call.args[1]);
        let (pool, is_secondary, count) =
            (field(info, 16), field::<u32>(info, 24) != 0, field::<u32>(info, 28) as usize);
        device::with(call, |device| {
            for handle in
                (0..count).filter(|_| result as i32 == 0).map(|place| field(call.args[2], 8 * place))
            {
                device.buffers.by_handle.insert(handle, Buffer { pool, is_secondary, ..Buffer::default() });
            }
        });
        result
    }
}

pub unsafe fn free(call: &mut Invocation) -> usize {
    // SAFETY: see above.
    unsafe {
        device::with(call, |device| {
            for handle in (0..call.args[2] as u32 as usize).map(|place| field(call.args[3], 8 * place)) {
                device.forget_buffer(handle);
            }
        });
        call.recorded()
    }
}

pub unsafe fn begin(call: &mut Invocation) -> usize {
    let [handle, info, ..] = call.args;
    // SAFETY: see above. A secondary buffer must be given its inheritance.
    unsafe {
        let flags: u32 = field(info, 16);
        device::with(call, |device| {
            device.retire(handle);
            let Buffers { pools, by_handle, most_views, .. } = &mut device.buffers;
            let buffer = by_handle.entry(handle).or_default();
            let is_simultaneous = flags & SIMULTANEOUS_USE != 0;
            // Such a secondary buffer may run twice in one pass, with no chance of a reset in between.
            let is_stamped = pools.contains(&buffer.pool) && !(buffer.is_secondary && is_simultaneous);
            let views = (buffer.is_secondary && flags & CONTINUES_PASS != 0).then(|| {
                let dynamic = chain(field(info, 24)).find(|&(kind, _)| kind == INHERITED_RENDERING);
                dynamic.map_or(0, |(_, at)| field::<u32>(at, 20).count_ones()).max(*most_views)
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
            for place in 0..call.args[1] as u32 as usize {
                primary.include(device.recording(field(call.args[2], 8 * place)));
            }
            *device.recording(call.args[0]) = primary;
        });
        call.recorded()
    }
}
