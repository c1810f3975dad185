//! Keeps the recorder alive through the signals that are meant for its program, and passes each on once.
//!
//! A signal sent to the whole process group, as by Ctrl-C, `timeout` or a scheduler, has reached the program
//! already; one sent to the recorder alone has not. Nothing in the signal tells the two apart. So a witness
//! process waits in the group, and the recorder asks whether it got the signal too.

#![allow(unsafe_code)]

use libc::c_int;
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Every signal that would end or stop the recorder, and that no fault of its own raises.
fn relayed() -> impl Iterator<Item = c_int> {
    use libc::*;
    let named = [
        SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGXCPU, SIGPWR, SIGIO,
        SIGVTALRM, SIGPROF,
    ];
    named.into_iter().chain(SIGRTMIN()..=SIGRTMAX())
}

/// How long the witness waits, for a sender that signals processes one by one.
const WITNESS_TIMEOUT_NS: i64 = 30_000_000;

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores SIGPIPE before `main`, so what we inherited has to be noted earlier still.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note() {
        PIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Relaxed);
    }
    note
};

fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: this only reads the disposition, and zeros are a valid sigaction.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: zeros are an empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// The signal settings that the recorder was started with, and which the program must get.
#[derive(Clone, Copy)]
pub struct Inherited {
    mask: libc::sigset_t,
    ignored: [(c_int, bool); 2],
}

impl Inherited {
    /// Safe to call between fork and exec.
    pub fn restore(&self) {
        // SAFETY: neither call installs a handler.
        unsafe {
            for (signal, ignored) in self.ignored {
                libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL });
            }
            libc::sigprocmask(libc::SIG_SETMASK, &self.mask, std::ptr::null_mut());
        }
    }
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
    witness: UnixStream,
    witness_pid: libc::pid_t,
}

impl Signals {
    /// Call it before starting any thread, so that they all have these signals blocked.
    pub fn intercept() -> io::Result<Self> {
        let ignored =
            [(libc::SIGPIPE, PIPE_WAS_IGNORED.load(Relaxed)), (libc::SIGCHLD, is_ignored(libc::SIGCHLD))];
        // With SIGXFSZ blocked, a file that reaches `ulimit -f` gives an error like any full disk.
        // The terminal's signals stop the recorder only by way of the program.
        let blocked = set_of(relayed().chain([libc::SIGCHLD, libc::SIGXFSZ, libc::SIGTTIN, libc::SIGTTOU]));
        let (mut mask, (witness, far_end)) = (set_of([]), UnixStream::pair()?);
        // SAFETY: the sets are valid, the new descriptor has no other owner, and the child only makes system calls.
        unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut mask);
            // With no exit signal, the witness is no child as far as `wait` is concerned.
            let witness_pid = match libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0) {
                -1 => return Err(io::Error::last_os_error()),
                0 => run_witness(witness.as_raw_fd(), far_end),
                pid => pid as libc::pid_t,
            };
            match libc::signalfd(-1, &blocked, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                queue => Ok(Self {
                    inherited: Inherited { mask, ignored },
                    ignores_hangup: is_ignored(libc::SIGHUP),
                    queue: File::from_raw_fd(queue),
                    witness,
                    witness_pid,
                }),
            }
        }
    }

    pub fn witness_pid(&self) -> u32 {
        self.witness_pid as u32
    }

    /// Stops the recorder as `signal` would, until it is continued.
    pub fn stop_as(&self, signal: c_int) {
        // SAFETY: the sets are valid. The signal is for this thread, so the others may keep it blocked.
        unsafe {
            libc::raise(signal);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of([signal]), std::ptr::null_mut());
            libc::pthread_sigmask(libc::SIG_BLOCK, &set_of([signal]), std::ptr::null_mut());
        }
    }

    /// The next signal that was meant for the program.
    pub fn next(&mut self) -> Option<Received> {
        loop {
            let mut info = [0; size_of::<libc::signalfd_siginfo>()];
            self.queue.read_exact(&mut info).ok()?;
            let number = c_int::from(info[0]);
            if relayed().any(|known| known == number) {
                let mut answer = [0];
                let _ =
                    self.witness.write_all(&info[..1]).and_then(|()| self.witness.read_exact(&mut answer));
                return Some(Received {
                    number,
                    to_group: answer == [1],
                    sender: u32::from_ne_bytes(*info[12..].first_chunk()?),
                });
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
    fn drop(&mut self) {
        // SAFETY: the witness is our own unreaped child.
        unsafe {
            libc::kill(self.witness_pid, libc::SIGKILL);
            libc::waitpid(self.witness_pid, std::ptr::null_mut(), libc::__WALL);
        }
        self.inherited.restore();
    }
}

/// Answers, for each signal number, whether it is pending here. It ends when the recorder does.
fn run_witness(recorders_end: c_int, mut socket: UnixStream) -> ! {
    // SAFETY: these are plain system calls on this process's own descriptors and signals.
    unsafe {
        libc::close(recorders_end);
        // Under another name, `pkill trace` reaches the recorder alone and so is passed on.
        libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr());
        let (mut number, timeout) = ([0], libc::timespec { tv_sec: 0, tv_nsec: WITNESS_TIMEOUT_NS });
        while socket.read_exact(&mut number).is_ok() {
            let got = libc::sigtimedwait(&set_of([number[0].into()]), std::ptr::null_mut(), &timeout);
            let _ = socket.write_all(&[u8::from(got > 0)]);
        }
        libc::_exit(0)
    }
}
