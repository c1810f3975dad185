//! CUDA, through CUPTI's activity records. The driver loads the library named by `CUDA_INJECTION64_PATH`
//! as it initialises, and only then do we look for a CUPTI.
//!
//! CUPTI serves one client. If the program reaches for it, as `torch.profiler` does, we hand it over.

mod buffers;
mod cupti;
mod driver;
mod generated;
mod launches;
mod names;
mod records;
mod search;
mod subscription;

use crate::hook::{Object, Wrapping};
use crate::scan::Hooks;
use crate::{link, session, sys};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trace_vocabulary::Api;

pub const HOOKS: Hooks = Hooks { libraries: &["libcupti"], on_library: watch_cupti, ..Hooks::NONE };

/// Hooks the functions with which a client takes CUPTI. CUDA's events do not depend on that, so a failure is no warning.
fn watch_cupti(library: &Object) {
    let wrapping = Wrapping { api: Api::Cuda, handler: |_| Some(subscription::yield_to_program) };
    let _ = wrapping.hook(library, |_| true);
}

/// Passes its caller's address on.
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn InitializeInjection() -> c_int {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!("mov rdi, [rsp]", "jmp {}", sym initialize);
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("mov x0, x30", "b {}", sym initialize);
}

/// It always succeeds, since the program must run whether or not it can be traced.
extern "C" fn initialize(caller: usize) -> c_int {
    static STARTED: AtomicBool = AtomicBool::new(false);
    let (_errno, driver) = (sys::SavedErrno::new(), sys::file_holding(caller));
    // NVIDIA's OpenCL driver calls this too.
    let name = driver.and_then(|path| path.to_bytes().rsplit(|&byte| byte == b'/').next());
    let is_opencl = name.is_some_and(|name| name.starts_with(b"libnvidia-opencl"));
    if !is_opencl && session::traces(Api::Cuda) && link::arena().is_some() && !STARTED.swap(true, Relaxed) {
        driver.into_iter().for_each(driver::check_at_exit);
        subscription::start();
    }
    1
}
