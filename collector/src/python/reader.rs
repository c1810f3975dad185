//! One CPU's reader, which adds Python frames to each sample as soon as it is taken.

use super::shared::{PythonRecord, Request, Shared, lock};
use crate::kernel::{Loss, PromptBuffer, Sample, Task, TaskRecord, ThreadState, Visitor};
use crate::priority;
use crate::registers::SP;
use crate::stacks::StackCapture;
use rustix::event::{PollFd, PollFlags};
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;

/// A reader that comes within this time has preempted the thread. After it, the native stack must show no change.
const PROMPT_NS: u64 = 200_000;
/// How many words at the top of the native stack are compared.
const WORDS_COMPARED: usize = 64;
/// After this many samples in a row with no Python frames, a thread goes back to ordinary sampling.
const MAX_MISSES: u32 = 4;

pub struct Reader<'a> {
    pub shared: &'a Shared,
    /// The most records that may wait for the pipeline.
    pub max_waiting: usize,
}

impl Reader<'_> {
    /// Runs until `stop` becomes readable.
    pub fn run(mut self, mut buffer: PromptBuffer, stop: &OwnedFd) {
        priority::preempt_on(buffer.cpu());
        loop {
            let mut inputs = [
                PollFd::new(stop, PollFlags::IN),
                PollFd::from_borrowed_fd(buffer.descriptor(), PollFlags::IN),
            ];
            let _ = rustix::event::poll(&mut inputs, None);
            let is_over = !inputs[0].revents().is_empty() || inputs[1].revents().contains(PollFlags::HUP);
            buffer.drain(&mut self);
            if is_over {
                return;
            }
        }
    }
}

impl Visitor for Reader<'_> {
    fn sample(&mut self, time: u64, cpu: u32, sample: Sample) {
        let (shared, Sample { task, chain, registers, stack, .. }) = (self.shared, sample);
        let Some(thread) = lock(&shared.followed).get(&task.tid).cloned() else { return };
        let (at, read_at, thread) = (shared.clock.of_kernel(time), shared.clock.now(), &mut *lock(&thread));
        let mut frames = thread.frames.read(&shared.catalog);
        thread.misses = if frames.is_empty() { thread.misses + 1 } else { 0 };
        if thread.misses == MAX_MISSES {
            shared.request(Request::Leave(task.tid));
        }
        let mut has_stood_still = || {
            let (top, sp) = (&stack[..stack.len().min(WORDS_COMPARED)], registers?.value(SP)?);
            Some(thread.frames.had_on_stack(sp, top))
        };
        let is_late = read_at.since(at) > PROMPT_NS && !frames.is_empty() && has_stood_still() != Some(true);
        if is_late {
            frames.clear();
        }
        let weight_ns = thread.timers.after_sample(cpu, shared.period_ns.load(Relaxed));
        let capture = StackCapture { chain, registers, stack, interpreter: &frames }.copy();
        let mut records = lock(&shared.records);
        if records.len() < self.max_waiting {
            records.push((at, PythonRecord::Sample { task, cpu, weight_ns, capture, read_at, is_late }));
        } else {
            shared.dropped.fetch_add(1, Relaxed);
        }
    }

    /// The pipeline learns of a fork too, but may be asleep for longer than a worker lives.
    fn task(&mut self, _time: u64, _cpu: u32, record: TaskRecord) {
        if let TaskRecord::Fork { task, parent } = record {
            self.shared.request(Request::Forked { task, parent });
        }
    }

    fn loss(&mut self, time: u64, loss: Loss) {
        lock(&self.shared.records).push((self.shared.clock.of_kernel(time), PythonRecord::Loss(loss)));
    }

    fn switch(&mut self, _time: u64, _cpu: u32, _task: Task, _to: ThreadState) {}

    fn wake(&mut self, _time: u64, _tid: u32, _by: Option<Task>) {}
}
