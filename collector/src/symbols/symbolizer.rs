//! What the recorder calls to have addresses named. After `start`, nothing here waits for a file.

use super::code::Code;
use super::dispatch::{Answer, Command, Dispatcher};
use super::helper::Helper;
use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use rustix::event::{EventfdFlags, eventfd};
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use trace_format::LocationId;

const MAX_WAIT: Duration = Duration::from_millis(50);
/// The parsers recurse, so the thread gets the stack that the helper usually has.
const STACK_BYTES: usize = 8 << 20;

/// Dropping it ends the helper process, whose CPU time then counts among that of the recorder's children.
pub struct Symbolizer {
    /// `None` only while this is being dropped.
    commands: Option<Sender<Command>>,
    doorbell: Arc<OwnedFd>,
    answers: Receiver<Vec<Answer>>,
    helper: Option<Arc<Helper>>,
    unanswered: u64,
}

impl Symbolizer {
    /// Call it on the main thread, after blocking signals and before starting any other thread or opening any perf
    /// event, since it forks. `folders` are searched for debug files.
    pub fn start(folders: Vec<PathBuf>) -> io::Result<Self> {
        let doorbell = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        // At the limit on processes there is no helper, and names wait until they are urgent.
        let forked = Helper::fork(&folders).ok().map(|(helper, client)| (Arc::new(helper), client));
        let helper = forked.as_ref().map(|(helper, _)| helper.clone());
        let ((commands, received), (answered, answers)) = (unbounded(), unbounded());
        let symbolizer =
            Self { commands: Some(commands), doorbell: doorbell.clone(), answers, helper, unanswered: 0 };
        let thread = std::thread::Builder::new().name("trace-symbols".into()).stack_size(STACK_BYTES);
        thread.spawn(move || Dispatcher::new(received, doorbell, answered, folders, forked).run())?;
        Ok(symbolizer)
    }

    /// Each address gets one [`Answer::Functions`].
    pub fn ask(&mut self, code: Arc<Code>, addresses: Vec<(LocationId, u64)>) {
        let count = addresses.len() as u64;
        if count > 0 && self.send(Command::Ask(code, addresses)) {
            self.unanswered += count;
        }
    }

    /// Makes every request so far urgent, even if answering it takes a CPU from the program.
    pub fn hurry(&mut self) {
        if self.unanswered > 0 {
            self.send(Command::Hurry);
        }
    }

    /// Returns false if the thread has ended.
    fn send(&self, command: Command) -> bool {
        let is_sent = self.commands.as_ref().is_some_and(|commands| commands.send(command).is_ok());
        self.wake_thread();
        is_sent
    }

    fn wake_thread(&self) {
        let _ = rustix::io::write(&self.doorbell, &1_u64.to_ne_bytes());
    }

    /// The answers that are ready. With `wait`, if some are due and none is ready, it waits up to 50 ms for one.
    pub fn answers(&mut self, wait: bool) -> Vec<Answer> {
        let timeout = if wait && self.unanswered > 0 { MAX_WAIT } else { Duration::ZERO };
        let mut answers = match self.answers.recv_timeout(timeout) {
            Ok(answers) => answers,
            Err(RecvTimeoutError::Timeout) => return Vec::new(),
            // The thread has panicked, and the recording must still end.
            Err(RecvTimeoutError::Disconnected) => {
                self.unanswered = 0;
                return Vec::new();
            }
        };
        answers.extend(self.answers.try_iter().flatten());
        self.unanswered -=
            answers.iter().filter(|answer| matches!(answer, Answer::Functions(..))).count() as u64;
        answers
    }

    /// How many addresses have been asked about, whose answers have not been taken.
    pub fn unanswered(&self) -> u64 {
        self.unanswered
    }

    /// The helper is a child of the recorder, and must not be mistaken for one of the program's processes.
    pub fn helper_pid(&self) -> Option<u32> {
        self.helper.as_ref().map(|helper| helper.pid())
    }

    pub fn helper_cpu_ns(&self) -> u64 {
        self.helper.as_ref().map_or(0, |helper| helper.cpu_time().as_nanos() as u64)
    }
}

impl Drop for Symbolizer {
    fn drop(&mut self) {
        self.commands = None;
        self.wake_thread();
        if let Some(helper) = &self.helper {
            helper.stop();
        }
    }
}
