//! Stamps inside the program's command buffers.
//!
//! They go only into primary buffers, and only outside render passes, where a reset is allowed and multiview
//! cannot multiply them.

use super::device::{self, Device, name_at};
use super::driver::Query;
use super::field;
use crate::hook::Invocation;
use crate::{gpu, settings};
use std::collections::BTreeMap;
use trace_ringbuf::{Api, GpuDetail, Ticks, Work};

const BLOCK: u32 = 128;
const PROTECTED_POOL: u32 = 4;
const SIMULTANEOUS_USE: u32 = 4;
const SUSPENDING: u32 = 2;
const RESUMING: u32 = 4;
const COMPUTE: u32 = 1;

#[derive(Clone)]
pub struct Span {
    pub queries: [Query; 2],
    pub work: Work,
    pub name: Vec<u8>,
}

/// A command buffer or, for its labels alone, a queue.
#[derive(Default)]
pub struct Buffer {
    pool: usize,
    can_be_stamped: bool,
    is_stamped: bool,
    /// It may be submitted again while it is still pending.
    pub is_simultaneous: bool,
    /// Its query pools, and how much of the last is used.
    blocks: Vec<usize>,
    used: u32,
    pub spans: Vec<Span>,
    /// While inside a render pass: its span, and whether it will be resumed.
    pass: Option<(Option<Span>, bool)>,
    /// Each with its start on the CPU, and on the GPU.
    labels: Vec<(Vec<u8>, Ticks, Option<Query>)>,
    /// Labels that ended inside the render pass, and so end with it.
    ending: Vec<(Vec<u8>, Query)>,
    pipeline: usize,
}

#[derive(Default)]
pub struct Buffers {
    /// The command pools whose buffers can be stamped.
    pools: Vec<usize>,
    pub by_handle: BTreeMap<usize, Buffer>,
    spare_blocks: Vec<usize>,
}

impl Device {
    fn stamp(&mut self, handle: usize, is_end: bool) -> Option<Query> {
        let buffer = self
            .buffers
            .by_handle
            .get_mut(&handle)
            .filter(|buffer| buffer.is_stamped && buffer.pass.is_none())?;
        if buffer.blocks.is_empty() || buffer.used == BLOCK {
            buffer.blocks.push(self.buffers.spare_blocks.pop().or_else(|| self.driver.query_pool(BLOCK))?);
            buffer.used = 0;
        }
        let query = (*buffer.blocks.last()?, buffer.used);
        buffer.used += 1;
        self.driver.stamp(handle, query, is_end);
        Some(query)
    }

    fn close(&mut self, handle: usize, start: Query, work: Work, name: Vec<u8>) {
        let span = self.stamp(handle, true).map(|end| Span { queries: [start, end], work, name });
        self.buffer(handle).spans.extend(span);
    }

    fn buffer(&mut self, handle: usize) -> &mut Buffer {
        self.buffers.by_handle.entry(handle).or_default()
    }

    pub fn name_of(&self, handle: usize, otherwise: &str) -> Vec<u8> {
        self.names.get(&handle).filter(|name| !name.is_empty()).map_or(otherwise.into(), Vec::clone)
    }

    /// Takes the results of a buffer that is about to be recorded again or freed, and its queries back.
    fn retire(&mut self, handle: usize) -> Option<Buffer> {
        self.settle_buffer(handle, true);
        let mut buffer = self.buffers.by_handle.remove(&handle)?;
        self.buffers.spare_blocks.append(&mut buffer.blocks);
        Some(buffer)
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
            device.retire(handle);
            device.names.remove(&handle);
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
        let (pool, is_primary, count) =
            (field(info, 16), field::<u32>(info, 24) == 0, field::<u32>(info, 28) as usize);
        device::with(call, |device| {
            let can_be_stamped = is_primary && device.buffers.pools.contains(&pool);
            for handle in
                (0..count).filter(|_| result as i32 == 0).map(|place| field(call.args[2], 8 * place))
            {
                device.buffers.by_handle.insert(handle, Buffer { pool, can_be_stamped, ..Buffer::default() });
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
                device.retire(handle);
                device.names.remove(&handle);
            }
        });
        call.recorded()
    }
}

pub unsafe fn begin(call: &mut Invocation) -> usize {
    let wanted = settings::get().is_some_and(|session| session.gpu_detail != GpuDetail::Frames);
    // SAFETY: see above.
    unsafe {
        device::with(call, |device| {
            let Buffer { pool, can_be_stamped, .. } = device.retire(call.args[0]).unwrap_or_default();
            let is_stamped = wanted && can_be_stamped;
            let is_simultaneous = field::<u32>(call.args[1], 16) & SIMULTANEOUS_USE != 0;
            *device.buffer(call.args[0]) =
                Buffer { pool, can_be_stamped, is_stamped, is_simultaneous, ..Buffer::default() };
        });
        call.recorded()
    }
}

pub unsafe fn begin_pass<const DYNAMIC: bool>(call: &mut Invocation) -> usize {
    let [handle, info, ..] = call.args;
    // SAFETY: see above.
    unsafe {
        let (flags, pass): (u32, usize) = if DYNAMIC { (field(info, 16), 0) } else { (0, field(info, 16)) };
        device::with(call, |device| {
            // No command may come between the parts of a suspended pass, which can be in different buffers.
            let span = match flags & RESUMING {
                0 => device.stamp(handle, false).map(|start| Span {
                    queries: [start; 2],
                    work: Work::Pass,
                    name: device.name_of(pass, "[Vulkan render pass]"),
                }),
                _ => device.buffer(handle).pass.take().and_then(|(span, _)| span),
            };
            device.buffer(handle).pass = Some((span, flags & SUSPENDING != 0));
        });
        call.recorded()
    }
}

pub unsafe fn end_pass(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    let close = |device: &mut Device| {
        let Some((span, _)) = device.buffer(handle).pass.take_if(|(_, suspended)| !*suspended) else {
            return;
        };
        span.into_iter().for_each(|span| device.close(handle, span.queries[0], span.work, span.name));
        for (name, start) in std::mem::take(&mut device.buffer(handle).ending) {
            device.close(handle, start, Work::Group, name);
        }
    };
    // SAFETY: see above.
    unsafe {
        let result = call.recorded();
        device::with(call, close);
        result
    }
}

pub unsafe fn begin_label(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    // SAFETY: see above.
    unsafe {
        let (result, name) = (call.recorded(), name_at(field(call.args[1], 16)));
        device::with(call, |device| {
            let start = device.stamp(handle, false);
            device.buffer(handle).labels.push((name, settings::now(), start));
        });
        result
    }
}

pub unsafe fn end_label(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    let close = |device: &mut Device| {
        let Some((name, began, start)) = device.buffer(handle).labels.pop() else { return };
        gpu::host_range(Api::Vulkan, &name, began);
        match start {
            Some(start) if device.buffer(handle).pass.is_some() => {
                device.buffer(handle).ending.push((name, start))
            }
            Some(start) => device.close(handle, start, Work::Group, name),
            None => {}
        }
    };
    // SAFETY: see above.
    unsafe {
        device::with(call, close);
        call.recorded()
    }
}

pub unsafe fn bind_pipeline(call: &mut Invocation) -> usize {
    // SAFETY: see above.
    unsafe {
        if call.args[1] as u32 == COMPUTE {
            device::with(call, |device| device.buffer(call.args[0]).pipeline = call.args[2]);
        }
        call.recorded()
    }
}

pub unsafe fn dispatch(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    // SAFETY: see above.
    unsafe {
        let start = device::with(call, |device| device.stamp(handle, false)).flatten();
        let result = call.recorded();
        device::with(call, |device| {
            let pipeline = device.buffer(handle).pipeline;
            start.map(|start| {
                device.close(handle, start, Work::Kernel, device.name_of(pipeline, "[Vulkan dispatch]"))
            })
        });
        result
    }
}
