//! System calls. The agent makes them directly and not through libc, so they leave `errno` alone, are never
//! cancellation points, and cannot land in anyone's wrapper.

use super::c;
use std::arch::asm;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// An `errno` value.
pub type Errno = u32;

/// Makes the system call that a `SYS_` constant names, with each argument cast to a word. It is unsafe to use, since
/// the arguments must be what that call requires.
macro_rules! syscall {
    ($number:ident $(, $argument:expr)* $(,)?) => {
        $crate::sys::syscall_by_number($crate::sys::c::$number, [$($argument as usize),*])
    };
}
pub(crate) use syscall;

/// # Safety
/// The arguments must be what that call requires.
#[inline]
pub unsafe fn syscall_by_number<const N: usize>(number: u32, given: [usize; N]) -> Result<usize, Errno> {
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
    if (-4095..0).contains(&result) { Err(-result as Errno) } else { Ok(result as usize) }
}

/// Makes one of the calls that take nothing and return an id, such as `SYS_getuid`.
pub fn id(number: u32) -> u32 {
    // SAFETY: with every argument zero, no call can touch our memory.
    unsafe { syscall_by_number(number, []) }.unwrap_or(0) as u32
}

pub fn pid() -> u32 {
    id(c::SYS_getpid)
}

pub fn tid() -> u32 {
    id(c::SYS_gettid)
}

/// A file descriptor that is closed when dropped.
pub struct Descriptor(pub usize);

impl Descriptor {
    /// Opens a file for reading. `folder` is a descriptor, or `AT_FDCWD`.
    pub fn open(folder: i32, path: &std::ffi::CStr, flags: u32) -> Result<Self, Errno> {
        // SAFETY: the path is a C string.
        unsafe { syscall!(SYS_openat, folder, path.as_ptr(), c::O_CLOEXEC | flags) }.map(Self)
    }

    /// Fills a buffer from an offset in the file, and says how many bytes it got.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> usize {
        // SAFETY: the kernel writes at most the buffer's length.
        unsafe { syscall!(SYS_pread64, self.0, buffer.as_mut_ptr(), buffer.len(), offset) }.unwrap_or(0)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours alone.
        let _ = unsafe { syscall!(SYS_close, self.0) };
    }
}

/// Maps zeroed, private memory that reads as zero again in a forked child.
pub fn map_wiped_on_fork(bytes: usize) -> Option<*mut u8> {
    let flags = c::MAP_PRIVATE | c::MAP_ANONYMOUS | c::MAP_NORESERVE;
    // SAFETY: the kernel picks the address, so the calls affect only the new mapping.
    unsafe {
        let address = syscall!(SYS_mmap, 0, bytes, c::PROT_READ | c::PROT_WRITE, flags, usize::MAX).ok()?;
        let _ = syscall!(SYS_madvise, address, bytes, c::MADV_NOHUGEPAGE);
        match syscall!(SYS_madvise, address, bytes, c::MADV_WIPEONFORK) {
            Ok(_) => {}
            Err(c::EINVAL) => LACKS_WIPING.store(true, Relaxed),
            Err(_) => {
                let _ = syscall!(SYS_munmap, address, bytes);
                return None;
            }
        }
        Some(address as *mut u8)
    }
}

static LACKS_WIPING: AtomicBool = AtomicBool::new(false);

/// False before Linux 4.14. The owner of each such mapping must then clear it in a handler for `fork`.
pub fn wipes_on_fork() -> bool {
    !LACKS_WIPING.load(Relaxed)
}

/// Sets this thread's signal mask, even for libc's own signals, and gives the old one. A handler may run before it
/// returns.
#[inline(always)]
pub fn swap_signal_mask(mask: u64) -> u64 {
    let mut old = 0_u64;
    // SAFETY: the kernel's signal set is one word, unlike libc's.
    let _ = unsafe {
        syscall!(SYS_rt_sigprocmask, c::SIG_SETMASK, &raw const mask, &raw mut old, size_of::<u64>())
    };
    old
}

/// The signals that this thread has blocked.
pub fn signal_mask() -> u64 {
    let mut mask = 0_u64;
    // SAFETY: with no new set, the call only fills the word.
    let _ = unsafe { syscall!(SYS_rt_sigprocmask, c::SIG_SETMASK, 0, &raw mut mask, size_of::<u64>()) };
    mask
}

/// Whether this thread is in a signal handler that runs on an alternate stack.
pub fn is_on_signal_stack() -> bool {
    let mut stack = c::stack_t::default();
    // SAFETY: the call only fills the struct.
    unsafe { syscall!(SYS_sigaltstack, 0, &raw mut stack) }.is_ok()
        && stack.ss_flags as u32 & c::SS_ONSTACK != 0
}

/// Sleeps for less than a second.
pub fn sleep_micros(micros: i64) {
    let time = c::timespec { tv_sec: 0, tv_nsec: micros * 1000 };
    // SAFETY: the call reads the struct, and its second argument may be null.
    let _ = unsafe { syscall!(SYS_nanosleep, &raw const time) };
}

/// The soft limit on an `RLIMIT_` resource.
pub fn soft_limit(resource: u32) -> usize {
    let mut limits = c::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: the call only fills the struct.
    let _ = unsafe { syscall!(SYS_getrlimit, resource, &raw mut limits) };
    limits.rlim_cur as usize
}

/// Whether `path`, in `folder` or `AT_FDCWD`, allows an access such as `R_OK`.
pub fn is_accessible(folder: i32, path: &std::ffi::CStr, mode: u32) -> bool {
    // SAFETY: the path is a C string.
    unsafe { syscall!(SYS_faccessat, folder, path.as_ptr(), mode) }.is_ok()
}
