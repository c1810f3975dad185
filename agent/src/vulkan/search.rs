//! Watches the program's search for a driver and a device.
//!
//! A loader that finds no driver fails before it loads any layer, so its own `vkCreateInstance` is hooked too.
//! Calls are recorded only in the layer.

use super::CHAIN;
use crate::hook::{self, Invocation};
use crate::{gpu, sys};
use trace_vocabulary::Api;

const INCOMPATIBLE_DRIVER: i32 = -9;

pub fn is_hooked_in_loader(name: &[u8]) -> bool {
    matches!(name, b"vkCreateInstance" | b"vkGetInstanceProcAddr")
}

pub unsafe fn get_address(call: &mut Invocation) -> usize {
    let name = call.args[1] as _;
    // SAFETY: the arguments are unchanged, and the second is the function's name.
    unsafe {
        match call.forward() {
            real if is_hooked_in_loader(sys::bytes_of(name)) => {
                hook::stand_in_for(Api::Vulkan, call.hook.provider, name, real)
            }
            real => real,
        }
    }
}

pub unsafe fn create_instance(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged.
    let result = unsafe { if call.hook.provider == CHAIN { call.recorded() } else { call.forward() } };
    if result as i32 == INCOMPATIBLE_DRIVER {
        gpu::note_search(Api::Vulkan, false, format_args!("vkCreateInstance found no compatible driver"));
    }
    result
}

pub unsafe fn enumerate(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged, and unless the call failed, the second holds a count.
    unsafe {
        let result = call.recorded();
        // VK_INCOMPLETE, which is positive, means that there are more than the program had room for.
        let found = result as i32 > 0 || (result as i32 == 0 && super::field::<u32>(call.args[1], 0) > 0);
        gpu::note_search(Api::Vulkan, found, format_args!("its drivers have no physical device"));
        result
    }
}
