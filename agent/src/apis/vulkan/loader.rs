//! Watches the Vulkan loader: whether it will load our layer, and whether it finds a driver and a device.
//!
//! A loader that finds no driver fails before it loads any layer, so its own `vkCreateInstance` is hooked too. Calls
//! are recorded only in the layer.

use super::generated::{VK_ERROR_INCOMPATIBLE_DRIVER, VK_INCOMPLETE, VK_SUCCESS};
use crate::hook::{self, Handler, Invocation, Object, Wrapping};
use crate::{gpu, session, sys, thread};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use trace_ringbuf::Status;
use trace_vocabulary::Api;

/// In lower case, since the loader's filters ignore case.
const LAYER_NAME: &[u8] = b"vk_layer_trace";
const WRAPPING: Wrapping = Wrapping { api: Api::Vulkan, handler };

/// Whether the layer has been loaded, or the recorder has been told why not.
static IS_EXPLAINED: AtomicBool = AtomicBool::new(false);

/// Call it when the layer has seen an instance being made.
pub fn note_layer() {
    IS_EXPLAINED.store(true, Relaxed);
}

fn handler(name: &str) -> Option<Handler> {
    match name {
        "vkCreateInstance" => Some(create_instance::<false>),
        "vkGetInstanceProcAddr" => Some(get_address),
        _ => None,
    }
}

fn is_watched(name: &[u8]) -> bool {
    str::from_utf8(name).is_ok_and(|name| handler(name).is_some())
}

pub fn watch(loader: &Object) {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    // The layer works without these hooks, so a failure is no warning.
    let _ = WRAPPING.hook(loader, is_watched);
    if LAST.swap(loader.base(), Relaxed) != loader.base() {
        match obstacle() {
            Some(reason) => {
                IS_EXPLAINED.store(true, Relaxed);
                hook::report_failure(loader, Api::Vulkan, reason);
            }
            None => hook::report_hooked(loader, Api::Vulkan),
        }
    }
}

/// Why the loader will leave the layer out, as far as the environment shows.
fn obstacle() -> Option<&'static str> {
    if is_disabled_by(sys::variable("VK_LOADER_LAYERS_DISABLE").unwrap_or_default()) {
        return Some("VK_LOADER_LAYERS_DISABLE switches off the layer VK_LAYER_trace; take that out of it");
    }
    let folder = session::get()?.folder().as_bytes();
    let is_listed = sys::variable("XDG_DATA_DIRS")?.split(|&byte| byte == b':').any(|entry| entry == folder);
    (!is_listed).then_some("the program changed XDG_DATA_DIRS, so the loader cannot find the layer")
}

/// Whether a list of the loader's filters covers our layer. A filter is a name with an optional `*` at either end.
fn is_disabled_by(filters: &[u8]) -> bool {
    filters.to_ascii_lowercase().split(|&byte| byte == b',').any(|filter| match filter {
        b"~all~" | b"~implicit~" | b"*" | b"**" => true,
        [b'*', middle @ .., b'*'] => LAYER_NAME.windows(middle.len()).any(|part| part == middle),
        [b'*', end @ ..] => LAYER_NAME.ends_with(end),
        [start @ .., b'*'] => LAYER_NAME.starts_with(start),
        name => name == LAYER_NAME,
    })
}

unsafe fn get_address(call: &mut Invocation) -> usize {
    let name = call.args[1] as _;
    // SAFETY: the arguments are unchanged, and the second is the function's name.
    unsafe {
        let real = call.forward();
        if is_watched(sys::bytes_of(name)) {
            WRAPPING.wrap_lookup(call.hook.provider, name, real)
        } else {
            real
        }
    }
}

pub unsafe fn create_instance<const IN_LAYER: bool>(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged.
    let result = unsafe { if IN_LAYER { call.recorded() } else { call.forward() } };
    if !IN_LAYER && result as i32 == VK_SUCCESS && !IS_EXPLAINED.swap(true, Relaxed) {
        let reason = obstacle().unwrap_or(
            "the loader left out the layer VK_LAYER_trace; look for a VK_IMPLICIT_LAYER_PATH that the program sets, \
             TRACE_NO_VULKAN or a vk_loader_settings.json, or run with VK_LOADER_DEBUG=layer",
        );
        thread::report_status(Api::Vulkan, Status::NotHooked, format_args!("{reason}"));
    }
    if result as i32 == VK_ERROR_INCOMPATIBLE_DRIVER {
        gpu::report_search(Api::Vulkan, false, format_args!("vkCreateInstance found no compatible driver"));
    }
    result
}

pub unsafe fn enumerate(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged, and after success the second holds a count.
    unsafe {
        let result = call.recorded();
        let found =
            result as i32 == VK_INCOMPLETE || (result as i32 == VK_SUCCESS && *call.argument::<u32>(1) > 0);
        gpu::report_search(Api::Vulkan, found, format_args!("its drivers have no physical device"));
        result
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_filter_covers_the_layer_as_the_loader_would_have_it() {
        for filters in ["~all~", "other,~implicit~", "*", "VK_LAYER_trace", "VK_LAYER_*", "*TRACE", "*layer*"]
        {
            assert!(super::is_disabled_by(filters.as_bytes()), "{filters}");
        }
        for filters in ["", "~explicit~", "trace", "trace*", "*layer", "*validation*"] {
            assert!(!super::is_disabled_by(filters.as_bytes()), "{filters}");
        }
    }
}
