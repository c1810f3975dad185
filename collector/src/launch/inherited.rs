//! The signal settings and closed descriptors that the recorder was started with, and which the program must get too.

#![allow(unsafe_code)]

use libc::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
/// For standard input, output and error.
static WAS_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

/// Before `main`, Rust's runtime ignores SIGPIPE and opens /dev/null in place of a closed standard descriptor. So what
/// we inherited has to be noted earlier still.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note() {
        PIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Relaxed);
        for (descriptor, was_closed) in (0..).zip(&WAS_CLOSED) {
            // SAFETY: this only reads the descriptor's flags.
            was_closed.store(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } == -1, Relaxed);
        }
    }
    note
};

pub fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: this only reads the disposition, and zeros are a valid sigaction.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

#[derive(Clone, Copy)]
pub struct Inherited {
    pub mask: libc::sigset_t,
    ignored: [(c_int, bool); 2],
}

impl Inherited {
    /// Call it before changing any signal's settings.
    pub fn read() -> Self {
        let ignored =
            [(libc::SIGPIPE, PIPE_WAS_IGNORED.load(Relaxed)), (libc::SIGCHLD, is_ignored(libc::SIGCHLD))];
        // SAFETY: zeros are a valid set, and the call only fills it.
        unsafe {
            let mut mask = std::mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
            Self { mask, ignored }
        }
    }

    /// Call it in the program's process, between fork and exec.
    pub fn restore(&self) {
        // SAFETY: no call installs a handler, and the descriptors stay open until the exec.
        unsafe {
            for (signal, ignored) in self.ignored {
                libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL });
            }
            libc::sigprocmask(libc::SIG_SETMASK, &self.mask, std::ptr::null_mut());
            for (descriptor, _) in (0..).zip(&WAS_CLOSED).filter(|(_, was_closed)| was_closed.load(Relaxed)) {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
        }
    }
}
