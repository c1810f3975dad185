//! Keeps a thread to the CPU time that nothing else wants.

#![allow(unsafe_code)]

use rustix::process::{Pid, getpriority_process, setpriority_process};

pub struct Background(Pid);

impl Background {
    /// `None` without the privilege to raise a priority, which leaving `SCHED_IDLE` takes. On a busy machine the end of a
    /// recording could then wait minutes for the thread.
    pub fn of_this_thread() -> Option<Self> {
        let (tid, usual) = (rustix::thread::gettid(), getpriority_process(None).ok()?);
        setpriority_process(Some(tid), usual - 1).ok().map(|()| Self(tid))
    }

    /// It has its usual share of the CPU while someone `is_waiting` for it.
    pub fn set_awaited(&self, is_waiting: bool) {
        // Unlike a high nice value, this policy also leaves a CPU counted as free for a thread that wakes.
        let policy = if is_waiting { libc::SCHED_OTHER } else { libc::SCHED_IDLE };
        // SAFETY: it only reads the parameter.
        unsafe {
            libc::sched_setscheduler(self.0.as_raw_pid(), policy, &libc::sched_param { sched_priority: 0 })
        };
    }
}
