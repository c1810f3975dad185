//! The commands that begin and end spans: render passes, labels and dispatches.
//!
//! In each handler, the first argument is a live device, queue or command buffer, the structs are those that
//! the specification gives the function, and the arguments are passed on unchanged.

use super::device::{self, Device, name_at};
use super::marks::Place;
use super::{chain, field};
use crate::hook::Invocation;
use crate::link;
use trace_ringbuf::Work;
use trace_vocabulary::{Api, LossCause};

/// Both a `VkSubpassContents` and a `VkRenderingFlags` bit.
const SECONDARY_CONTENTS: u32 = 1;
const SUSPENDING: u32 = 2;
const RESUMING: u32 = 4;
const MULTIVIEW: u32 = 1_000_053_000;
const COMPUTE: u32 = 1;

impl Device {
    fn begin_pass(&mut self, handle: usize, pass: usize) {
        self.recording(handle).place = Place::Outside;
        self.reserve_for_pass(handle);
        self.mark(handle, Work::Pass, Some(self.name_of(pass, "[Vulkan render pass]")));
    }

    fn enter_subpass(&mut self, handle: usize, contents: u32) {
        let (views, is_inline) = (self.buffers.most_views, contents != SECONDARY_CONTENTS);
        self.recording(handle).place = Place::Pass { views, is_inline, will_suspend: false };
    }
}

/// A `VkSubpassContents`, which the `SECOND` form of a function puts in a struct.
///
/// # Safety
/// `argument` must be the one that has it.
unsafe fn contents<const SECOND: bool>(argument: usize) -> u32 {
    // SAFETY: the caller vouches for the VkSubpassBeginInfo.
    if SECOND { unsafe { field(argument, 16) } } else { argument as u32 }
}

pub unsafe fn create_pass<const SECOND: bool>(call: &mut Invocation) -> usize {
    let info = call.args[1];
    // SAFETY: see above.
    unsafe {
        // The count of the view masks, the first one's address, and the distance between them.
        let (count, first, stride): (u32, usize, usize) = if SECOND {
            (field(info, 32), field::<usize>(info, 40) + 24, 88)
        } else {
            let multiview = chain(info).find(|&(kind, _)| kind == MULTIVIEW);
            multiview.map_or((0, 0, 0), |(_, at)| (field(at, 16), field(at, 24), 4))
        };
        let views = (0..count as usize).map(|place| field::<u32>(first, stride * place).count_ones());
        device::with(call, |device| {
            device.buffers.most_views = views.fold(device.buffers.most_views, u32::max)
        });
        call.recorded()
    }
}

pub unsafe fn begin_pass<const SECOND: bool>(call: &mut Invocation) -> usize {
    let [handle, info, subpass, ..] = call.args;
    // SAFETY: see above.
    unsafe {
        device::with(call, |device| {
            device.begin_pass(handle, field(info, 16));
            device.enter_subpass(handle, contents::<SECOND>(subpass));
        });
        call.recorded()
    }
}

pub unsafe fn next_subpass<const SECOND: bool>(call: &mut Invocation) -> usize {
    // SAFETY: see above.
    unsafe {
        device::with(call, |device| device.enter_subpass(call.args[0], contents::<SECOND>(call.args[1])));
        call.recorded()
    }
}

pub unsafe fn begin_rendering(call: &mut Invocation) -> usize {
    let [handle, info, ..] = call.args;
    // SAFETY: see above.
    unsafe {
        let (flags, view_mask): (u32, u32) = (field(info, 16), field(info, 40));
        device::with(call, |device| {
            if flags & RESUMING == 0 {
                device.begin_pass(handle, 0);
            } else {
                device.buffers.splits_passes |= !device.recording(handle).is_suspended();
            }
            device.recording(handle).place = Place::Pass {
                views: view_mask.count_ones(),
                is_inline: flags & SECONDARY_CONTENTS == 0,
                will_suspend: flags & SUSPENDING != 0,
            };
        });
        call.recorded()
    }
}

pub unsafe fn end_pass(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    let close = |device: &mut Device| {
        let place = &mut device.recording(handle).place;
        if matches!(place, Place::Pass { will_suspend: true, .. }) {
            *place = Place::Suspended;
        } else {
            *place = Place::Outside;
            device.mark(handle, Work::Pass, None);
        }
    };
    // SAFETY: see above.
    unsafe {
        let result = call.recorded();
        device::with(call, close);
        result
    }
}

pub unsafe fn begin_label<const ON_QUEUE: bool>(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    // SAFETY: see above.
    unsafe {
        let (result, name) = (call.recorded(), name_at(field(call.args[1], 16)));
        device::with(call, |device| {
            if !ON_QUEUE {
                device.mark(handle, Work::Group, Some(name.clone()));
            }
            device.recording(handle).begin_host_label(name);
        });
        result
    }
}

pub unsafe fn end_label<const ON_QUEUE: bool>(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    let close = |device: &mut Device| match (device.recording(handle).end_host_label(), ON_QUEUE) {
        (_, false) => device.mark(handle, Work::Group, None),
        (false, true) => link::count(LossCause::Unmatched, Api::Vulkan, 1),
        (true, true) => {}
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
            device::with(call, |device| device.recording(call.args[0]).pipeline = call.args[2]);
        }
        call.recorded()
    }
}

pub unsafe fn dispatch(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    let open = |device: &mut Device| {
        let recording = device.recording(handle);
        if recording.place == Place::Start {
            recording.place = Place::Outside;
        }
        let pipeline = recording.pipeline;
        device.mark(handle, Work::Kernel, Some(device.name_of(pipeline, "[Vulkan dispatch]")));
    };
    // SAFETY: see above.
    unsafe {
        device::with(call, open);
        let result = call.recorded();
        device::with(call, |device| device.mark(handle, Work::Kernel, None));
        result
    }
}
