//! Which handler each of the layer's functions has.

use super::generated::{VkSubmitInfo, VkSubmitInfo2};
use super::{commands, loader, objects, spans, submissions};
use crate::hook::{Handler, Wrapping};
use crate::session;
use trace_protocol::GpuDetail;
use trace_vocabulary::Api;

pub const WRAPPING: Wrapping = Wrapping { api: Api::Vulkan, handler };

fn handler(name: &str) -> Option<Handler> {
    let detail = session::gpu_detail();
    let (passes, commands) = (detail != GpuDetail::Frames, detail == GpuDetail::Commands);
    Some(match name.strip_prefix("vk")?.trim_end_matches("KHR") {
        "CreateInstance" => loader::create_instance::<true>,
        "EnumeratePhysicalDevices" | "EnumeratePhysicalDeviceGroups" => loader::enumerate,
        "DestroyDevice" => objects::destroy,
        "GetDeviceQueue" => objects::get_queue::<false>,
        "GetDeviceQueue2" => objects::get_queue::<true>,
        "SetDebugUtilsObjectNameEXT" => objects::name_object,
        "DestroyRenderPass" | "DestroyPipeline" | "DestroyShaderModule" => objects::destroy_named,
        "CreateComputePipelines" if commands => objects::create_compute_pipelines,
        "QueueSubmit" => submissions::submit::<VkSubmitInfo>,
        "QueueSubmit2" => submissions::submit::<VkSubmitInfo2>,
        "WaitForFences" => submissions::wait_for_fences,
        "WaitSemaphores" => submissions::wait_for_semaphores,
        "QueueWaitIdle" => submissions::wait_idle::<false>,
        "DeviceWaitIdle" => submissions::wait_idle::<true>,
        "QueuePresent" => submissions::present,
        "CreateCommandPool" => commands::create_pool,
        "DestroyCommandPool" => commands::destroy_pool,
        "AllocateCommandBuffers" => commands::allocate,
        "FreeCommandBuffers" => commands::free,
        "BeginCommandBuffer" => commands::begin,
        "EndCommandBuffer" => commands::end,
        "CmdExecuteCommands" if passes => commands::execute,
        "CmdBeginDebugUtilsLabelEXT" => spans::begin_label::<false>,
        "CmdEndDebugUtilsLabelEXT" => spans::end_label::<false>,
        "QueueBeginDebugUtilsLabelEXT" => spans::begin_label::<true>,
        "QueueEndDebugUtilsLabelEXT" => spans::end_label::<true>,
        "CreateRenderPass" if passes => spans::create_pass::<false>,
        "CreateRenderPass2" if passes => spans::create_pass::<true>,
        "CmdBeginRenderPass" if passes => spans::begin_pass::<false>,
        "CmdBeginRenderPass2" if passes => spans::begin_pass::<true>,
        "CmdNextSubpass" if passes => spans::next_subpass::<false>,
        "CmdNextSubpass2" if passes => spans::next_subpass::<true>,
        "CmdBeginRendering" if passes => spans::begin_rendering,
        "CmdEndRenderPass" | "CmdEndRenderPass2" if passes => spans::end_pass,
        "CmdEndRendering" | "CmdEndRendering2" | "CmdEndRendering2EXT" if passes => spans::end_pass,
        "CmdBindPipeline" if commands => spans::bind_pipeline,
        "CmdDispatch" | "CmdDispatchBase" | "CmdDispatchIndirect" | "CmdDispatchIndirect2" if commands => {
            spans::dispatch
        }
        _ => return None,
    })
}
