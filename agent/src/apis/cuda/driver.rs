//! Finds out whether the driver started.
//!
//! It calls the agent before it looks for a device, and CUPTI then refuses in the same way as for a wrong version. The
//! driver cannot be asked in the middle of starting. So if no device has been seen by the time of the exit, it is asked then.

use crate::sys::{self, c};
use crate::{gpu, link};
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trace_vocabulary::Api;

/// `CUDA_ERROR_DEINITIALIZED`: it did start, and is now shutting down.
const SHUTTING_DOWN: u32 = 4;

struct Driver {
    /// The process that started it. In a forked child it always fails.
    pid: u32,
    init: unsafe extern "C" fn(flags: u32) -> u32,
    error_string: unsafe extern "C" fn(u32, *mut *const c_char) -> u32,
}

static DRIVER: OnceLock<Driver> = OnceLock::new();
static HAS_DEVICE: AtomicBool = AtomicBool::new(false);

pub fn note_device() {
    HAS_DEVICE.store(true, Relaxed);
}

/// Call it before any exit handler that flushes CUPTI is registered, so that the check comes after that.
pub fn check_at_exit(path: &CStr) {
    // SAFETY: the library is loaded, and this handle keeps it so. The signatures are those of `cuda.h`.
    #[allow(clippy::missing_transmute_annotations)]
    let found = unsafe {
        let library = sys::dlopen(path.as_ptr(), c::RTLD_LAZY | c::RTLD_NOLOAD);
        let find =
            |name: &CStr| if library.is_null() { 0 } else { sys::dlsym(library as i64, name.as_ptr()) };
        let init: Option<_> = std::mem::transmute(find(c"cuInit"));
        let error_string: Option<_> = std::mem::transmute(find(c"cuGetErrorString"));
        // Taken so that the program does not find our failure there.
        sys::dlerror();
        init.zip(error_string)
    };
    if found.is_some_and(|(init, error_string)| {
        DRIVER.set(Driver { pid: sys::pid(), init, error_string }).is_ok()
    }) {
        sys::atexit(check);
    }
}

extern "C" fn check() {
    let is_unknown = |driver: &&Driver| driver.pid == sys::pid() && !HAS_DEVICE.load(Relaxed);
    let Some(driver) = DRIVER.get().filter(is_unknown).filter(|_| link::is_recording()) else { return };
    let (_errno, mut text) = (sys::SavedErrno::new(), std::ptr::null());
    // SAFETY: a second `cuInit` only repeats the result of the first. The text is null or a constant C string.
    let (result, text) = unsafe {
        let result = (driver.init)(0);
        (driver.error_string)(result, &mut text);
        (result, String::from_utf8_lossy(sys::bytes_of(text)))
    };
    let has_started = matches!(result, 0 | SHUTTING_DOWN);
    gpu::report_search(Api::Cuda, has_started, format_args!("cuInit failed with error {result}: {text}"));
}
