//! A small process in the recorder's process group, which sees two things that the recorder cannot.
//!
//! A signal sent to the whole group, as by Ctrl-C, `timeout` or a scheduler, has reached the program already. One sent
//! to the recorder alone has not. Nothing in the signal tells the two apart, so the recorder asks whether the witness
//! got it too.
//!
//! The recorder stops when the program does. If only the program is then continued, the witness wakes the recorder.

#![allow(unsafe_code)]

use crate::procfs;
use libc::c_int;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, getppid, kill_process};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

/// How long it waits for a signal, since a sender may signal processes one by one.
const SIGNAL_TIMEOUT: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 30_000_000 };
/// How often it looks at a stopped program.
const WATCH_PERIOD: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

// A request is one of these, and a number. Any request ends a watch.
const DID_YOU_GET_SIGNAL: u8 = 0;
const WATCH_PID: u8 = 1;
const REST: u8 = 2;

pub fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: zeros are an empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

pub struct Witness {
    socket: UnixStream,
    pub pid: u32,
}

impl Witness {
    /// Call it with the signals blocked, and before starting any thread.
    pub fn start() -> io::Result<Self> {
        let (socket, far_end) = UnixStream::pair()?;
        // With no exit signal, the witness is no child as far as `wait` is concerned.
        // SAFETY: there is one thread, so the child's copy of memory is consistent.
        match unsafe { libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0) } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(socket);
                serve(far_end)
            }
            pid => Ok(Self { socket, pid: pid as u32 }),
        }
    }

    fn request(&self, kind: u8, number: u32) -> io::Result<()> {
        (&self.socket).write_all(&[&[kind], &number.to_ne_bytes()[..]].concat())
    }

    pub fn got(&self, signal: c_int) -> bool {
        let mut answer = [0];
        let asked = self.request(DID_YOU_GET_SIGNAL, signal as u32);
        asked.and_then(|()| (&self.socket).read_exact(&mut answer)).is_ok() && answer == [1]
    }

    /// Runs `stop`, during which the recorder gets SIGCONT if the process `pid` is no longer stopped.
    pub fn watching(&self, pid: u32, stop: impl FnOnce()) {
        let _ = self.request(WATCH_PID, pid);
        stop();
        let _ = self.request(REST, 0);
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: the witness is our own unreaped child.
        unsafe {
            libc::kill(self.pid as i32, libc::SIGKILL);
            libc::waitpid(self.pid as i32, std::ptr::null_mut(), libc::__WALL);
        }
    }
}

/// It ends when the recorder does.
fn serve(mut socket: UnixStream) -> ! {
    // Under another name, `pkill trace` reaches the recorder alone and so is passed on.
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr()) };
    let mut request = [0; 5];
    while socket.read_exact(&mut request).is_ok() {
        let [kind, number @ ..] = request;
        let number = u32::from_ne_bytes(number);
        match kind {
            DID_YOU_GET_SIGNAL => {
                let wanted = set_of([number as c_int]);
                // SAFETY: the set and the timeout are valid.
                let got = unsafe { libc::sigtimedwait(&wanted, std::ptr::null_mut(), &SIGNAL_TIMEOUT) };
                let _ = socket.write_all(&[u8::from(got > 0)]);
            }
            WATCH_PID => watch(number, &socket),
            _ => {}
        }
    }
    // SAFETY: it ends the process without running the recorder's exit handlers.
    unsafe { libc::_exit(0) }
}

fn watch(pid: u32, socket: &UnixStream) {
    while poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&WATCH_PERIOD)) == Ok(0) {
        if procfs::stat(pid, pid).is_some_and(|stat| !matches!(stat.state, 'T' | 't'))
            && let Some(recorder) = getppid()
        {
            let _ = kill_process(recorder, Signal::CONT);
        }
    }
}
