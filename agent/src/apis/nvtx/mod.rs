//! NVTX. Its headers are compiled into the program. On first use they load the library that `NVTX_INJECTION64_PATH`
//! names, and let it fill their tables of functions. Each library that embeds the headers does this for itself.

mod callbacks;
mod counters;
mod event;
mod generated;
mod message;
mod payload;
mod push;
mod registry;
mod schema;

use crate::ranges::{self, Domain};
use crate::scan::Hooks;
use crate::{session, sys, thread, tls};
use generated::*;
use std::ffi::c_int;
use trace_ringbuf::Status;
use trace_vocabulary::Api;

pub const HOOKS: Hooks = Hooks::NONE;

/// The version of the payload extension before the one in our bindings. It has the same structs and slots.
const OLDER_PAYLOAD_COMPATID: u32 = 0x0103;

/// # Safety
/// `get_table` must be the headers' `nvtxGetExportTable`.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    get_table: unsafe extern "C" fn(u32) -> *const NvtxExportTableCallbacks,
) -> c_int {
    if !session::traces(Api::Nvtx) {
        return 0;
    }
    registry::apply_filter(Domain::DEFAULT);
    // SAFETY: each table has `count` entries, each null or the address of one of the headers' function pointers.
    unsafe {
        let Some(get_module) =
            get_table(NVTX_ETID_CALLBACKS).as_ref().and_then(|tables| tables.GetModuleFunctionTable)
        else {
            return 0;
        };
        for (module, callbacks) in
            [(NVTX_CB_MODULE_CORE, &callbacks::core()[..]), (NVTX_CB_MODULE_CORE2, &callbacks::core2()[..])]
        {
            let (mut table, mut count) = (std::ptr::null_mut(), 0);
            if get_module(module, &mut table, &mut count) == 0 || table.is_null() {
                continue;
            }
            let slots = std::slice::from_raw_parts(table, count as usize);
            for &(id, callback) in callbacks {
                if let Some(&slot) = slots.get(id as usize).filter(|slot| !slot.is_null()) {
                    slot.cast::<usize>().write(callback);
                }
            }
        }
    }
    let _errno = sys::SavedErrno::new();
    // If another thread forks before this returns, the headers hang in the child. So it does not stop to make a ring.
    if tls::has_ring()
        && let Ok(mut thread) = thread::lock()
    {
        ranges::announce(&mut thread.ring, Api::Nvtx);
    }
    1
}

/// # Safety
/// `extension` must be as the headers make it.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(extension: &nvtxExtModuleInfo_t) -> c_int {
    if !session::traces(Api::Nvtx) || extension.segmentsCount == 0 {
        return 0;
    }
    // SAFETY: there is a first segment, and it has that many slots.
    let slots = unsafe {
        std::slice::from_raw_parts_mut((*extension.segments).functionSlots, (*extension.segments).slotCount)
    };
    let callbacks = match (extension.moduleId.into(), extension.compatId.into()) {
        (NVTX_EXT_PAYLOAD_MODULEID, NVTX_EXT_PAYLOAD_COMPATID | OLDER_PAYLOAD_COMPATID) => {
            &callbacks::payloads()[..]
        }
        (NVTX_EXT_PAYLOAD_MODULEID, other) => {
            let detail = format_args!(
                "it uses version {other:#x} of NVTX's payload extension, which trace does not know"
            );
            thread::report_status(Api::Nvtx, Status::NotHooked, detail);
            &[]
        }
        (NVTX_EXT_COUNTERS_MODULEID, _) => &callbacks::counters()[..],
        _ => &[],
    };
    for &(id, callback) in callbacks {
        if let Some(slot) = slots.get_mut(id as usize) {
            *slot = callback as isize;
        }
    }
    1
}
