//! The loader's protocol for layers: finding the next layer's functions, and creating instances and devices.

use super::chain::{GetAddress, dispatch_key, find_all};
use super::driver::Driver;
use super::generated::*;
use super::handlers::WRAPPING;
use super::{device, identity, loader};
use crate::hook::Library;
use crate::intern::Registry;
use crate::{session, sys};
use std::ffi::{CStr, c_char};
use std::mem::transmute;
use trace_vocabulary::Api;

/// The newest version of the loader's interface that we know.
const INTERFACE_VERSION: u32 = 2;
/// Vulkan's functions come from the chain of layers, and not from one library.
const LAYERS: Library = Library(0);

/// By dispatch key: an instance or a device, and the next layer's way of finding its functions.
static NEXT: Registry<(usize, GetAddress)> = Registry::new();
/// By dispatch key: how an instance may ask for its devices' UUIDs.
static UUID_QUERIES: Registry<Option<&CStr>> = Registry::new();

#[unsafe(no_mangle)]
extern "C" fn trace_negotiate_layer(interface: &mut VkNegotiateLayerInterface) -> VkResult {
    interface.loaderLayerInterfaceVersion = interface.loaderLayerInterfaceVersion.min(INTERFACE_VERSION);
    interface.pfnGetInstanceProcAddr = Some(get_address::<true>);
    interface.pfnGetDeviceProcAddr = Some(get_address::<false>);
    interface.pfnGetPhysicalDeviceProcAddr = None;
    VK_SUCCESS
}

unsafe extern "C" fn get_address<const OF_INSTANCE: bool>(
    object: usize,
    name: *const c_char,
) -> PFN_vkVoidFunction {
    // SAFETY: the name is a C string, and the object is null or live. The caller casts the result to its own type.
    unsafe {
        let own = match sys::bytes_of(name) {
            b"vkGetDeviceProcAddr" => get_address::<false> as *const (),
            b"vkGetInstanceProcAddr" if OF_INSTANCE => get_address::<true> as *const (),
            b"vkCreateInstance" if OF_INSTANCE => create_instance as *const (),
            b"vkCreateDevice" if OF_INSTANCE => create_device as *const (),
            _ if object == 0 => return None,
            _ => return wrapped(NEXT.get(dispatch_key(object) as u128)?.1, object, CStr::from_ptr(name)),
        };
        transmute::<*const (), PFN_vkVoidFunction>(own)
    }
}

/// One of the next layer's functions, behind a thunk that times it.
///
/// # Safety
/// `object` must be valid for `next`.
unsafe fn wrapped(next: GetAddress, object: usize, name: &CStr) -> PFN_vkVoidFunction {
    // SAFETY: the caller vouches for the object, and a thunk has the signature of its function.
    unsafe {
        let real = next(object, name.as_ptr())?;
        if !session::traces(Api::Vulkan) {
            return Some(real);
        }
        transmute::<usize, PFN_vkVoidFunction>(WRAPPING.wrap_lookup(LAYERS, name.as_ptr(), real as usize))
    }
}

unsafe extern "C" fn create_instance(
    info: *const VkInstanceCreateInfo,
    allocator: *const VkAllocationCallbacks,
    instance: *mut VkInstance,
) -> VkResult {
    // SAFETY: the loader has each layer take its own link off the list. The arguments are passed on unchanged.
    let create = || unsafe {
        let loaders = find_all::<VkLayerInstanceCreateInfo>(
            (*info).pNext,
            VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO,
        )
        .find(|&found| (*found).function == VK_LAYER_LINK_INFO)?;
        let link = *(*loaders).u.pLayerInfo;
        (*loaders).u.pLayerInfo = link.pNext;
        let next = link.pfnNextGetInstanceProcAddr?;
        let create =
            transmute::<PFN_vkVoidFunction, PFN_vkCreateInstance>(wrapped(next, 0, c"vkCreateInstance"))?;
        let result = create(info, allocator, instance);
        if result == VK_SUCCESS {
            NEXT.insert(dispatch_key(*instance) as u128, (*instance, next));
            UUID_QUERIES.insert(dispatch_key(*instance) as u128, identity::query_for(&*info));
            loader::note_layer();
        }
        Some(result)
    };
    create().unwrap_or(VK_ERROR_INITIALIZATION_FAILED)
}

unsafe extern "C" fn create_device(
    physical: VkPhysicalDevice,
    info: *const VkDeviceCreateInfo,
    allocator: *const VkAllocationCallbacks,
    device: *mut VkDevice,
) -> VkResult {
    // SAFETY: as in `create_instance`. A physical device has its instance's dispatch key.
    let create = || unsafe {
        let from_loader = |purpose| {
            find_all::<VkLayerDeviceCreateInfo>((*info).pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
                .find(|&found| (*found).function == purpose)
        };
        let loaders = from_loader(VK_LAYER_LINK_INFO)?;
        let link = *(*loaders).u.pLayerInfo;
        (*loaders).u.pLayerInfo = link.pNext;
        let (of_instance, of_device) = (link.pfnNextGetInstanceProcAddr?, link.pfnNextGetDeviceProcAddr?);
        let (instance, _) = *NEXT.get(dispatch_key(physical) as u128)?;
        let create = transmute::<PFN_vkVoidFunction, PFN_vkCreateDevice>(wrapped(
            of_instance,
            instance,
            c"vkCreateDevice",
        ))?;
        let result = create(physical, info, allocator, device);
        if result == VK_SUCCESS {
            NEXT.insert(dispatch_key(*device) as u128, (*device, of_device));
            if let Some(found) = from_loader(VK_LOADER_DATA_CALLBACK).filter(|_| session::traces(Api::Vulkan))
                && let Some(driver) = Driver::load(
                    (instance, of_instance),
                    (physical, UUID_QUERIES.get(dispatch_key(physical) as u128).copied().flatten()),
                    (*device, of_device),
                    (*found).u.pfnSetDeviceLoaderData,
                )
            {
                device::add(*device, driver);
            }
        }
        Some(result)
    };
    create().unwrap_or(VK_ERROR_INITIALIZATION_FAILED)
}
