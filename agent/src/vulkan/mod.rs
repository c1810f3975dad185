//! Vulkan, as an implicit layer whose manifest is in the recording's folder.
//!
//! The layer hands the loader a thunk for each function of the next layer, so every command is timed by the
//! general wrappers, with no dispatch table of ours. The handlers add the GPU's side.

mod commands;
mod device;
mod driver;
mod marks;
mod queue;
mod search;
mod spans;
mod submissions;

pub use search::is_hooked_in_loader;

use crate::hook::{self, Handler, Invocation, Library};
use crate::intern::Registry;
use crate::{gpu, settings, sys};
use std::ffi::c_char;
use trace_protocol::GpuDetail;
use trace_vocabulary::Api;

type GetAddress = unsafe extern "C" fn(object: usize, name: *const c_char) -> usize;

const INITIALIZATION_FAILED: i32 = -3;
const INSTANCE_LINK: u32 = 47;
const DEVICE_LINK: u32 = 48;
/// Vulkan's functions come from the chain of layers, not from one library.
const CHAIN: Library = Library(0);

/// By dispatch key: an instance or device, and the next layer's way of finding its functions.
static NEXT: Registry<(usize, GetAddress)> = Registry::new();

/// Reads a field of one of Vulkan's structs. The offsets are asserted in `tests/programs/vulkan*.c`.
///
/// # Safety
/// There must be a `T` at that offset.
unsafe fn field<T>(object: usize, offset: usize) -> T {
    // SAFETY: the caller vouches for it.
    unsafe { ((object + offset) as *const T).read() }
}

/// The structs that extend `info`, each with its type.
///
/// # Safety
/// `info` must be a valid struct with a `pNext`, and outlive the iterator.
unsafe fn chain(info: usize) -> impl Iterator<Item = (u32, usize)> {
    // SAFETY: each struct in a chain starts with its type and the next one.
    unsafe {
        std::iter::successors(Some(info), |&at| Some(field(at, 8)).filter(|&next| next != 0))
            .map(|at| (field(at, 0), at))
    }
}

/// What all the objects of one instance, or of one device, start with.
///
/// # Safety
/// `object` must be a live dispatchable handle.
unsafe fn key_of(object: usize) -> usize {
    // SAFETY: the loader keeps a pointer there.
    unsafe { field(object, 0) }
}

pub fn handler(name: &str) -> Option<Handler> {
    let detail = settings::get()?.gpu_detail;
    let (passes, commands) = (detail != GpuDetail::Frames, detail == GpuDetail::Commands);
    Some(match name.strip_prefix("vk")?.trim_end_matches("KHR") {
        "GetInstanceProcAddr" => search::get_address,
        "CreateInstance" => search::create_instance,
        "EnumeratePhysicalDevices" | "EnumeratePhysicalDeviceGroups" => search::enumerate,
        "DestroyDevice" => device::destroy,
        "GetDeviceQueue" => device::get_queue::<false>,
        "GetDeviceQueue2" => device::get_queue::<true>,
        "SetDebugUtilsObjectNameEXT" => device::name_object,
        "DestroyRenderPass" | "DestroyPipeline" => device::destroy_named,
        "QueueSubmit" => submissions::submit::<false>,
        "QueueSubmit2" => submissions::submit::<true>,
        "WaitForFences" => submissions::wait_for_fences,
        "WaitSemaphores" => submissions::wait_for_semaphores,
        "QueueWaitIdle" => submissions::wait_idle::<false>,
        "DeviceWaitIdle" => submissions::wait_idle::<true>,
        "QueuePresent" => present,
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
        "CmdEndRenderPass" | "CmdEndRenderPass2" | "CmdEndRendering" if passes => spans::end_pass,
        "CmdBindPipeline" if commands => spans::bind_pipeline,
        "CmdDispatch" | "CmdDispatchBase" | "CmdDispatchIndirect" if commands => spans::dispatch,
        _ => return None,
    })
}

unsafe fn present(call: &mut Invocation) -> usize {
    let began = settings::now();
    // SAFETY: the arguments are unchanged, and the second is a VkPresentInfoKHR.
    unsafe {
        let result = call.recorded();
        for place in 0..field::<u32>(call.args[1], 32) as usize {
            gpu::present(Api::Vulkan, field(field(call.args[1], 40), 8 * place), began);
        }
        result
    }
}

/// Why the loader will leave the layer out, as far as the environment shows.
pub fn obstacle() -> Option<&'static str> {
    let disabled = sys::variable("VK_LOADER_LAYERS_DISABLE").unwrap_or_default().to_ascii_lowercase();
    let covers_us = |filter: &[u8]| {
        let pattern = filter.strip_prefix(b"*").unwrap_or(filter);
        let pattern = pattern.strip_suffix(b"*").unwrap_or(pattern);
        let matches =
            pattern.is_empty() || b"vk_layer_trace".windows(pattern.len()).any(|part| part == pattern);
        matches!(filter, b"~all~" | b"~implicit~")
            || (matches && (filter.contains(&b'*') || filter == b"vk_layer_trace"))
    };
    let folder = settings::get()?.folder().as_bytes();
    if disabled.split(|&byte| byte == b',').any(covers_us) {
        Some("VK_LOADER_LAYERS_DISABLE switches off the layer VK_LAYER_trace; take that out of it")
    } else if !sys::variable("XDG_DATA_DIRS")?.split(|&byte| byte == b':').any(|entry| entry == folder) {
        Some("the program changed XDG_DATA_DIRS, so the loader cannot find the layer")
    } else {
        None
    }
}

/// # Safety
/// `interface` must be the loader's VkNegotiateLayerInterface.
#[unsafe(no_mangle)]
unsafe extern "C" fn trace_negotiate_layer(interface: &mut [usize; 6]) -> i32 {
    // The version, and the functions that find an instance's, a device's and a physical device's.
    let version = (interface[2] as u32).min(2) as usize;
    interface[2..].copy_from_slice(&[
        version,
        get_address::<true> as *const () as _,
        get_address::<false> as *const () as _,
        0,
    ]);
    0
}

unsafe extern "C" fn get_address<const INSTANCE: bool>(object: usize, name: *const c_char) -> usize {
    // SAFETY: the name is a C string, and the object is null or live.
    unsafe {
        match sys::bytes_of(name) {
            b"vkGetDeviceProcAddr" => get_address::<false> as *const () as _,
            b"vkGetInstanceProcAddr" if INSTANCE => get_address::<true> as *const () as _,
            b"vkCreateInstance" if INSTANCE => create_instance as *const () as _,
            b"vkCreateDevice" if INSTANCE => create_device as *const () as _,
            _ if object == 0 => 0,
            _ => NEXT.get(key_of(object) as u128).map_or(0, |(_, next)| timed(name, next(object, name))),
        }
    }
}

/// # Safety
/// `name` must be a C string.
unsafe fn timed(name: *const c_char, real: usize) -> usize {
    if settings::traces(Api::Vulkan) {
        // SAFETY: the caller vouches for the name.
        unsafe { hook::stand_in_for(Api::Vulkan, CHAIN, name, real) }
    } else {
        real
    }
}

/// The loader's struct of that type and purpose, which holds one pointer at offset 24.
///
/// # Safety
/// As for [`chain`].
unsafe fn from_loader(info: usize, kind: u32, purpose: u32) -> Option<*mut usize> {
    // SAFETY: a struct of that type has its purpose there.
    unsafe {
        chain(info)
            .find(|&(its_kind, at)| its_kind == kind && field::<u32>(at, 16) == purpose)
            .map(|(_, at)| (at + 24) as _)
    }
}

/// Takes this layer's link, and leaves the rest for the next.
///
/// # Safety
/// As for [`chain`].
unsafe fn take_link(info: usize, kind: u32) -> Option<usize> {
    // SAFETY: the loader lets each layer advance the list, whose links start with the next.
    unsafe { from_loader(info, kind, 0).map(|list| list.replace(field(*list, 0))) }
}

unsafe extern "C" fn create_instance(info: usize, allocator: usize, instance: &mut usize) -> i32 {
    type Create = Option<unsafe extern "C" fn(usize, usize, *mut usize) -> i32>;
    const NAME: *const c_char = c"vkCreateInstance".as_ptr();
    // SAFETY: this is the loader's protocol for layers, and the arguments are passed on unchanged.
    unsafe {
        let Some(next) = take_link(info, INSTANCE_LINK).map(|link| field::<GetAddress>(link, 8)) else {
            return INITIALIZATION_FAILED;
        };
        let create = std::mem::transmute::<usize, Create>(timed(NAME, next(0, NAME)));
        let result = create.map_or(INITIALIZATION_FAILED, |create| create(info, allocator, instance));
        if result == 0 {
            NEXT.insert(key_of(*instance) as u128, (*instance, next));
        }
        result
    }
}

unsafe extern "C" fn create_device(
    physical: usize,
    info: usize,
    allocator: usize,
    device: &mut usize,
) -> i32 {
    type Create = Option<unsafe extern "C" fn(usize, usize, usize, *mut usize) -> i32>;
    const NAME: *const c_char = c"vkCreateDevice".as_ptr();
    // SAFETY: as in `create_instance`. A physical device has its instance's key.
    unsafe {
        let known = take_link(info, DEVICE_LINK).zip(NEXT.get(key_of(physical) as u128));
        let Some((link, &(instance, _))) = known else { return INITIALIZATION_FAILED };
        let (of_instance, of_device): (GetAddress, GetAddress) = (field(link, 8), field(link, 16));
        let create = std::mem::transmute::<usize, Create>(timed(NAME, of_instance(instance, NAME)));
        let result = create.map_or(INITIALIZATION_FAILED, |create| create(physical, info, allocator, device));
        if result == 0 {
            NEXT.insert(key_of(*device) as u128, (*device, of_device));
            let adopt = from_loader(info, DEVICE_LINK, 1)
                .map(|callback| *callback)
                .filter(|_| settings::traces(Api::Vulkan));
            let driver = adopt.and_then(|adopt| {
                driver::Driver::load((instance, of_instance), physical, (*device, of_device), adopt)
            });
            device::add(*device, driver);
        }
        result
    }
}
