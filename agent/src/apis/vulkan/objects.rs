//! Follows the program's devices and queues, and the names that it gives its objects.

use super::chain::array;
use super::generated::*;
use super::marks::object_name;
use super::queue::Queue;
use super::{device, pending};
use crate::hook::Invocation;

/// The objects whose names appear in a trace.
const NAMED: [VkObjectType; 5] = [
    VK_OBJECT_TYPE_QUEUE,
    VK_OBJECT_TYPE_COMMAND_BUFFER,
    VK_OBJECT_TYPE_RENDER_PASS,
    VK_OBJECT_TYPE_PIPELINE,
    VK_OBJECT_TYPE_SHADER_MODULE,
];

pub unsafe fn destroy(call: &mut Invocation) -> usize {
    // SAFETY: the first argument is null or a live device, and the arguments are unchanged.
    unsafe {
        let known = device::with(call, |device| {
            pending::collect(device, 1_000_000_000, |_| true);
            device.driver.destroy_all();
        });
        if known.is_some() {
            device::remove(call.args[0]);
        }
        call.recorded()
    }
}

pub unsafe fn get_queue<const BY_STRUCT: bool>(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged, and the last now holds the queue.
    unsafe {
        let result = call.recorded();
        let (family, queue) = if BY_STRUCT {
            (call.argument::<VkDeviceQueueInfo2>(1).queueFamilyIndex, *call.argument::<VkQueue>(2))
        } else {
            (call.args[1] as u32, *call.argument::<VkQueue>(3))
        };
        device::with(call, |device| {
            device.queues.entry(queue).or_insert_with(|| Queue::new(family));
        });
        result
    }
}

pub unsafe fn name_object(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are a device and that struct, and are unchanged.
    unsafe {
        let info = call.argument::<VkDebugUtilsObjectNameInfoEXT>(1);
        if NAMED.contains(&info.objectType) {
            device::with(call, |device| {
                device.names.insert(info.objectHandle as usize, object_name(info.pObjectName))
            });
        }
        call.recorded()
    }
}

/// Until the program names a compute pipeline, that has the name of its shader, or else a number.
pub unsafe fn create_compute_pipelines(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged. The third counts both lists, and the last now holds a handle or null for each.
    unsafe {
        let (result, count) = (call.recorded(), call.args[2] as u32);
        let infos = array(call.args[3] as *const VkComputePipelineCreateInfo, count);
        let pipelines = array(call.args[5] as *const VkPipeline, count);
        device::with(call, |device| {
            for (info, &pipeline) in infos.iter().zip(pipelines).filter(|(_, pipeline)| **pipeline != 0) {
                device.compute_pipelines += 1;
                let number = format!("[Vulkan dispatch of pipeline {}]", device.compute_pipelines);
                device.names.insert(pipeline, device.name_of(info.stage.module, &number));
            }
        });
        result
    }
}

/// The next object to get this handle must not inherit its name.
pub unsafe fn destroy_named(call: &mut Invocation) -> usize {
    // SAFETY: the first argument is a device, and the arguments are unchanged.
    unsafe {
        device::with(call, |device| device.names.remove(&call.args[1]));
        call.recorded()
    }
}
