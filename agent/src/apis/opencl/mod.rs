//! OpenCL. Every call is timed by the general wrappers; the handlers here add the device's side.
//!
//! Queues get profiling switched on and commands get an event, and both are hidden from the program.

mod callbacks;
mod commands;
mod driver;
mod generated;
mod in_callback;
mod pending;
mod profiling;
mod queues;

use crate::hook::{Handler, Invocation, Wrapping};
use crate::scan::Hooks;
use crate::{gpu, session};
use generated::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR};
use trace_vocabulary::Api;

pub const HOOKS: Hooks = Hooks::of_libraries(Api::OpenCl, |library| WRAPPING.follow(library));
const WRAPPING: Wrapping = Wrapping { api: Api::OpenCl, handler };

fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clGetPlatformIDs" => get_platforms,
        "clGetDeviceIDs" => get_devices,
        "clCreateContextFromType" => create_context,
        "clGetExtensionFunctionAddress" => get_address::<0>,
        "clGetExtensionFunctionAddressForPlatform" => get_address::<1>,
        // The agent can be made idle at any call, so it must not hold events or change queues.
        _ if session::late().is_some() => return None,
        "clCreateCommandQueue" => profiling::create,
        "clCreateCommandQueueWithProperties" | "clCreateCommandQueueWithPropertiesKHR" => {
            profiling::create_with_properties
        }
        "clGetCommandQueueInfo" => profiling::get_info,
        "clSetCommandQueueProperty" => profiling::set_property,
        "clGetEventProfilingInfo" => profiling::get_profiling_info,
        "clSetEventCallback" => callbacks::set,
        "clFinish" => pending::finish,
        "clWaitForEvents" => pending::wait_for_events,
        "clGetEventInfo" => pending::get_event_info,
        "clGetContextInfo" | "clGetMemObjectInfo" | "clGetKernelInfo" | "clGetProgramInfo" => {
            pending::get_object_info
        }
        "clReleaseCommandQueue" | "clReleaseContext" => pending::release,
        _ => return commands::handler(name),
    })
}

unsafe fn get_platforms(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged, and after success the third is null or holds the count.
    unsafe {
        let result = call.recorded();
        let none = result as i32 == 0 && (call.args[2] as *const u32).as_ref() == Some(&0);
        if none || result as i32 == CL_PLATFORM_NOT_FOUND_KHR {
            gpu::report_search(
                Api::OpenCl,
                false,
                format_args!("clGetPlatformIDs found no platform (it returned {})", result as i32),
            );
        }
        result
    }
}

unsafe fn get_devices(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged.
    let result = unsafe { call.recorded() };
    if let status @ (0 | CL_DEVICE_NOT_FOUND) = result as i32 {
        gpu::report_search(
            Api::OpenCl,
            status == 0,
            format_args!("clGetDeviceIDs found no device of type {:#x}", call.args[1]),
        );
    }
    result
}

unsafe fn create_context(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged.
    let context = unsafe { call.recorded() };
    gpu::report_search(
        Api::OpenCl,
        context != 0,
        format_args!("clCreateContextFromType found no device of type {:#x}", call.args[1]),
    );
    context
}

unsafe fn get_address<const NAME: usize>(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged, and that one is the function's name.
    unsafe {
        let real = call.recorded();
        WRAPPING.wrap_lookup(call.hook.provider, call.args[NAME] as _, real)
    }
}
