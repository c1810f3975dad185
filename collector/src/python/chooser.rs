//! The thread that finds the interpreters, chooses which threads the readers sample, and starts the readers.

use super::frames::FrameReader;
use super::interpreter::InterpreterFile;
use super::reader::Reader;
use super::shared::{FollowedThread, Problem, PythonProcess, PythonRecord, Request, Shared, lock};
use crate::kernel::{PromptBuffer, PromptSampling, Task};
use crate::options::Options;
use crate::processes::ProcessIdentity;
use crate::procfs::{self, Mapping};
use crossbeam::channel::{Receiver, RecvTimeoutError};
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::{EventfdFlags, eventfd};
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use trace_protocol::python::UnknownVersion;

/// A new thread needs a moment to get its thread state. It is looked at after this long, and then after twice as long
/// each time, up to the second figure.
const FIRST_WAIT: Duration = Duration::from_micros(500);
const LAST_WAIT: Duration = Duration::from_millis(64);
const WAITING_RECORDS_FOR_EACH_CPU: usize = 1024;

/// A thread that may be running Python.
struct Candidate {
    pid: u32,
    frames: FrameReader,
    due: Instant,
    wait: Duration,
}

struct Readers {
    sampling: PromptSampling,
    stop: Arc<OwnedFd>,
    threads: Vec<JoinHandle<()>>,
}

impl Readers {
    fn start(
        (sampling, buffers): (PromptSampling, Vec<PromptBuffer>),
        shared: &Arc<Shared>,
    ) -> io::Result<Self> {
        let (stop, max_waiting) =
            (eventfd(0, EventfdFlags::CLOEXEC)?, WAITING_RECORDS_FOR_EACH_CPU * buffers.len());
        let mut readers = Self { sampling, stop: Arc::new(stop), threads: Vec::new() };
        for buffer in buffers {
            let (shared, stop) = (shared.clone(), readers.stop.clone());
            let run = move || Reader::new(&shared, max_waiting).run(buffer, &stop);
            let builder = std::thread::Builder::new().name("trace-python".into()).stack_size(256 << 10);
            readers.threads.push(builder.spawn(run)?);
        }
        Ok(readers)
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        let _ = rustix::io::write(&*self.stop, &1_u64.to_ne_bytes());
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

pub struct Chooser {
    shared: Arc<Shared>,
    options: Options,
    /// Buffers that were opened before the recording's main ones could take all the locked memory.
    reserved: Option<(PromptSampling, Vec<PromptBuffer>)>,
    readers: Option<Readers>,
    /// By path and inode.
    files: FxHashMap<(PathBuf, u64), Option<Result<InterpreterFile, UnknownVersion>>>,
    /// By tid.
    candidates: FxHashMap<u32, Candidate>,
    /// The pids that have been reported to have a problem.
    given_up: FxHashSet<u32>,
    is_paused: bool,
}

impl Chooser {
    pub fn new(
        shared: Arc<Shared>,
        options: Options,
        reserved: Option<(PromptSampling, Vec<PromptBuffer>)>,
    ) -> Self {
        let (readers, files, candidates, given_up) = Default::default();
        Self { shared, options, reserved, readers, files, candidates, given_up, is_paused: false }
    }

    pub fn run(mut self, requests: &Receiver<Request>) {
        loop {
            let request = match self.candidates.values().map(|candidate| candidate.due).min() {
                Some(due) => requests.recv_deadline(due),
                None => requests.recv().map_err(RecvTimeoutError::from),
            };
            match request {
                Ok(Request::Stop) | Err(RecvTimeoutError::Disconnected) => return,
                Ok(request) => self.handle(request),
                Err(RecvTimeoutError::Timeout) => {}
            }
            self.look_at_candidates();
        }
    }

    fn handle(&mut self, request: Request) {
        match request {
            Request::Mapped(subject, mapped) => self.examine(subject, &mapped),
            Request::Forked { task, parent } => {
                let mut processes = lock(&self.shared.processes);
                if let Some(mut process) = processes.get(&parent.pid).cloned() {
                    process.subject.pid = task.pid;
                    processes.entry(task.pid).or_insert(process);
                }
                drop(processes);
                self.consider(task);
            }
            Request::Consider(task) => self.consider(task),
            Request::Leave(tid) => self.leave(tid),
            Request::Forget(pid) => {
                lock(&self.shared.processes).remove(&pid);
                self.given_up.remove(&pid);
                self.candidates.retain(|_, candidate| candidate.pid != pid);
                let followed = lock(&self.shared.followed).clone();
                for (tid, _) in followed.into_iter().filter(|(_, thread)| lock(thread).pid == pid) {
                    self.leave(tid);
                }
            }
            Request::SetPaused(is_paused) => {
                self.is_paused = is_paused;
                let followed = lock(&self.shared.followed).clone();
                followed.values().for_each(|thread| lock(thread).timers.set_enabled(!is_paused));
            }
            Request::Stop => {}
        }
    }

    fn examine(&mut self, subject: ProcessIdentity, mapped: &Mapping) {
        let pid = subject.pid;
        let file = self.files.entry((mapped.path.clone(), mapped.inode));
        match file.or_insert_with(|| InterpreterFile::read(pid, &mapped.path)) {
            None => {}
            &mut Some(Err(version)) => self.give_up(subject, Problem::Version(version)),
            Some(Ok(file)) => {
                let Some(interpreter) = file.at(mapped) else { return };
                // An extension may load the library beside a program that has the interpreter built in.
                lock(&self.shared.processes).entry(pid).or_insert(PythonProcess { subject, interpreter });
                procfs::tids(pid).into_iter().for_each(|tid| self.consider(Task { pid, tid }));
            }
        }
    }

    fn give_up(&mut self, subject: ProcessIdentity, problem: Problem) {
        if self.given_up.insert(subject.pid) {
            lock(&self.shared.problems).push((subject, problem));
        }
    }

    fn consider(&mut self, Task { pid, tid }: Task) {
        let interpreter = lock(&self.shared.processes).get(&pid).map(|process| process.interpreter);
        let is_settled = self.given_up.contains(&pid) || lock(&self.shared.followed).contains_key(&tid);
        if let Some(interpreter) = interpreter.filter(|_| !is_settled) {
            self.candidates.entry(tid).or_insert_with(|| Candidate {
                pid,
                frames: FrameReader::new(interpreter, pid, tid),
                due: Instant::now() + FIRST_WAIT,
                wait: FIRST_WAIT,
            });
        }
    }

    fn look_at_candidates(&mut self) {
        let now = Instant::now();
        let due: Vec<_> = self.candidates.extract_if(|_, candidate| candidate.due <= now).collect();
        for (tid, Candidate { pid, mut frames, wait, .. }) in due {
            let problem = if frames.has_thread_state() {
                let error = self.follow(Task { pid, tid }, frames).err();
                error.filter(|error| error.raw_os_error() != Some(libc::ESRCH)).map(Problem::NoTimers)
            } else if frames.is_denied() {
                Some(Problem::Denied)
            } else {
                if wait < LAST_WAIT {
                    self.candidates.insert(tid, Candidate { pid, frames, due: now + wait, wait: 2 * wait });
                }
                None
            };
            let subject = || lock(&self.shared.processes).get(&pid).map(|process| process.subject.clone());
            if let Some((problem, subject)) = problem.and_then(|problem| Some((problem, subject()?))) {
                self.give_up(subject, problem);
            }
        }
    }

    fn follow(&mut self, Task { pid, tid }: Task, frames: FrameReader) -> io::Result<()> {
        let readers = match &mut self.readers {
            Some(readers) => readers,
            none => {
                let buffers = self.reserved.take().map_or_else(|| PromptSampling::open(&self.options), Ok)?;
                none.insert(Readers::start(buffers, &self.shared)?)
            }
        };
        let timers = readers.sampling.timers_for(tid, self.shared.period_ns.load(Relaxed))?;
        let thread =
            Arc::new(Mutex::new(FollowedThread { pid, timers, frames, misses: 0, skips: 0, owed_ns: 0 }));
        lock(&self.shared.followed).insert(tid, thread.clone());
        lock(&thread).timers.set_enabled(!self.is_paused);
        self.announce(tid, true);
        Ok(())
    }

    fn leave(&mut self, tid: u32) {
        self.candidates.remove(&tid);
        // Its timers are closed once the lock is free again, since that is slow.
        let thread = lock(&self.shared.followed).remove(&tid);
        if thread.is_some() {
            self.announce(tid, false);
        }
    }

    fn announce(&self, tid: u32, is_followed: bool) {
        lock(&self.shared.records)
            .push((self.shared.clock.now(), PythonRecord::Followed { tid, is_followed }));
    }
}
