//! NVTX. Its headers are compiled into the program, load the library named by `NVTX_INJECTION64_PATH` on
//! first use, and let it fill their tables of functions. Each library that embeds the headers does so itself.
//!
//! The layouts and numbers here follow `nvtxTypes.h`, `nvtxExtTypes.h` and `nvToolsExtPayload.h`.

mod event;
mod payload;
mod ranges;
mod registry;

pub use ranges::Ranges;

use crate::{hook, settings, sys, thread};
use event::{Attributes, Domain, Given, Name};
use payload::Payload;
use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trace_ringbuf::{Message, Status};
use trace_vocabulary::Api;

#[repr(C)]
struct CallbackTables {
    size: usize,
    get: unsafe extern "C" fn(module: c_int, table: *mut *const *mut usize, count: *mut u32) -> c_int,
}

/// Makes a function of the C ABI from its parameters and body, and gives its address.
macro_rules! callback {
    (|| -> $result:ty $body:block) => {
        callback!(|_unused: usize| -> $result $body)
    };
    (|$($name:ident: $type:ty),*| $body:expr) => {
        callback!(|$($name: $type),*| -> () { $body })
    };
    (|$($name:ident: $type:ty),*| -> $result:ty $body:block) => {{
        #[allow(unused_unsafe)]
        unsafe extern "C" fn callback($($name: $type),*) -> $result {
            // SAFETY: NVTX requires of its callers that each pointer is null or valid for the call.
            unsafe { $body }
        }
        callback as *const () as usize
    }};
}

type Narrow = *const c_char;
type Wide = *const u32;

/// By callback id, from 1.
fn core_callbacks() -> [usize; 15] {
    const DEFAULT: Domain = Domain::DEFAULT;
    [
        callback!(|event: *const Attributes| ranges::mark(Given::attributes(DEFAULT, event))),
        callback!(|text: Narrow| ranges::mark(Given::named(Name::Narrow(text)))),
        callback!(|text: Wide| ranges::mark(Given::named(Name::Wide(text)))),
        callback!(|event: *const Attributes| -> u64 { ranges::start(Given::attributes(DEFAULT, event)) }),
        callback!(|text: Narrow| -> u64 { ranges::start(Given::named(Name::Narrow(text))) }),
        callback!(|text: Wide| -> u64 { ranges::start(Given::named(Name::Wide(text))) }),
        callback!(|id: u64| ranges::stop(id, None)),
        callback!(|event: *const Attributes| -> c_int { ranges::push_attributes(DEFAULT, event) }),
        callback!(|text: Narrow| -> c_int { ranges::push_text(text) }),
        callback!(|text: Wide| -> c_int { ranges::push(Given::named(Name::Wide(text))) }),
        callback!(|| -> c_int { ranges::pop(DEFAULT) }),
        callback!(|category: u32, text: Narrow| registry::name_category(
            DEFAULT,
            category,
            Name::Narrow(text)
        )),
        callback!(|category: u32, text: Wide| registry::name_category(DEFAULT, category, Name::Wide(text))),
        callback!(|tid: u32, text: Narrow| registry::name_thread(tid, Name::Narrow(text))),
        callback!(|tid: u32, text: Wide| registry::name_thread(tid, Name::Wide(text))),
    ]
}

/// By callback id, from 1. A 0 leaves that function doing nothing.
fn core2_callbacks() -> [usize; 15] {
    [
        callback!(|domain: Domain, event: *const Attributes| ranges::mark(Given::attributes(domain, event))),
        callback!(|domain: Domain, event: *const Attributes| -> u64 {
            ranges::start(Given::attributes(domain, event))
        }),
        callback!(|_domain: Domain, id: u64| ranges::stop(id, None)),
        callback!(|domain: Domain, event: *const Attributes| -> c_int {
            ranges::push_attributes(domain, event)
        }),
        callback!(|domain: Domain| -> c_int { ranges::pop(domain) }),
        callback!(|_domain: Domain, resource: *const registry::Resource| -> usize {
            registry::name_resource(resource)
        }),
        0,
        callback!(|domain: Domain, id: u32, text: Narrow| registry::name_category(
            domain,
            id,
            Name::Narrow(text)
        )),
        callback!(|domain: Domain, id: u32, text: Wide| registry::name_category(
            domain,
            id,
            Name::Wide(text)
        )),
        callback!(|_domain: Domain, text: Narrow| -> usize {
            registry::string(Name::Narrow(text)).0 as usize
        }),
        callback!(|_domain: Domain, text: Wide| -> usize { registry::string(Name::Wide(text)).0 as usize }),
        callback!(|text: Narrow| -> Domain { registry::domain(Name::Narrow(text)) }),
        callback!(|text: Wide| -> Domain { registry::domain(Name::Wide(text)) }),
        0,
        0,
    ]
}

/// The payload extension's, each with its slot.
fn payload_callbacks() -> [(usize, usize); 9] {
    type List = *const Payload;
    [
        (
            0,
            callback!(|domain: Domain, schema: *const payload::SchemaAttributes| -> u64 {
                payload::register(domain, schema)
            }),
        ),
        (
            2,
            callback!(|domain: Domain, list: List, count: usize| ranges::mark(Given::payloads(
                domain, list, count
            ))),
        ),
        (
            3,
            callback!(|domain: Domain, list: List, count: usize| -> c_int {
                ranges::push(Given::payloads(domain, list, count))
            }),
        ),
        (
            4,
            callback!(|domain: Domain, list: List, count: usize| -> c_int {
                ranges::pop_with(Given::payloads(domain, list, count))
            }),
        ),
        (
            5,
            callback!(|domain: Domain, list: List, count: usize| -> u64 {
                ranges::start(Given::payloads(domain, list, count))
            }),
        ),
        (
            6,
            callback!(|domain: Domain, id: u64, list: List, count: usize| ranges::stop(
                id,
                Some(Given::payloads(domain, list, count))
            )),
        ),
        (
            1,
            callback!(|domain: Domain, given: *const payload::EnumAttributes| -> u64 {
                payload::register_enum(domain, given)
            }),
        ),
        (16, unsupported as *const () as usize),
        (17, unsupported as *const () as usize),
    ]
}

/// Tells the recorder, once, that the program uses NVTX.
fn announce(ring: &mut thread::Ring) {
    static TOLD: AtomicBool = AtomicBool::new(false);
    if !TOLD.load(Relaxed) {
        TOLD.store(ring.send(Message::Hooked { api: Api::Nvtx, address: 0, path: &[] }), Relaxed);
    }
}

extern "C" fn unsupported() {
    static TOLD: AtomicBool = AtomicBool::new(false);
    if !TOLD.swap(true, Relaxed) {
        let detail = format_args!("it submits NVTX counters or deferred events, which trace does not record");
        hook::report(Api::Nvtx, Status::NotHooked, detail);
    }
}

/// # Safety
/// `get_table` must be the headers' `nvtxGetExportTable`.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    get_table: unsafe extern "C" fn(u32) -> *const CallbackTables,
) -> c_int {
    const CALLBACKS: u32 = 1;
    const CORE: c_int = 1;
    const CORE2: c_int = 5;
    if !settings::traces(Api::Nvtx) {
        return 0;
    }
    registry::filter(Domain::DEFAULT);
    // SAFETY: each table has `count` entries, each null or the address of a function pointer of the headers.
    unsafe {
        let Some(tables) = get_table(CALLBACKS).as_ref() else { return 0 };
        for (module, callbacks) in [(CORE, core_callbacks()), (CORE2, core2_callbacks())] {
            let (mut table, mut count) = (std::ptr::null(), 0);
            if (tables.get)(module, &mut table, &mut count) != 0 && !table.is_null() {
                let slots = std::slice::from_raw_parts(table, count as usize).iter().skip(1);
                for (&slot, callback) in
                    slots.zip(callbacks).filter(|&(slot, callback)| !slot.is_null() && callback != 0)
                {
                    *slot = callback;
                }
            }
        }
    }
    let _errno = sys::SavedErrno::new();
    // The headers hang in a child that another thread forks before this returns, so it does not stop to make a ring.
    thread::has_ring()
        .then(thread::lock)
        .into_iter()
        .flatten()
        .for_each(|mut thread| announce(&mut thread.ring));
    1
}

#[repr(C)]
struct Extension {
    nvtx_version: u16,
    size: u16,
    module: u16,
    compatibility: u16,
    segment_count: usize,
    segments: *const ExtensionSegment,
}

#[repr(C)]
struct ExtensionSegment {
    id: usize,
    slot_count: usize,
    slots: *mut usize,
}

/// # Safety
/// `extension` must be as the headers make it.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(extension: &Extension) -> c_int {
    const PAYLOAD: u16 = 2;
    const COUNTERS: u16 = 4;
    if !settings::traces(Api::Nvtx) || extension.segment_count == 0 {
        return 0;
    }
    // SAFETY: there is a first segment, and it has that many slots.
    let slots = unsafe {
        std::slice::from_raw_parts_mut((*extension.segments).slots, (*extension.segments).slot_count)
    };
    let mut fill = |(slot, callback): (usize, usize)| slots.get_mut(slot).map_or((), |slot| *slot = callback);
    match (extension.module, extension.compatibility) {
        (PAYLOAD, 0x0103 | 0x0104) => payload_callbacks().into_iter().for_each(fill),
        (PAYLOAD, other) => {
            let detail = format_args!(
                "it uses version {other:#x} of NVTX's payload extension, which trace does not know"
            );
            hook::report(Api::Nvtx, Status::NotHooked, detail);
        }
        (COUNTERS, _) => (1..=5).for_each(|slot| fill((slot, unsupported as *const () as usize))),
        _ => {}
    }
    1
}
