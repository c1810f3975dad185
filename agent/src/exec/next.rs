//! The definitions of the exec family that the program would have reached without us.

use crate::sys::c;
use crate::{agent_file, sys};
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

static IS_PREPARED: AtomicBool = AtomicBool::new(false);

pub struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    fn address(&self) -> Option<usize> {
        if self.address.load(Relaxed) == 0 {
            // SAFETY: the names are C strings.
            let found = unsafe {
                let found = sys::dlsym(c::RTLD_NEXT, self.name.as_ptr());
                // Before glibc 2.36, RTLD_NEXT finds the oldest version, and `posix_spawn` has two on x86-64.
                let versioned =
                    cfg!(target_arch = "x86_64") && self.name.to_bytes().starts_with(b"posix_spawn");
                let version =
                    |version: &CStr| sys::dlvsym(c::RTLD_NEXT, self.name.as_ptr(), version.as_ptr());
                if versioned && found == version(c"GLIBC_2.2.5") { version(c"GLIBC_2.15") } else { found }
            };
            self.address.store(found, Relaxed);
        }
        Some(self.address.load(Relaxed)).filter(|&address| address != 0)
    }

    /// Calls it, or fails as a function that does not exist.
    ///
    /// # Safety
    /// The arguments must be valid for it. Those past its own are ignored.
    pub unsafe fn call<const N: usize>(&self, given: [usize; N]) -> usize {
        type Real = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
        let Some(address) = self.address() else {
            sys::set_errno(c::ENOSYS as i32);
            return usize::MAX;
        };
        let [a, b, c, d, e, f] = std::array::from_fn(|place| given.get(place).copied().unwrap_or(0));
        // SAFETY: each of these functions takes at most six words, all in registers.
        unsafe { std::mem::transmute::<usize, Real>(address)(a, b, c, d, e, f) }
    }
}

pub static EXECVE: Next = Next::new(c"execve");
pub static EXECV: Next = Next::new(c"execv");
pub static EXECVP: Next = Next::new(c"execvp");
pub static EXECVPE: Next = Next::new(c"execvpe");
pub static FEXECVE: Next = Next::new(c"fexecve");
pub static EXECVEAT: Next = Next::new(c"execveat");
pub static SPAWN: Next = Next::new(c"posix_spawn");
pub static SPAWNP: Next = Next::new(c"posix_spawnp");
pub static SYSTEM: Next = Next::new(c"system");
pub static POPEN: Next = Next::new(c"popen");

/// Looks up all that the wrappers need, since `dlsym` is not safe after a fork.
pub fn prepare() {
    agent_file::path();
    IS_PREPARED.store(true, Relaxed);
    // `execveat` is left for its first use: an older glibc lacks it, and the failure would show in `dlerror`.
    for next in [&EXECVE, &EXECV, &EXECVP, &EXECVPE, &FEXECVE, &SPAWN, &SPAWNP, &SYSTEM, &POPEN] {
        next.address();
    }
}

/// False until the agent's constructor has run. Another library's may run a program before that.
pub fn is_prepared() -> bool {
    IS_PREPARED.load(Relaxed)
}
