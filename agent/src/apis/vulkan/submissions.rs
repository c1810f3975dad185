//! Handles submits, presents and waits. Each batch of a submit is timed between two small command buffers of ours.

use super::batch::Batch;
use super::chain::array;
use super::device::{self, Device};
use super::generated::*;
use super::marks::{BLOCK, Mark};
use super::pending;
use super::queue::{Bracket, Submission};
use crate::gpu::{self, Launch};
use crate::hook::Invocation;
use crate::{clock, sys, thread};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_ringbuf::{Args, Status, Work};
use trace_vocabulary::Api;

impl Device {
    fn bracket(&mut self, family: u32) -> Option<Bracket> {
        self.spares.brackets.entry(family).or_default().pop().or_else(|| {
            let queries = self.driver.query_pool(2)?;
            let [start, end] = [0, 1].map(|place| {
                self.driver.buffer(family, |driver, buffer| {
                    driver.reset(buffer, (queries, place), 1);
                    driver.stamp(buffer, (queries, place), place == 1);
                })
            });
            Some(Bracket { buffers: [start?, end?], queries })
        })
    }

    fn resetter(&mut self, family: u32, block: usize) -> Option<usize> {
        self.spares.resetters.get(&(family, block)).copied().or_else(|| {
            let made =
                self.driver.buffer(family, |driver, buffer| driver.reset(buffer, (block, 0), BLOCK))?;
            self.spares.resetters.insert((family, block), made);
            Some(made)
        })
    }

    /// Adds the marks of a batch, which has no times without a `bracket`. Gives the blocks to reset first.
    fn add_batch(&mut self, to: &mut Submission, buffers: &[usize], bracket: Option<Bracket>) -> Vec<usize> {
        let (work, query) = (Work::Submit, |place| bracket.map(|bracket| (bracket.queries, place)));
        let (name, mut unreset) = (Some(self.name_of(buffers[0], "[Vulkan submit]")), Vec::new());
        to.marks.push(Mark { work, name, query: query(0) });
        for &handle in buffers {
            let recording = self.recording(handle);
            let blocks = [&recording.blocks[..], &recording.borrowed].concat();
            // A query holds one result, so of a buffer that is pending twice, only the last run can be read.
            to.give_up(&blocks);
            let marks = recording.marks.iter().cloned();
            to.marks.extend(marks.map(|mark| Mark { query: bracket.and(mark.query), ..mark }));
            unreset.extend(&recording.unreset);
            let has_finished = !recording.is_simultaneous;
            pending::read_before_reuse(self, &blocks, has_finished);
            to.last_batch_blocks.extend(&blocks);
            to.blocks.extend(blocks);
        }
        to.marks.push(Mark { work, name: None, query: query(1) });
        to.brackets.extend(bracket);
        unreset
    }

    /// Puts our command buffers around each of `batches`, and makes their submission pending. Gives the longer lists
    /// of buffers that they now point to, or `None` if there is nothing to time.
    ///
    /// # Safety
    /// The batches must be valid.
    unsafe fn prepare<B: Batch>(
        &mut self,
        queue: VkQueue,
        batches: &mut [B],
        fence: VkFence,
    ) -> Option<Vec<Vec<B::Entry>>> {
        let family = self.queues.get(&queue)?.family;
        if self.driver.mask(family) == 0 {
            report_untimed(family);
            return None;
        }
        let (mut submission, mut unreset, mut lists) = (Submission::default(), Vec::new(), Vec::new());
        for batch in batches {
            // SAFETY: the caller vouches for the batch.
            let (given, can_grow) = unsafe { (batch.entries().to_vec(), batch.can_grow()) };
            submission.last_batch_blocks.clear();
            if given.is_empty() {
                continue;
            }
            let bracket = if can_grow { self.bracket(family) } else { None };
            unreset.extend(self.add_batch(
                &mut submission,
                &given.iter().map(B::buffer_of).collect::<Vec<_>>(),
                bracket,
            ));
            if let Some(Bracket { buffers: [start, end], .. }) = bracket {
                let list = [vec![B::entry_for(start)], given, vec![B::entry_for(end)]].concat();
                batch.set_entries(&list);
                lists.push(list);
            }
        }
        if submission.marks.is_empty() {
            return None;
        }
        let resetters: Vec<_> = unreset.iter().filter_map(|&block| self.resetter(family, block)).collect();
        if !resetters.is_empty() && !self.driver.run(queue, &resetters) {
            submission.give_up(&unreset);
        }
        // It is pending from now, since another thread may see it finish before the call returns.
        let submission =
            Submission { programs_fence: fence, submitted_ns: sys::monotonic_ns(), ..submission };
        self.queues.get_mut(&queue)?.pending.push_back(submission);
        Some(lists)
    }
}

fn report_untimed(family: u32) {
    static TOLD: AtomicU64 = AtomicU64::new(0);
    let bit = 1 << (family % 64);
    if TOLD.fetch_or(bit, Relaxed) & bit == 0 {
        let detail = format_args!(
            "queue family {family} has no timestamps or can only copy, so its submits have no GPU times"
        );
        thread::report_status(Api::Vulkan, Status::NoTimestamps, detail);
    }
}

/// Handles `vkQueueSubmit` or `vkQueueSubmit2`, whichever takes a `B`.
pub unsafe fn submit<B: Batch>(call: &mut Invocation) -> usize {
    let [queue, count, given, fence, ..] = call.args;
    // SAFETY: those are the function's arguments. Our copies of the batches, and their lists, outlive the call.
    unsafe {
        let mut batches = array(given as *const B, count as u32).to_vec();
        let prepared = device::with(call, |device| {
            pending::collect(device, 0, |_| true);
            device.prepare(queue, &mut batches, fence)
        });
        let Some(_lists) = prepared.flatten() else { return call.recorded() };
        call.args[2] = batches.as_ptr() as usize;
        let returned = call.timed();
        let launch = returned.start().and_then(|start| Launch::new(Api::Vulkan, start, returned.end));
        let mut buffer = [0; 2];
        let result =
            returned.record(launch.map_or(Args::default(), |launch| launch.args(&mut buffer).finish()));
        device::with(call, |device| {
            pending::follow_with_fence(device, queue, result as i32 == VK_SUCCESS, launch)
        });
        result
    }
}

pub unsafe fn present(call: &mut Invocation) -> usize {
    let began = clock::now();
    // SAFETY: the arguments are unchanged, and the second is that struct.
    unsafe {
        let (result, info) = (call.recorded(), call.argument::<VkPresentInfoKHR>(1));
        for &swapchain in array(info.pSwapchains, info.swapchainCount) {
            gpu::present(Api::Vulkan, swapchain as u64, began);
        }
        result
    }
}

/// Records a wait and collects. If it succeeded, the submissions that it `covers` on each queue, and those
/// ahead of them, had finished when it returned.
///
/// # Safety
/// The first argument must be a device or a queue.
unsafe fn wait(call: &mut Invocation, covers: impl Fn(usize, &Submission) -> bool) -> usize {
    let began = clock::now();
    // SAFETY: the arguments are unchanged.
    let returned = unsafe { call.timed() };
    let (end, result) = (returned.end, returned.record(Args::default()));
    let collect = |device: &mut Device| {
        for (&handle, queue) in device.queues.iter_mut().filter(|_| result as i32 == VK_SUCCESS) {
            let is_covered = |submission: &Submission| {
                submission.followed.is_some_and(|(_, launch)| launch.returned.0 <= began.0)
                    && covers(handle, submission)
            };
            for submission in queue.pending.iter_mut().rev().skip_while(|last| !is_covered(last)) {
                submission.waited.get_or_insert(end);
            }
        }
        pending::collect(device, 0, |_| true);
    };
    // SAFETY: the caller vouches for the handle.
    unsafe { device::with(call, collect) };
    result
}

pub unsafe fn wait_idle<const WHOLE_DEVICE: bool>(call: &mut Invocation) -> usize {
    let waited = call.args[0];
    // SAFETY: the first argument is a device or a queue.
    unsafe { wait(call, |queue, _| WHOLE_DEVICE || queue == waited) }
}

pub unsafe fn wait_for_fences(call: &mut Invocation) -> usize {
    let (count, fences, all) =
        (call.args[1] as u32, call.args[2] as *const VkFence, call.args[3] as u32 != 0);
    // SAFETY: the first argument is a device, and there are that many fences.
    unsafe {
        let fences = array(fences, count);
        wait(call, |_, submission| (all || count == 1) && fences.contains(&submission.programs_fence))
    }
}

pub unsafe fn wait_for_semaphores(call: &mut Invocation) -> usize {
    // SAFETY: the first argument is a device.
    unsafe { wait(call, |_, _| false) }
}
