//! One CPU's reader, which adds Python frames to each sample as soon as it is taken.

use super::shared::{PythonRecord, Request, Shared, lock};
use crate::kernel::{Loss, PromptBuffer, Sample, Task, TaskRecord, ThreadState, Visitor};
use crate::priority;
use crate::registers::SP;
use crate::stacks::StackCapture;
use rustix::event::{PollFd, PollFlags};
use std::mem::take;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;
use trace_format::Nanos;

/// A reader that comes within this time has preempted the thread. After it, the native stack must show no change.
const PROMPT_NS: u64 = 200_000;
/// How many words at the top of the native stack are compared.
const WORDS_COMPARED: usize = 64;
/// After this many samples in a row with no Python frames, a thread goes back to ordinary sampling.
const MAX_MISSES: u32 = 4;
/// The most samples in a row that are skipped because the reader came later than usual.
const MAX_SKIPS: u32 = 2;

/// Estimates how long the reader takes to arrive when it preempts the thread at once.
///
/// An ordinary user's reader fails to do that when the thread is in the last 100 µs of its time slice, which is about one
/// time in fifteen. The thread then runs on for a moment. That does not depend on its code, so skipping such samples
/// biases nothing.
struct UsualDelay(u64);

impl UsualDelay {
    /// Whether this delay is well over the usual one. The estimate settles at the median.
    fn is_exceeded_by(&mut self, delay_ns: u64) -> bool {
        let (usual, step) = (self.0, self.0 / 32 + 1);
        self.0 = if delay_ns > usual { (usual + step).min(PROMPT_NS) } else { usual.saturating_sub(step) };
        delay_ns > usual + usual / 2
    }
}

pub struct Reader<'a> {
    shared: &'a Shared,
    /// The most records that may wait for the pipeline.
    max_waiting: usize,
    usual_delay: UsualDelay,
}

impl<'a> Reader<'a> {
    pub fn new(shared: &'a Shared, max_waiting: usize) -> Self {
        Self { shared, max_waiting, usual_delay: UsualDelay(PROMPT_NS / 4) }
    }

    fn pass_on(&self, at: Nanos, record: PythonRecord) {
        let mut records = lock(&self.shared.records);
        if records.len() < self.max_waiting {
            records.push((at, record));
        } else if matches!(record, PythonRecord::Sample { .. }) {
            self.shared.dropped.fetch_add(1, Relaxed);
        }
    }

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
        thread.owed_ns += thread.timers.after_sample(cpu, shared.period_ns.load(Relaxed));
        if self.usual_delay.is_exceeded_by(read_at.since(at)) && thread.skips < MAX_SKIPS {
            thread.skips += 1;
            return self.pass_on(at, PythonRecord::Skipped { tid: task.tid, read_at });
        }
        let (weight_ns, _) = (take(&mut thread.owed_ns), take(&mut thread.skips));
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
        let capture = StackCapture { chain, registers, stack, interpreter: &frames }.copy();
        self.pass_on(at, PythonRecord::Sample { task, cpu, weight_ns, capture, read_at, is_late });
    }

    /// The pipeline learns of a fork too, but may be asleep for longer than a worker lives.
    fn task(&mut self, _time: u64, _cpu: u32, _by: Task, record: TaskRecord) {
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

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_delays_that_stand_out_are_too_long_on_a_quick_machine_or_a_slow_one() {
        for usual in [4000, 90_000] {
            let mut estimate = super::UsualDelay(50_000);
            let delay = |number: u64| {
                if number.is_multiple_of(15) { 2 * usual } else { usual + number % 7 * usual / 50 }
            };
            let verdicts = (0..450).map(|number| (number, estimate.is_exceeded_by(delay(number))));
            let late: Vec<_> = verdicts.filter(|&(number, is_late)| is_late && number >= 400).collect();
            assert_eq!(late, [(405, true), (420, true), (435, true)]);
        }
    }
}
