//! What the pipeline, the chooser and the readers pass to each other.

use super::frames::FrameReader;
use super::interpreter::Interpreter;
use crate::clock::Clock;
use crate::kernel::{Loss, Task, ThreadTimers};
use crate::output::Catalog;
use crate::processes::ProcessIdentity;
use crate::procfs::Mapping;
use crate::stacks::OwnedStackCapture;
use crossbeam::channel::Sender;
use rustc_hash::FxHashMap;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use trace_format::Nanos;
use trace_protocol::python::UnknownVersion;

/// Something for the chooser to act on.
pub enum Request {
    /// A process has mapped the code of a file that may be an interpreter.
    Mapped(ProcessIdentity, Mapping),
    Forked {
        task: Task,
        parent: Task,
    },
    /// The thread may have begun to run Python.
    Consider(Task),
    /// The thread has ended, or no longer runs Python.
    Leave(u32),
    /// The process has ended, or runs another program.
    Forget(u32),
    SetPaused(bool),
    Stop,
}

/// Something for the pipeline, which takes these in order of time.
pub enum PythonRecord {
    /// From now on the thread is, or is no longer, sampled by the readers.
    Followed {
        tid: u32,
        is_followed: bool,
    },
    Sample {
        task: Task,
        cpu: u32,
        weight_ns: u64,
        capture: OwnedStackCapture,
        /// When the reader came to it.
        read_at: Nanos,
        /// The thread had run on by then, so it has no Python frames.
        is_late: bool,
    },
    /// The reader came late, so the next sample stands for this one too.
    Skipped {
        tid: u32,
        read_at: Nanos,
    },
    Loss(Loss),
}

/// Why a process's samples have no Python frames.
pub enum Problem {
    Version(UnknownVersion),
    /// Its memory may not be read.
    Denied,
    /// The readers' buffers or a thread's timers could not be opened.
    NoTimers(io::Error),
}

pub struct FollowedThread {
    pub pid: u32,
    pub timers: ThreadTimers,
    pub frames: FrameReader,
    /// How many samples in a row have had no Python frames.
    pub misses: u32,
    /// How many samples in a row have been skipped, and the CPU time that no sample stands for yet.
    pub skips: u32,
    pub owed_ns: u64,
}

#[derive(Clone)]
pub struct PythonProcess {
    pub subject: ProcessIdentity,
    pub interpreter: Interpreter,
}

pub struct Shared {
    pub clock: Clock,
    pub catalog: Catalog,
    pub requests: Sender<Request>,
    pub period_ns: AtomicU64,
    /// By pid.
    pub processes: Mutex<FxHashMap<u32, PythonProcess>>,
    /// By tid.
    pub followed: Mutex<FxHashMap<u32, Arc<Mutex<FollowedThread>>>>,
    pub records: Mutex<Vec<(Nanos, PythonRecord)>>,
    /// How many samples were dropped because too many were waiting for the pipeline.
    pub dropped: AtomicU64,
    pub problems: Mutex<Vec<(ProcessIdentity, Problem)>>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    /// It is ignored once the chooser has stopped.
    pub fn request(&self, request: Request) {
        let _ = self.requests.send(request);
    }
}
