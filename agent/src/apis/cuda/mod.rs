//! CUDA, through CUPTI's activity records. The driver loads the library named by `CUDA_INJECTION64_PATH`
//! as it initialises, and only then do we look for a CUPTI.
//!
//! CUPTI serves one client. If the program reaches for it, as `torch.profiler` does, we hand it over.

mod buffers;
mod cupti;
mod generated;
mod launches;
mod names;
mod records;
mod search;
mod subscription;

use crate::hook::{Object, Wrapping};
use crate::scan::Hooks;
use crate::{link, session, sys};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trace_vocabulary::Api;

pub const HOOKS: Hooks = Hooks { libraries: &["libcupti"], on_library: watch_cupti, ..Hooks::NONE };

/// Hooks the functions with which a client takes CUPTI. CUDA's events do not depend on that, so a failure is no warning.
fn watch_cupti(library: &Object) {
    let wrapping = Wrapping { api: Api::Cuda, handler: |_| Some(subscription::yield_to_program) };
    let _ = wrapping.hook(library, |_| true);
}

/// It always succeeds, since the program must run whether or not it can be traced.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> std::ffi::c_int {
    static STARTED: AtomicBool = AtomicBool::new(false);
    let _errno = sys::SavedErrno::new();
    if session::traces(Api::Cuda) && link::arena().is_some() && !STARTED.swap(true, Relaxed) {
        subscription::start();
    }
    1
}
