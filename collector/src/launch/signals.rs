//! Keeps the recorder alive through the signals that are meant for its program, and passes each on once.

#![allow(unsafe_code)]

use super::inherited::{Inherited, is_ignored};
use super::witness::{Witness, set_of};
use libc::c_int;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};

/// Every signal that would end or stop the recorder, and that no fault of its own raises.
fn relayed() -> impl Iterator<Item = c_int> {
    use libc::*;
    let named = [
        SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGXCPU, SIGPWR, SIGIO,
        SIGVTALRM, SIGPROF,
    ];
    named.into_iter().chain(SIGRTMIN()..=SIGRTMAX())
}

/// A signal that the recorder got.
pub struct Received {
    pub number: c_int,
    /// The rest of the process group got it too.
    pub to_group: bool,
    /// 0 for the kernel.
    pub sender: u32,
}

pub struct Signals {
    pub inherited: Inherited,
    /// It was started by `nohup`.
    pub ignores_hangup: bool,
    queue: File,
    witness: Witness,
}

/// Has `signal` take its usual effect on the recorder, although it is blocked.
fn suffer(signal: c_int) {
    // SAFETY: the sets are valid. The signal is for this thread, so the others may keep it blocked.
    unsafe {
        libc::raise(signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of([signal]), std::ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, &set_of([signal]), std::ptr::null_mut());
    }
}

/// Ends the recorder as Ctrl-C would. A shell leaves its loop or script only if its child died that way. It returns if
/// SIGINT is ignored.
pub fn die_of_interrupt() {
    suffer(libc::SIGINT);
}

impl Signals {
    /// Call it before starting any thread, so that they all have these signals blocked.
    pub fn intercept() -> io::Result<Self> {
        let inherited = Inherited::read();
        // With SIGXFSZ blocked, a file that reaches `ulimit -f` gives an error like any full disk.
        // The terminal's signals stop the recorder only by way of the program.
        let blocked = set_of(relayed().chain([libc::SIGCHLD, libc::SIGXFSZ, libc::SIGTTIN, libc::SIGTTOU]));
        // SAFETY: the set is valid, and the new descriptor has no other owner.
        unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, std::ptr::null_mut());
            let (witness, ignores_hangup) = (Witness::start()?, is_ignored(libc::SIGHUP));
            match libc::signalfd(-1, &blocked, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                queue => Ok(Self { inherited, ignores_hangup, queue: File::from_raw_fd(queue), witness }),
            }
        }
    }

    pub fn witness_pid(&self) -> u32 {
        self.witness.pid
    }

    /// Stops the recorder as `signal` would, until it or the stopped `program` is continued.
    pub fn stop_as(&self, signal: c_int, program: Option<u32>) {
        match program {
            Some(pid) => self.witness.watching(pid, || suffer(signal)),
            None => suffer(signal),
        }
    }

    /// The next signal that was meant for the program.
    pub fn next(&mut self) -> Option<Received> {
        loop {
            let mut info = [0; size_of::<libc::signalfd_siginfo>()];
            self.queue.read_exact(&mut info).ok()?;
            let number = c_int::from(info[0]);
            if relayed().any(|known| known == number) {
                let sender = u32::from_ne_bytes(*info[12..].first_chunk()?);
                return Some(Received { number, to_group: self.witness.got(number), sender });
            }
        }
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

impl Drop for Signals {
    /// SIGPIPE stays ignored and SIGXFSZ blocked. So if the closing lines cannot be written, the program's exit status
    /// still gets through.
    fn drop(&mut self) {
        let mut mask = self.inherited.mask;
        // SAFETY: the set is valid.
        unsafe {
            libc::sigaddset(&mut mask, libc::SIGXFSZ);
            libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
        }
    }
}
