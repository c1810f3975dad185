//! The few functions and variables of libc that the agent uses.

use super::c;
use std::ffi::{CStr, c_char, c_int, c_void};

unsafe extern "C" {
    pub static mut environ: *const *const c_char;
    safe fn __errno_location() -> *mut c_int;
    fn clock_gettime(clock: u32, time: *mut c::timespec) -> c_int;
    safe fn getauxval(kind: u64) -> usize;
    fn dladdr(address: usize, info: *mut c::Dl_info) -> c_int;
    pub fn dlopen(path: *const c_char, flags: u32) -> *mut c_void;
    pub fn dlerror() -> *const c_char;
    fn sigfillset(set: *mut c::sigset_t) -> c_int;
    fn pthread_sigmask(how: u32, new: *const c::sigset_t, old: *mut c::sigset_t) -> c_int;
    pub fn dlsym(handle: i64, name: *const c_char) -> usize;
    pub fn dlvsym(handle: i64, name: *const c_char, version: *const c_char) -> usize;
    pub fn strnlen(text: *const c_char, max: usize) -> usize;
    pub safe fn atexit(handler: extern "C" fn()) -> c_int;
    pub safe fn pthread_self() -> usize;
    pub fn pthread_key_create(key: *mut u32, destructor: extern "C" fn(*mut c_void)) -> c_int;
    pub safe fn pthread_setspecific(key: u32, value: *const c_void) -> c_int;
    pub safe fn pthread_atfork(before: usize, in_parent: usize, in_child: extern "C" fn()) -> c_int;
}

unsafe extern "C-unwind" {
    /// If cancellation becomes asynchronous while one is pending, this call acts on it.
    pub safe fn pthread_setcanceltype(kind: u32, old: &mut u32) -> c_int;
}

pub fn monotonic_ns() -> u64 {
    let mut time = c::timespec::default();
    // SAFETY: the call only fills the struct.
    unsafe { clock_gettime(c::CLOCK_MONOTONIC, &mut time) };
    (time.tv_sec * 1_000_000_000 + time.tv_nsec) as u64
}

pub fn page_size() -> usize {
    getauxval(c::AT_PAGESZ.into())
}

/// The path that was given to `exec`.
pub fn program_path() -> &'static [u8] {
    // SAFETY: the kernel put a C string there, at the top of the first stack.
    unsafe { bytes_of(getauxval(c::AT_EXECFN.into()) as *const c_char) }
}

/// The bytes of a C string, or none for null.
///
/// # Safety
/// `text` must be null or a C string that outlives the result.
pub unsafe fn bytes_of<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// A thread that `start` makes inherits the mask, so none of the program's signals can land on it.
pub fn with_signals_blocked<T>(start: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (c::sigset_t::default(), c::sigset_t::default());
    // SAFETY: the calls read and write only the two sets.
    unsafe {
        sigfillset(&mut all);
        pthread_sigmask(c::SIG_SETMASK, &all, &mut before);
        let started = start();
        pthread_sigmask(c::SIG_SETMASK, &before, std::ptr::null_mut());
        started
    }
}

/// The path of the loaded file that holds `address`. It lasts as long as the file stays loaded.
pub fn file_holding(address: usize) -> Option<&'static CStr> {
    let mut info = c::Dl_info::default();
    // SAFETY: the call fills the struct, whose path is then a C string or null.
    unsafe {
        (dladdr(address, &mut info) != 0 && !info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))
    }
}

/// The pointers in a null-terminated array, such as an environment.
///
/// # Safety
/// `list` must be null or such an array, and outlive the iterator.
pub unsafe fn pointers(list: *const *const c_char) -> impl Iterator<Item = *const c_char> + Clone {
    (0..).map_while(move |place| {
        // SAFETY: the walk stops at the array's terminator.
        unsafe { (!list.is_null()).then(|| *list.add(place)) }.filter(|entry| !entry.is_null())
    })
}

/// The strings in a null-terminated array.
///
/// # Safety
/// As for [`pointers`], and each must be a C string that outlives the result.
pub unsafe fn strings<'a>(list: *const *const c_char) -> impl Iterator<Item = &'a CStr> + Clone {
    // SAFETY: the caller vouches for the array and its strings.
    unsafe { pointers(list).map(|entry| CStr::from_ptr(entry)) }
}

/// The value in `entry`, if it is `NAME=value`.
pub fn value_of<'a>(entry: &'a CStr, name: &str) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

/// An environment variable's value, which lasts until the program changes its environment.
pub fn variable(name: &str) -> Option<&'static [u8]> {
    // SAFETY: libc keeps `environ` null or a null-terminated array. This is what `getenv` does.
    unsafe { strings(environ) }.find_map(|entry| value_of(entry, name))
}

pub fn errno() -> c_int {
    // SAFETY: libc gives each thread a valid place for its errno.
    unsafe { *__errno_location() }
}

pub fn set_errno(value: c_int) {
    // SAFETY: as in `errno`.
    unsafe { *__errno_location() = value };
}

/// Puts `errno` back when dropped.
pub struct SavedErrno(pub c_int);

impl SavedErrno {
    pub fn new() -> Self {
        Self(errno())
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        set_errno(self.0);
    }
}
