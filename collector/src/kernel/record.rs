//! What the kernel reports, whether through a perf event or a BPF program.

use crate::procfs::Mapping;
use crate::registers::Registers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadState {
    Running,
    Blocked,
    /// Woken, and not yet running.
    Runnable,
    Preempted,
}

/// A change to the tree of processes, which perf calls a side-band record.
#[derive(Clone, Debug, PartialEq)]
pub enum TaskRecord {
    /// A new process or thread.
    Fork {
        task: Task,
        parent: Task,
    },
    Exit {
        task: Task,
    },
    Exec {
        task: Task,
        name: String,
    },
    Rename {
        task: Task,
        name: String,
    },
    Map {
        pid: u32,
        mapped: Mapping,
    },
}

/// It points into the kernel's buffer, so nothing is copied unless it has to wait.
pub struct Sample<'a> {
    pub task: Task,
    /// The CPU time that it stands for.
    pub weight_ns: u64,
    /// The kernel's call chain, leaf first. It includes the `PERF_CONTEXT_` markers that separate kernel and user
    /// addresses.
    pub chain: &'a [u64],
    /// The user-space registers, to unwind from.
    pub registers: Option<&'a Registers>,
    /// From the stack pointer upwards.
    pub stack: &'a [u64],
}

/// Which kinds of record a buffer carries, and so which are lost while it is full.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BufferContents {
    pub task_records: bool,
    pub switches: bool,
}

/// Receives the kernel's records in order of time. Each time is on CLOCK_MONOTONIC.
pub trait Visitor {
    fn switch(&mut self, time: u64, cpu: u32, task: Task, to: ThreadState);
    /// `by` is `None` for an interrupt.
    fn wake(&mut self, time: u64, tid: u32, by: Option<Task>);
    fn sample(&mut self, time: u64, cpu: u32, sample: Sample);
    /// A thread is about to leave its CPU, with this stack.
    fn leaving(&mut self, _time: u64, _sample: Sample) {}
    /// `by` is the thread that was running, which need not be the one that the record is about.
    fn task(&mut self, time: u64, cpu: u32, by: Task, record: TaskRecord);
    fn loss(&mut self, time: u64, loss: Loss);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// A buffer filled up, and records may be missing from now until the next `Recovered`.
    Overflow(BufferContents),
    Recovered(BufferContents),
    /// How many records were dropped since the last `Overflow`.
    Dropped(u64),
    /// How many stacks of threads that were leaving their CPUs were dropped.
    DroppedStacks(u64),
    /// The kernel left out at least one sample, to bound the time that it spends on them.
    Throttled,
}
