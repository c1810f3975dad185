//! The launched program and its descendants, whose parent the recorder is.

#![allow(unsafe_code)]

use super::program;
use super::signals::{Received, Signals};
use crate::options::{Options, User};
use crate::outcome::{Observer, StartError};
use crate::procfs;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, WaitId, WaitIdOptions, WaitOptions};
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// The launched program. Its orphans become our children, so that the recording can wait for them.
pub struct Family {
    pub pid: u32,
    /// The program's exit status, or 128 plus its signal, once it has ended.
    pub status: Option<i32>,
    /// The signal that killed it.
    pub killed_by: Option<i32>,
    /// Every descendant has ended.
    pub is_over: bool,
    /// The signal that has stopped the program, until this is taken.
    pub stopped_by: Option<i32>,
    /// Children that the recorder already had, because a shell became it by `exec`. They are not the program's.
    inherited: Vec<u32>,
    /// The user time of the children that such a shell had waited for.
    user_ns_before: u64,
    /// The recorder's child that looks up function names. It is not the program's either.
    pub naming_helper: Option<u32>,
}

/// A living descendant of the recorder.
pub struct Member {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
}

impl Member {
    pub fn signal(&self, signal: i32) {
        // SAFETY: it takes only numbers.
        unsafe { libc::kill(self.pid as i32, signal) };
    }
}

/// A child that has been collected.
pub struct EndedChild {
    pub pid: u32,
    /// The signal that killed it.
    pub signal: Option<i32>,
}

impl Family {
    pub fn launch(
        options: &Options,
        environment: Vec<(&'static str, OsString)>,
        signals: &Signals,
        files: Rlimit,
        observer: &mut dyn Observer,
    ) -> Result<Self, StartError> {
        let (name, args) =
            options.command.split_first().ok_or(StartError::Recorder("there is no program to run".into()))?;
        for (name, value) in &environment {
            observer.detail(1, format_args!("set {name}={}", value.display()));
        }
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        let (mut command, inherited) = (Command::new(name), signals.inherited);
        let user = options.user.clone();
        command
            .args(args)
            .envs(user.iter().flat_map(User::variables))
            .envs(options.variables.iter().cloned())
            .envs(environment);
        // SAFETY: these are only system calls, which are safe after a fork.
        unsafe {
            command.pre_exec(move || {
                inherited.restore();
                rustix::process::setrlimit(Resource::Nofile, files)?;
                user.as_ref().map_or(Ok(()), User::assume)
            })
        };
        let has_children = rustix::process::waitid(
            WaitId::All,
            WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT,
        )
        .is_ok();
        let is_child = |&pid: &u32| procfs::ancestors(pid).next() == Some(std::process::id());
        let inherited =
            if has_children { procfs::pids().into_iter().filter(is_child).collect() } else { Vec::new() };
        let child = command.spawn().map_err(|error| program::explain_failure(name, &error))?;
        observer.detail(1, format_args!("started {} as pid {}", name.display(), child.id()));
        Ok(Self {
            pid: child.id(),
            status: None,
            killed_by: None,
            is_over: false,
            stopped_by: None,
            inherited,
            user_ns_before: procfs::reaped_user_and_system_time()[0],
            naming_helper: None,
        })
    }

    /// The CPU time that the program spent outside the kernel. It is known only once every process has ended.
    pub fn user_ns(&self) -> Option<u64> {
        let is_known = self.is_over && self.inherited.is_empty();
        is_known.then(|| procfs::reaped_user_and_system_time()[0] - self.user_ns_before)
    }

    /// Whether [`reap`](Self::reap) would find any.
    pub fn has_ended_child(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(rustix::process::waitid(WaitId::All, options), Ok(Some(_)))
    }

    /// Collects the children that have ended.
    pub fn reap(&mut self, signals: &Signals) -> Vec<EndedChild> {
        let mut ended = Vec::new();
        loop {
            match rustix::process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some((pid, status))) if status.stopped() => {
                    self.stopped_by = status
                        .stopping_signal()
                        .filter(|_| pid.as_raw_pid() as u32 == self.pid)
                        .or(self.stopped_by);
                }
                Ok(Some((pid, status))) => {
                    let child =
                        EndedChild { pid: pid.as_raw_pid() as u32, signal: status.terminating_signal() };
                    if child.pid == self.pid {
                        self.killed_by = child.signal;
                        self.status = status.exit_status().or(child.signal.map(|signal| 128 + signal));
                    }
                    ended.push(child);
                }
                result => {
                    self.is_over = matches!(result, Err(Errno::CHILD))
                        || (self.status.is_some()
                            && !self.inherited.is_empty()
                            && self.members(signals).is_empty());
                    return ended;
                }
            }
        }
    }

    /// Passes a signal on to the program, unless it has had it already, or it is for the recorder as its parent.
    pub fn relay(&self, &Received { number, to_group, sender }: &Received) {
        let in_our_group =
            rustix::process::getpgid(Pid::from_raw(self.pid as i32)) == Ok(rustix::process::getpgrp());
        let is_its_own = sender == self.pid || procfs::ancestors(sender).any(|ancestor| ancestor == self.pid);
        let is_our_limit = (number, sender) == (libc::SIGXCPU, 0);
        if !(is_its_own || is_our_limit || (to_group && in_our_group)) {
            self.send(number);
        }
    }

    /// Passes signals on until the program ends, and gives its status.
    pub fn stand_by(mut self, mut signals: Signals) -> i32 {
        loop {
            self.reap(&signals);
            if let Some(status) = self.status {
                return status;
            }
            let _ = rustix::event::poll(
                &mut [PollFd::from_borrowed_fd(signals.as_fd(), PollFlags::IN)],
                Some(&Timespec { tv_sec: 1, tv_nsec: 0 }),
            );
            while let Some(signal) = signals.next() {
                self.relay(&signal);
            }
        }
    }

    fn send(&self, signal: i32) {
        if self.status.is_none() {
            // SAFETY: it takes only numbers, and the pid is that of a child which has not been reaped.
            unsafe { libc::kill(self.pid as i32, signal) };
        }
    }

    /// Wakes the program, unless whatever woke the recorder has. It may have stopped again since.
    pub fn resume(&self) {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        if procfs::stat(self.pid, self.pid).is_some_and(|stat| stat.state == 'T')
            && matches!(rustix::process::waitid(WaitId::All, options), Ok(None))
        {
            self.send(libc::SIGCONT);
        }
    }

    pub fn members(&self, signals: &Signals) -> Vec<Member> {
        let is_ours = |&pid: &u32| {
            pid == signals.witness_pid() || Some(pid) == self.naming_helper || self.inherited.contains(&pid)
        };
        let read = |pid| {
            procfs::stat(pid, pid).map(|stat| Member { pid, parent: stat.ppid as u32, name: stat.comm })
        };
        let mut others: Vec<_> =
            procfs::pids().into_iter().filter(|pid| !is_ours(pid)).filter_map(read).collect();
        let (mut members, mut parents) = (Vec::new(), vec![std::process::id()]);
        while let Some(parent) = parents.pop() {
            for member in others.extract_if(.., |process| process.parent == parent) {
                parents.push(member.pid);
                members.push(member);
            }
        }
        members
    }
}
