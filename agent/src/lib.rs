//! The library that `trace record` loads into a program.
//!
//! * It starts no thread, installs no signal handler and keeps no descriptor open. The one exception is a
//!   thread that flushes CUPTI, in a process that has initialised CUDA.
//! * It exports no name of any GPU API, and calls only pointers that it has already resolved.
//! * Whatever fails in here, the program's call still goes through, with `errno` as it would have been.
//! * Ranges and wrapped calls take no lock and allocate nothing. Only registration and GPU bookkeeping may.
//! * With no recorder to reach, it does nothing.

mod call;
mod cuda;
mod exec;
mod gpu;
mod hook;
mod intern;
mod libc;
mod link;
mod names;
mod nvtx;
mod opencl;
mod opengl;
mod settings;
mod sys;
mod text;
mod thread;
mod vulkan;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = construct;

/// Other libraries' constructors may have run before this, so everything here also happens on first use.
extern "C" fn construct() {
    let _errno = sys::SavedErrno::new();
    exec::prepare();
    if settings::get().is_some() {
        link::arena();
        hook::scan();
    }
}

/// By convention a shared library's `_init` calls this, after relocation and before its constructors.
/// That is the moment to hook a library that has just been loaded, however it was.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    let _errno = sys::SavedErrno::new();
    if settings::get().is_some() {
        link::tell_of_library();
        hook::scan();
    }
}
