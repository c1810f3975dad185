//! The commands that begin and end spans: render passes, labels and dispatches.
//!
//! In each handler, the first argument is a live device, queue or command buffer, the structs are those that
//! the specification gives the function, and the arguments are passed on unchanged.

use super::chain::{array, find};
use super::device::{self, Device};
use super::generated::*;
use super::marks::{Position, object_name};
use crate::hook::Invocation;
use crate::link;
use trace_ringbuf::Work;
use trace_vocabulary::{Api, LossCause};

impl Device {
    fn begin_pass(&mut self, handle: usize, pass: usize) {
        self.recording(handle).position = Position::Outside;
        self.reserve_for_pass(handle);
        self.mark(handle, Work::Pass, Some(self.name_of(pass, "[Vulkan render pass]")));
    }

    fn enter_subpass(&mut self, handle: usize, contents: u32) {
        let (views, is_inline) =
            (self.buffers.max_views, contents != VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS);
        self.recording(handle).position = Position::Pass { views, is_inline, will_suspend: false };
    }
}

/// A `VkSubpassContents`, which the `SECOND` form of a function puts in a struct.
///
/// # Safety
/// `argument` must be the one that has it.
unsafe fn contents<const SECOND: bool>(argument: usize) -> u32 {
    // SAFETY: the caller vouches for the VkSubpassBeginInfo.
    if SECOND { unsafe { (*(argument as *const VkSubpassBeginInfo)).contents } } else { argument as u32 }
}

pub unsafe fn create_pass<const SECOND: bool>(call: &mut Invocation) -> usize {
    // SAFETY: see above.
    unsafe {
        let views = if SECOND {
            let info = call.argument::<VkRenderPassCreateInfo2>(1);
            array(info.pSubpasses, info.subpassCount)
                .iter()
                .map(|subpass| subpass.viewMask.count_ones())
                .max()
        } else {
            let next = call.argument::<VkRenderPassCreateInfo>(1).pNext;
            find::<VkRenderPassMultiviewCreateInfo>(next, VK_STRUCTURE_TYPE_RENDER_PASS_MULTIVIEW_CREATE_INFO)
                .and_then(|info| {
                    array(info.pViewMasks, info.subpassCount).iter().map(|mask| mask.count_ones()).max()
                })
        };
        device::with(call, |device| {
            device.buffers.max_views = device.buffers.max_views.max(views.unwrap_or(0))
        });
        call.recorded()
    }
}

pub unsafe fn begin_pass<const SECOND: bool>(call: &mut Invocation) -> usize {
    let [handle, _, subpass, ..] = call.args;
    // SAFETY: see above.
    unsafe {
        device::with(call, |device| {
            device.begin_pass(handle, call.argument::<VkRenderPassBeginInfo>(1).renderPass);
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
    let handle = call.args[0];
    // SAFETY: see above.
    unsafe {
        let &VkRenderingInfo { flags, viewMask: view_mask, .. } = call.argument(1);
        device::with(call, |device| {
            if flags & VK_RENDERING_RESUMING_BIT == 0 {
                device.begin_pass(handle, 0);
            } else {
                device.buffers.splits_passes |= !device.recording(handle).is_suspended();
            }
            device.recording(handle).position = Position::Pass {
                views: view_mask.count_ones(),
                is_inline: flags & VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT == 0,
                will_suspend: flags & VK_RENDERING_SUSPENDING_BIT != 0,
            };
        });
        call.recorded()
    }
}

pub unsafe fn end_pass(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    let close = |device: &mut Device| {
        let position = &mut device.recording(handle).position;
        if matches!(position, Position::Pass { will_suspend: true, .. }) {
            *position = Position::Suspended;
        } else {
            *position = Position::Outside;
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
        let (result, name) =
            (call.recorded(), object_name(call.argument::<VkDebugUtilsLabelEXT>(1).pLabelName));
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
    let close = |device: &mut Device| {
        let was_open = device.recording(handle).end_host_label();
        // In a command buffer it may end a label that another buffer began, so only its queue can tell.
        if !ON_QUEUE {
            device.mark(handle, Work::Group, None);
        } else if !was_open {
            link::count_lost(LossCause::Unmatched, Api::Vulkan, 1);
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
        if call.args[1] as u32 == VK_PIPELINE_BIND_POINT_COMPUTE {
            device::with(call, |device| device.recording(call.args[0]).pipeline = call.args[2]);
        }
        call.recorded()
    }
}

pub unsafe fn dispatch(call: &mut Invocation) -> usize {
    let handle = call.args[0];
    let open = |device: &mut Device| {
        let recording = device.recording(handle);
        if recording.position == Position::Start {
            recording.position = Position::Outside;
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
