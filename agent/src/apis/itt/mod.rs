//! Intel's Instrumentation and Tracing Technology (ITT): its tasks, markers and thread names.
//!
//! A small part of ITT is linked into the program. On first use it loads the library that `INTEL_LIBITTNOTIFY64` names,
//! and lets that fill its table of functions. Each library that links that part does this for itself.

mod callbacks;
#[cfg_attr(target_arch = "x86_64", path = "generated_x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "generated_aarch64.rs")]
mod generated;
mod handles;
mod overlapped;
mod task;

use crate::scan::Hooks;
use crate::{ranges, session, sys, thread};
use generated::{__itt_global, ITT_MAJOR};
use trace_ringbuf::Status;
use trace_vocabulary::Api;

pub const HOOKS: Hooks = Hooks::NONE;

/// # Safety
/// `global` must be the state of a copy of ITT's linked part, which holds its lock.
#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_api_init(global: *const __itt_global) {
    let _errno = sys::SavedErrno::new();
    // SAFETY: every version starts with its number. In this one, the table ends with an entry that has no name.
    unsafe {
        let version = (*global).version_major;
        if version != ITT_MAJOR.into() {
            let detail = format_args!("it uses version {version} of ITT, which trace does not know");
            return thread::report_status(Api::Itt, Status::NotHooked, detail);
        }
        handles::adopt_existing(global);
        let entries = (0..).map(|place| &*(*global).api_list_ptr.add(place));
        for entry in entries.take_while(|entry| !entry.name.is_null()) {
            let ours = callbacks::find(sys::bytes_of(entry.name)).filter(|_| session::traces(Api::Itt));
            *entry.func_ptr = ours.map_or(entry.null_func, |function| function.cast_mut().cast());
        }
    }
    if let Ok(mut thread) = thread::lock() {
        ranges::announce(&mut thread.ring, Api::Itt);
    }
}
