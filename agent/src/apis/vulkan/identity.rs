//! What tells one GPU from another of the same model, and shows it to be the one that another API uses.

use super::chain::{GetAddress, array};
use super::generated::*;
use crate::sys;
use std::ffi::CStr;
use std::mem::transmute;

/// Vulkan 1.1, which made UUIDs a part of the core.
const VERSION_WITH_UUIDS: u32 = 1 << 22 | 1 << 12;
const MAX_DEVICES: usize = 64;

#[derive(Clone, Copy)]
pub struct Identity {
    /// Its place among the instance's physical devices.
    pub number: u32,
    /// All zeros if the program's instance cannot ask for it, or if an earlier device has the same name and UUID.
    pub uuid: [u8; 16],
}

/// The function through which an instance may ask for UUIDs, if it has one.
///
/// # Safety
/// `info` must be valid.
pub unsafe fn query_for(info: &VkInstanceCreateInfo) -> Option<&'static CStr> {
    // SAFETY: the caller vouches for the struct, and so for what it points to.
    unsafe {
        if info.pApplicationInfo.as_ref().is_some_and(|program| program.apiVersion >= VERSION_WITH_UUIDS) {
            return Some(c"vkGetPhysicalDeviceProperties2");
        }
        let mut extensions = array(info.ppEnabledExtensionNames, info.enabledExtensionCount).iter();
        extensions
            .any(|&name| sys::bytes_of(name) == b"VK_KHR_get_physical_device_properties2")
            .then_some(c"vkGetPhysicalDeviceProperties2KHR")
    }
}

impl Identity {
    /// # Safety
    /// `physical` must be of `instance`, and `query` what [`query_for`] gave for that.
    pub unsafe fn of(
        physical: VkPhysicalDevice,
        (instance, find): (VkInstance, GetAddress),
        query: Option<&CStr>,
    ) -> Self {
        let (mut all, mut count) = ([0; MAX_DEVICES], MAX_DEVICES as u32);
        // SAFETY: the functions get the types that the headers give them, and the list is as long as its count.
        let get = unsafe {
            let found = find(instance, c"vkEnumeratePhysicalDevices".as_ptr());
            if let Some(list) = transmute::<PFN_vkVoidFunction, PFN_vkEnumeratePhysicalDevices>(found) {
                list(instance, &mut count, all.as_mut_ptr());
            }
            let found = query.and_then(|name| find(instance, name.as_ptr()));
            transmute::<PFN_vkVoidFunction, PFN_vkGetPhysicalDeviceProperties2>(found)
        };
        let name_and_uuid = |device| {
            let mut ids = VkPhysicalDeviceIDProperties {
                sType: VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES,
                ..Default::default()
            };
            let mut properties = VkPhysicalDeviceProperties2 {
                sType: VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                pNext: (&raw mut ids).cast(),
                ..Default::default()
            };
            // SAFETY: the device is of this instance, and the function writes only to these two structs.
            get.into_iter().for_each(|get| unsafe { get(device, &mut properties) });
            (properties.properties.deviceName, ids.deviceUUID)
        };
        let number = all.iter().position(|&listed| listed == physical).unwrap_or(0);
        let own = name_and_uuid(physical);
        // Some drivers make the UUID from the model alone.
        let is_unique = all[..number].iter().all(|&earlier| name_and_uuid(earlier) != own);
        Self { number: number as u32, uuid: if is_unique { own.1 } else { [0; 16] } }
    }
}
