//! The stacks at which threads block, taken by the kernel as each leaves its CPU. They stand in for the agent's blocking calls
//! in a process that has no agent.

use crate::kernel::Task;
use crate::output::EventSink;
use crate::processes::Process;
use crate::procfs;
use crate::registers::Registers;
use crate::stacks::{OwnedStackCapture, StackCapture, StackEvent, StackResolver};
use rustc_hash::FxHashMap;
use trace_format::{Class, Kind, Nanos};
use trace_ringbuf::Site;
use trace_vocabulary::{ApiKind, Description, Source};

/// A shorter wait is not kept.
const SHORTEST_NS: u64 = 80_000;
const STACK_WORDS: usize = 4096;

/// Readers treat these events as the calls of an API.
pub const DESCRIPTION: Description = Description {
    name: Source::Blocked.name(),
    title: "system",
    kind: ApiKind::Blocking,
    ..Description::DEFAULT
};

#[derive(Default)]
pub struct BlockedThreads {
    /// By tid: the threads that have left their CPUs, with their pids, when that was, and their stacks.
    waiting: FxHashMap<u32, (u32, Nanos, OwnedStackCapture)>,
    /// By pid: when the agent had been loaded into a running process. It sees no call that began before then.
    pub agent_since: FxHashMap<u32, Nanos>,
}

impl BlockedThreads {
    pub fn begin(&mut self, task: Task, at: Nanos, capture: StackCapture) {
        self.waiting.insert(task.tid, (task.pid, at, capture.copy()));
    }

    /// For a thread that was blocked before the recording began. Only its stack pointer and its place are known.
    pub fn begin_from_procfs(&mut self, task: Task, at: Nanos) {
        let Some(entry) = procfs::kernel_entry(task.pid, task.tid) else { return };
        let registers = Registers::of_site(Site { pc: entry.pc, sp: entry.sp, fp: 0 });
        let stack = procfs::memory(task.pid, entry.sp, STACK_WORDS, &mut Vec::new());
        self.begin(
            task,
            at,
            StackCapture { registers: Some(&registers), stack: &stack, ..StackCapture::default() },
        );
    }

    /// For a thread that was only preempted.
    pub fn cancel(&mut self, tid: u32) {
        self.waiting.remove(&tid);
    }

    /// After records were lost, any of them may have woken unseen.
    pub fn cancel_all(&mut self) {
        self.waiting.clear();
    }

    /// The pid and the stack of a wait that is long enough to keep.
    pub fn end(&mut self, tid: u32, at: Nanos) -> Option<(u32, Nanos, OwnedStackCapture)> {
        self.waiting.remove(&tid).filter(|&(_, since, _)| at.since(since) >= SHORTEST_NS)
    }

    pub fn tids(&self) -> Vec<u32> {
        self.waiting.keys().copied().collect()
    }
}

pub fn write(
    (process, tid): (&Process, u32),
    (start, end, open): (Nanos, Nanos, bool),
    capture: StackCapture,
    stacks: &mut StackResolver,
    sink: &mut EventSink,
) {
    let track = sink.catalog.add_track(
        process.threads.owner(process.threads.get(tid)),
        Kind::CALL,
        Source::Blocked,
        "",
    );
    let label = sink.catalog.label(Source::BLOCKED_LABEL, Class::PLAIN, &[]);
    let event = StackEvent { track, label, start, end: Some(end), open };
    stacks.add(event, &[], capture, (process.maps.spaces(), process.maps.published()), sink);
    sink.tally.blocked += 1;
}
