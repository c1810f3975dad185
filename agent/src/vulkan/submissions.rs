//! Times each batch of a submit, between two small command buffers of ours, and collects every stamp in it.
//!
//! A fence of ours follows each submit. A query's availability would not do instead: until its reset has
//! run, it still shows its previous use.

use super::device::{self, Device};
use super::marks::{BLOCK, Mark};
use super::queue::Submission;
use super::{chain, field};
use crate::gpu::{self, Launch};
use crate::hook::Invocation;
use crate::{settings, sys};
use std::collections::BTreeMap;
use trace_ringbuf::{Args, Work};
use trace_vocabulary::Api;

const DEVICE_GROUP_SUBMIT: u32 = 1_000_060_005;
const PROTECTED_SUBMIT: u32 = 1_000_145_000;
const BUFFER_SUBMIT_INFO: usize = 1_000_314_006;
/// When the program knows that a buffer has finished, our fence is about to be signalled too.
const GRACE_NS: usize = 50_000_000;

/// Two command buffers, which stamp the two queries of a pool.
#[derive(Clone, Copy)]
pub struct Bracket {
    buffers: [usize; 2],
    queries: usize,
}

/// Objects of ours that are ready for use.
#[derive(Default)]
pub struct Spares {
    pub blocks: Vec<usize>,
    fences: Vec<usize>,
    /// By queue family.
    brackets: BTreeMap<u32, Vec<Bracket>>,
    /// By queue family and block: a command buffer that resets it.
    resetters: BTreeMap<(u32, usize), usize>,
}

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
            self.settle(&blocks, has_finished);
            to.blocks.extend(blocks);
        }
        to.marks.push(Mark { work, name: None, query: query(1) });
        to.brackets.extend(bracket);
        unreset
    }

    /// Reads the stamps in `blocks` before they are overwritten, or gives them up.
    pub fn settle(&mut self, blocks: &[usize], has_finished: bool) {
        if !blocks.is_empty() {
            self.collect(GRACE_NS, |submission| {
                (has_finished || submission.waited.is_some()) && submission.uses(blocks)
            });
            let pending = self.queues.values_mut().flat_map(|queue| &mut queue.pending);
            pending.for_each(|submission| submission.give_up(blocks));
        }
    }

    /// Reports the `wanted` submissions that finish within `patience_ns`, and those ahead of them.
    pub fn collect(&mut self, patience_ns: usize, wanted: impl Fn(&Submission) -> bool) {
        for (handle, queue) in &mut self.queues {
            let name =
                self.names.get(handle).filter(|name| !name.is_empty()).map_or(&b"queue"[..], |name| name);
            for _ in 0..queue.pending.iter().rposition(&wanted).map_or(0, |last| last + 1) {
                let finished =
                    queue.pending[0].followed.filter(|&(fence, _)| self.driver.wait(fence, patience_ns));
                let Some((fence, launch)) = finished else { break };
                let submission = queue.pending.pop_front().unwrap_or_default();
                queue.report(&submission, launch, name, &self.driver);
                self.spares.fences.push(fence);
                self.spares.brackets.entry(queue.family).or_default().extend(submission.brackets);
            }
        }
    }

    /// Follows the last submission to a queue with a fence, now that the driver has `taken` it, or drops it.
    fn follow(&mut self, handle: usize, taken: bool, launch: Option<Launch>) -> Option<()> {
        let queue = self.queues.get_mut(&handle)?;
        let submission = queue.pending.pop_back()?;
        if !taken {
            self.spares.brackets.entry(queue.family).or_default().extend(submission.brackets);
            return None;
        }
        // Spans that cannot be followed stay in flight, and so are counted.
        gpu::in_flight(Api::Vulkan, submission.spans());
        let fence = self.spares.fences.pop().or_else(|| self.driver.fence())?;
        let followed = Some((self.driver.signal(handle, fence).then_some(fence)?, launch?));
        queue.pending.push_back(Submission { followed, ..submission });
        Some(())
    }
}

/// Handles `vkQueueSubmit` or, if `SECOND`, `vkQueueSubmit2`. Their structs are copied as words.
pub unsafe fn submit<const SECOND: bool>(call: &mut Invocation) -> usize {
    // The words of a batch, which of them has the count of its buffers, and the words of each of those.
    let (batch_words, count_at, buffer_words) = if SECOND { (8, 4, 4) } else { (9, 5, 1) };
    let (handle, count, programs_fence) = (call.args[0], call.args[1] as u32 as usize, call.args[3]);
    let entry = |buffer: usize| if SECOND { vec![BUFFER_SUBMIT_INFO, 0, buffer, 0] } else { vec![buffer] };
    // SAFETY: the structs have those layouts, and our copies and their arrays outlive the call.
    unsafe {
        let words = |address: usize, count: usize| {
            (0..count).map(|place| field(address, 8 * place)).collect::<Vec<usize>>()
        };
        let (mut infos, mut arrays) = (words(call.args[2], count * batch_words), Vec::new());
        let prepared = device::with(call, |device| {
            device.collect(0, |_| true);
            let family = device.queues.get(&handle)?.family;
            if device.driver.mask(family) == 0 {
                device::note_untimed(family);
                return None;
            }
            let (mut submission, mut unreset) = (Submission::default(), Vec::new());
            for info in infos.chunks_exact_mut(batch_words).filter(|info| info[count_at] as u32 != 0) {
                let given = words(info[count_at + 1], info[count_at] as u32 as usize * buffer_words);
                let buffers: Vec<_> =
                    given.iter().skip(if SECOND { 2 } else { 0 }).step_by(buffer_words).copied().collect();
                // Such a batch is protected, or has an array that must match its command buffers.
                let untouchable = (SECOND && info[2] & 1 != 0)
                    || chain(info.as_ptr() as _).any(|(kind, at)| {
                        kind == DEVICE_GROUP_SUBMIT || (kind == PROTECTED_SUBMIT && field::<u32>(at, 16) != 0)
                    });
                let bracket = (!untouchable).then(|| device.bracket(family)).flatten();
                unreset.extend(device.add_batch(&mut submission, &buffers, bracket));
                if let Some(Bracket { buffers: [start, end], .. }) = bracket {
                    let array = [entry(start), given, entry(end)].concat();
                    (info[count_at], info[count_at + 1]) = (buffers.len() + 2, array.as_ptr() as usize);
                    arrays.push(array);
                }
            }
            let resetters: Vec<_> =
                unreset.iter().filter_map(|&block| device.resetter(family, block)).collect();
            if !resetters.is_empty() && !device.driver.run(handle, &resetters) {
                submission.give_up(&unreset);
            }
            // It is pending from now, since another thread may see it finish before the call returns.
            let submission = Submission { programs_fence, submitted_ns: sys::monotonic_ns(), ..submission };
            let pending = &mut device.queues.get_mut(&handle)?.pending;
            (!submission.marks.is_empty()).then(|| pending.push_back(submission))
        });
        if prepared.flatten().is_none() {
            return call.recorded();
        }
        call.args[2] = infos.as_ptr() as usize;
        let returned = call.timed();
        let launch = returned.start().and_then(|start| Launch::new(Api::Vulkan, start, returned.end));
        let mut buffer = [0; 2];
        let result =
            returned.record(launch.map_or(Args::default(), |launch| launch.args(&mut buffer).finish()));
        device::with(call, |device| device.follow(handle, result as i32 == 0, launch));
        result
    }
}

/// Records a wait and collects. If it succeeded, the submissions that it `covers` on each queue, and those
/// ahead of them, had finished when it returned.
///
/// # Safety
/// The first argument must be a device or a queue.
unsafe fn wait(call: &mut Invocation, covers: impl Fn(usize, &Submission) -> bool) -> usize {
    let began = settings::now();
    // SAFETY: the arguments are unchanged.
    let returned = unsafe { call.timed() };
    let (end, result) = (returned.end, returned.record(Args::default()));
    let collect = |device: &mut Device| {
        for (&handle, queue) in device.queues.iter_mut().filter(|_| result as i32 == 0) {
            let is_covered = |submission: &Submission| {
                submission.followed.is_some_and(|(_, launch)| launch.returned.0 <= began.0)
                    && covers(handle, submission)
            };
            for submission in queue.pending.iter_mut().rev().skip_while(|last| !is_covered(last)) {
                submission.waited.get_or_insert(end);
            }
        }
        device.collect(0, |_| true);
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
    let (count, fences, all) = (call.args[1] as u32 as usize, call.args[2], call.args[3] as u32 != 0);
    // SAFETY: the first argument is a device, and there are that many fences.
    unsafe {
        let is_named = |fence: usize| (0..count).any(|place| field::<usize>(fences, 8 * place) == fence);
        wait(call, |_, submission| (all || count == 1) && is_named(submission.programs_fence))
    }
}

pub unsafe fn wait_for_semaphores(call: &mut Invocation) -> usize {
    // SAFETY: the first argument is a device.
    unsafe { wait(call, |_, _| false) }
}
