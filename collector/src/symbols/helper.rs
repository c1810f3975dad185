//! The helper process, which names addresses at `SCHED_IDLE`, and so only on a CPU that nothing else wants.
//!
//! It is a process because a starved thread could hold a lock that the recorder needs, if only the allocator's.

#![allow(unsafe_code)]

use super::cache::TableLoading;
use super::protocol::{self, Client};
use super::reader::SymbolReader;
use crate::procfs;
use rustix::process::{Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// A killed process still needs CPU time to exit. After this long, a starved helper is left for init to reap.
const MAX_EXIT_WAIT: Duration = Duration::from_millis(10);
const EXIT_POLL_INTERVAL: Duration = Duration::from_micros(100);

/// It is reaped only by [`stop`](Self::stop), so until then its pid is no other process's.
pub struct Helper {
    pid: Pid,
}

impl Helper {
    /// Call it on the main thread, while that is the only one.
    pub fn fork(folders: &[PathBuf]) -> io::Result<(Self, Client)> {
        let ((ours, theirs), recorder) = (UnixStream::pair()?, rustix::process::getpid());
        let client = Client::new(ours)?;
        // SAFETY: with no flags this is a fork. There is no other thread, so the child finds no lock held, and
        // it never returns from `run`. With no exit signal, it is no child as far as a plain `wait` is concerned.
        match unsafe { libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0) } {
            -1 => Err(io::Error::last_os_error()),
            0 => run(&theirs, recorder, folders),
            pid => Ok((Self { pid: Pid::from_raw(pid as i32).ok_or(io::ErrorKind::InvalidData)? }, client)),
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_pid() as u32
    }

    /// While it runs, this lags by up to a scheduler tick.
    pub fn cpu_time(&self) -> Duration {
        Duration::from_nanos(procfs::cpu_time(self.pid()).unwrap_or(0))
    }

    /// Whether it died of a fault that the same work would cause in the recorder. Call it once its socket has closed.
    pub fn has_crashed(&self) -> bool {
        // SIGBUS comes from a mapped table, and the recorder maps none.
        let faults = [libc::SIGSEGV, libc::SIGABRT, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];
        // /proc has the exit status before the socket is closed, whereas `wait` may have nothing to report until a
        // starved helper has run again.
        let status = procfs::stat(self.pid(), self.pid()).and_then(|stat| stat.exit_code);
        status.is_some_and(|status| faults.contains(&libc::WTERMSIG(status)))
    }

    /// Kills it and, unless it is starved, reaps it. Call it only once.
    pub fn stop(&self) {
        let _ = rustix::process::kill_process(self.pid, Signal::KILL);
        // Only a privileged recorder may raise it again.
        set_policy(self.pid.as_raw_pid(), libc::SCHED_OTHER);
        let any_exit_signal = WaitIdOptions::from_bits_retain(libc::__WALL as u32);
        let options = any_exit_signal | WaitIdOptions::EXITED | WaitIdOptions::NOHANG;
        let start = Instant::now();
        while matches!(rustix::process::waitid(WaitId::Pid(self.pid), options), Ok(None))
            && start.elapsed() < MAX_EXIT_WAIT
        {
            std::thread::sleep(EXIT_POLL_INTERVAL);
        }
    }
}

/// Returns whether it was allowed. A `pid` of 0 is the caller.
fn set_policy(pid: libc::pid_t, policy: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sched_param`, and the call only reads it.
    unsafe { libc::sched_setscheduler(pid, policy, &std::mem::zeroed()) == 0 }
}

/// Closes every inherited descriptor but `kept`. Otherwise a program that reads the recorder's output would see no end
/// of file until the helper had exited.
fn close_all_but(kept: RawFd) {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().chain(0..3).filter(|&descriptor| descriptor != kept) {
        // SAFETY: what owns these is in the recorder's stack frames, to which this process never returns.
        unsafe { libc::close(descriptor) };
    }
}

fn run(socket: &UnixStream, recorder: Pid, folders: &[PathBuf]) -> ! {
    let _ = catch_unwind(AssertUnwindSafe(|| {
        let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
        // The signal is not sent for a parent that had died already.
        if rustix::process::getppid() != Some(recorder) {
            return;
        }
        // Under another name, `pkill trace` reaches the recorder alone.
        // SAFETY: the name is a C string, which the call only reads.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"symbolizer".as_ptr()) };
        close_all_but(socket.as_raw_fd());
        std::panic::set_hook(Box::new(|_| {}));
        // If one module takes all the memory, that must look like a crash, so that the recorder does not try it too.
        crate::heap::Allocator::exit_when_exhausted(0);
        let _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        // This comes last, since from here on it may not run for a long time.
        if !set_policy(0, libc::SCHED_IDLE) {
            let _ = rustix::process::nice(19);
        }
        let _ = protocol::serve(socket, || SymbolReader::new(folders.to_vec(), TableLoading::Map));
    }));
    // SAFETY: it takes only a number. Unlike `exit`, it runs none of the recorder's exit handlers.
    unsafe { libc::_exit(0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_told_from_being_killed() {
        for (signal, is_crash) in [("SEGV", true), ("ABRT", true), ("KILL", false), ("BUS", false)] {
            let script = format!("ulimit -c 0; kill -{signal} $$");
            let mut child = std::process::Command::new("sh").args(["-c", &script]).spawn().unwrap();
            let helper = Helper { pid: Pid::from_child(&child) };
            rustix::process::waitid(WaitId::Pid(helper.pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
                .unwrap();
            assert_eq!(helper.has_crashed(), is_crash, "{signal}");
            child.wait().unwrap();
        }
    }
}
