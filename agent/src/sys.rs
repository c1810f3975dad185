//! The kernel and libc. System calls are made directly, which leaves `errno` alone, is never a
//! cancellation point, and cannot land in anyone's wrapper.

use std::arch::asm;
use std::ffi::{CStr, c_char, c_int, c_void};

unsafe extern "C" {
    pub static mut environ: *const *const c_char;
    safe fn __errno_location() -> *mut c_int;
    fn clock_gettime(clock: c_int, time: *mut [i64; 2]) -> c_int;
    safe fn getauxval(kind: usize) -> usize;
    fn dladdr(address: usize, info: *mut [*const c_char; 4]) -> c_int;
    pub fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlerror() -> *const c_char;
    fn pthread_sigmask(how: c_int, new: *const [u64; 16], old: *mut [u64; 16]) -> c_int;
    pub fn dlsym(handle: isize, name: *const c_char) -> usize;
    pub fn dlvsym(handle: isize, name: *const c_char, version: *const c_char) -> usize;
    pub fn strnlen(text: *const c_char, most: usize) -> usize;
    pub safe fn atexit(handler: extern "C" fn()) -> c_int;
    pub safe fn pthread_self() -> usize;
    pub fn pthread_key_create(key: *mut u32, destructor: extern "C" fn(*mut c_void)) -> c_int;
    pub safe fn pthread_setspecific(key: u32, value: *const c_void) -> c_int;
    pub safe fn pthread_atfork(before: usize, in_parent: usize, in_child: extern "C" fn()) -> c_int;
}

unsafe extern "C-unwind" {
    /// It acts on a cancellation that is pending, if that has become asynchronous.
    pub safe fn pthread_setcanceltype(kind: c_int, old: &mut c_int) -> c_int;
}

pub const RTLD_NEXT: isize = -1;
pub const RTLD_LAZY: c_int = 1;
pub const RTLD_NOLOAD: c_int = 4;
pub const PROT_READ: usize = 1;
pub const PROT_WRITE: usize = 2;
pub const PROT_EXEC: usize = 4;
pub const O_CLOEXEC: usize = 0o2000000;
pub const O_NONBLOCK: usize = 0o4000;
pub const AT_FDCWD: usize = -100isize as usize;
pub const EAGAIN: c_int = 11;
pub const ENOSYS: c_int = 38;

macro_rules! numbers {
    ($($name:ident = $x86_64:literal $aarch64:literal,)*) => {
        /// A system call's number.
        #[derive(Clone, Copy)]
        pub enum Number {
            $($name = if cfg!(target_arch = "x86_64") { $x86_64 } else { $aarch64 },)*
        }
    };
}

numbers! {
    Close = 3 57, Mmap = 9 222, Mprotect = 10 226, Munmap = 11 215,
    Sigprocmask = 14 135, Pread = 17 67, Madvise = 28 233,
    Nanosleep = 35 101, Getpid = 39 172, Socket = 41 198, Connect = 42 203, Sendmsg = 46 211, Fcntl = 72 25,
    Ftruncate = 77 46, Getrlimit = 97 163, Getuid = 102 174, Getgid = 104 176, Geteuid = 107 175,
    Getegid = 108 177,
    Sigaltstack = 131 132,
    Prctl = 157 167, Gettid = 186 178,
    Futex = 202 98, Openat = 257 56, Faccessat = 269 48,
    ProcessVmReadv = 310 270,
    Seccomp = 317 277, MemfdCreate = 319 279,
    Statx = 332 291,
}

/// Makes a system call. The error is an `errno` value.
///
/// # Safety
/// The arguments must be what that call requires.
#[inline]
pub unsafe fn syscall<const N: usize>(number: Number, given: [usize; N]) -> Result<usize, c_int> {
    let args: [usize; 6] = std::array::from_fn(|place| given.get(place).copied().unwrap_or(0));
    let result: isize;
    // SAFETY: these are the kernel's calling conventions, and the caller vouches for the arguments.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inlateout("rax") number as isize => result, in("rdi") args[0], in("rsi") args[1],
            in("rdx") args[2], in("r10") args[3], in("r8") args[4], in("r9") args[5], lateout("rcx") _,
            lateout("r11") _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number as usize, inlateout("x0") args[0] => result, in("x1") args[1],
            in("x2") args[2], in("x3") args[3], in("x4") args[4], in("x5") args[5], options(nostack));
    }
    if (-4095..0).contains(&result) { Err(-result as c_int) } else { Ok(result as usize) }
}

/// One of the calls that take nothing and return an id, such as `Getpid`.
pub fn id(number: Number) -> u32 {
    // SAFETY: with every argument zero, no call can touch our memory.
    unsafe { syscall(number, []) }.unwrap_or(0) as u32
}

/// A descriptor that is closed when dropped.
pub struct Descriptor(pub usize);

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours alone.
        let _ = unsafe { syscall(Number::Close, [self.0]) };
    }
}

/// Maps zeroed memory that is private, is left out of core dumps, and reads as zero again in a forked child.
pub fn map_wiped_on_fork(bytes: usize) -> Option<*mut u8> {
    const MAP_PRIVATE_ANONYMOUS_NORESERVE: usize = 0x4022;
    const MADV_NOHUGEPAGE: usize = 15;
    const MADV_WIPEONFORK: usize = 18;
    // SAFETY: the kernel picks the address, so the calls affect only the new mapping.
    unsafe {
        let flags = MAP_PRIVATE_ANONYMOUS_NORESERVE;
        let address = syscall(Number::Mmap, [0, bytes, PROT_READ | PROT_WRITE, flags, usize::MAX]).ok()?;
        let _ = syscall(Number::Madvise, [address, bytes, MADV_NOHUGEPAGE]);
        if syscall(Number::Madvise, [address, bytes, MADV_WIPEONFORK]).is_err() {
            let _ = syscall(Number::Munmap, [address, bytes]);
            return None;
        }
        Some(address as *mut u8)
    }
}

/// Sets this thread's mask, even for libc's own signals, and gives the old one. A handler may run before it returns.
#[inline(always)]
pub fn swap_signal_mask(mask: u64) -> u64 {
    const SIG_SETMASK: usize = 2;
    let mut old = 0;
    // SAFETY: the kernel's set is one word.
    let _ = unsafe {
        syscall(Number::Sigprocmask, [SIG_SETMASK, &raw const mask as usize, &raw mut old as usize, 8])
    };
    old
}

/// Whether this is a signal handler, on a stack of its own.
pub fn is_on_signal_stack() -> bool {
    const SS_ONSTACK: usize = 1;
    let mut stack = [0_usize; 3];
    // SAFETY: the array has the layout of a stack_t.
    unsafe { syscall(Number::Sigaltstack, [0, stack.as_mut_ptr() as usize]) }.is_ok()
        && stack[1] & SS_ONSTACK != 0
}

pub fn sleep_micros(micros: i64) {
    let time = [0, micros * 1000];
    // SAFETY: the pointer is to a timespec, and the second may be null.
    let _ = unsafe { syscall(Number::Nanosleep, [time.as_ptr() as usize]) };
}

pub fn monotonic_ns() -> u64 {
    let mut time = [0; 2];
    // SAFETY: the pointer is to a timespec, and clock 1 is CLOCK_MONOTONIC.
    unsafe { clock_gettime(1, &mut time) };
    (time[0] * 1_000_000_000 + time[1]) as u64
}

pub fn page_size() -> usize {
    const AT_PAGESZ: usize = 6;
    getauxval(AT_PAGESZ)
}

/// The path that was given to `exec`.
pub fn program_path() -> &'static [u8] {
    const AT_EXECFN: usize = 31;
    // SAFETY: the kernel put a C string there, at the top of the first stack.
    unsafe { bytes_of(getauxval(AT_EXECFN) as *const c_char) }
}

/// Nothing for null.
///
/// # Safety
/// `text` must be null or a C string that outlives the result.
pub unsafe fn bytes_of<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// A thread that `start` makes inherits the mask, so none of the program's signals can land on it.
pub fn with_signals_blocked<T>(start: impl FnOnce() -> T) -> T {
    const SIG_SETMASK: c_int = 2;
    let mut mask = [0; 16];
    // SAFETY: the arrays are the size of a sigset_t.
    unsafe {
        pthread_sigmask(SIG_SETMASK, &[u64::MAX; 16], &mut mask);
        let started = start();
        pthread_sigmask(SIG_SETMASK, &mask, std::ptr::null_mut());
        started
    }
}

/// The path of the loaded file that holds `address`. It lasts as long as the file stays loaded.
pub fn file_holding(address: usize) -> Option<&'static CStr> {
    let mut info = [std::ptr::null(); 4];
    // SAFETY: `info` has the layout of Dl_info, whose first field is then a C string or null.
    unsafe { (dladdr(address, &mut info) != 0 && !info[0].is_null()).then(|| CStr::from_ptr(info[0])) }
}

/// The strings of a null-terminated array, such as an environment.
///
/// # Safety
/// `list` must be null or such an array, and outlive the iterator.
pub unsafe fn strings<'a>(list: *const *const c_char) -> impl Iterator<Item = &'a CStr> + Clone {
    // SAFETY: the walk stops at the array's terminator.
    (0..).map_while(move |place| unsafe {
        (!list.is_null() && !(*list.add(place)).is_null()).then(|| CStr::from_ptr(*list.add(place)))
    })
}

/// The value in `entry`, if it is `NAME=value`.
pub fn value_of<'a>(entry: &'a CStr, name: &str) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

/// The variable's value, which lasts until the program changes its environment.
pub fn variable(name: &str) -> Option<&'static [u8]> {
    // SAFETY: libc keeps `environ` null or a null-terminated array. This is what `getenv` does.
    unsafe { strings(environ) }.find_map(|entry| value_of(entry, name))
}

pub fn set_errno(value: c_int) {
    // SAFETY: libc gives each thread a valid place for its errno.
    unsafe { *__errno_location() = value };
}

/// Puts `errno` back when dropped.
pub struct SavedErrno(pub c_int);

impl SavedErrno {
    pub fn new() -> Self {
        // SAFETY: as in `set_errno`.
        Self(unsafe { *__errno_location() })
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        set_errno(self.0);
    }
}
