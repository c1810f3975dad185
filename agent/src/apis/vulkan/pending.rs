//! Finds out which submissions have finished, and has their timestamps read.
//!
//! A fence of ours follows each submit. A query's availability would not do instead: until its reset has run, it still
//! shows its previous use.

use super::device::Device;
use super::generated::{VkQueryPool, VkQueue};
use super::queue::Submission;
use crate::gpu::{self, Launch};
use trace_vocabulary::Api;

/// How long to wait for our fence when all the work in front of it is known to have finished.
const GRACE_NS: u64 = 50_000_000;

/// Reads the timestamps in `blocks` before their buffer is submitted again and overwrites them, or gives them up.
pub fn read_before_reuse(device: &mut Device, blocks: &[VkQueryPool], has_finished: bool) {
    if blocks.is_empty() {
        return;
    }
    collect(device, GRACE_NS, |submission| {
        let is_in_last_batch = submission.last_batch_blocks.iter().any(|block| blocks.contains(block));
        ((has_finished && is_in_last_batch) || submission.waited.is_some()) && submission.uses(blocks)
    });
    for submission in device.queues.values_mut().flat_map(|queue| &mut queue.pending) {
        submission.give_up(blocks);
    }
}

/// Takes back the blocks of a buffer that is being recorded again or freed. One that has yet to be read becomes spare
/// only when its submission has been reported.
pub fn retire(device: &mut Device, blocks: Vec<VkQueryPool>) {
    collect(device, 0, |submission| submission.uses(&blocks));
    for block in blocks {
        let mut pending = device.queues.values_mut().flat_map(|queue| &mut queue.pending);
        match pending.find(|submission| submission.uses(&[block])) {
            Some(reader) => reader.retired_blocks.push(block),
            None => device.spares.blocks.push(block),
        }
    }
}

/// Reports the `wanted` submissions that finish within `timeout_ns`, and those ahead of them.
pub fn collect(device: &mut Device, timeout_ns: u64, wanted: impl Fn(&Submission) -> bool) {
    let Device { driver, queues, names, spares, .. } = device;
    for (handle, queue) in queues {
        let name = names.get(handle).filter(|name| !name.is_empty()).map_or(&b"queue"[..], |name| name);
        for _ in 0..queue.pending.iter().rposition(&wanted).map_or(0, |last| last + 1) {
            let finished = queue.pending[0].followed.filter(|&(fence, _)| driver.wait(fence, timeout_ns));
            let Some((fence, launch)) = finished else { break };
            let submission = queue.pending.pop_front().unwrap_or_default();
            queue.report(&submission, launch, name, driver);
            spares.fences.push(fence);
            spares.blocks.extend(submission.retired_blocks);
            spares.brackets.entry(queue.family).or_default().extend(submission.brackets);
        }
    }
}

/// Puts a fence behind the last submission to a queue if the driver has `accepted` that, and otherwise forgets it.
pub fn follow_with_fence(
    device: &mut Device,
    handle: VkQueue,
    accepted: bool,
    launch: Option<Launch>,
) -> Option<()> {
    let queue = device.queues.get_mut(&handle)?;
    let submission = queue.pending.pop_back()?;
    if !accepted {
        device.spares.brackets.entry(queue.family).or_default().extend(submission.brackets);
        return None;
    }
    // If a step below fails, these spans stay in flight, and so are counted as lost.
    gpu::add_in_flight(Api::Vulkan, submission.spans());
    let fence = device.spares.fences.pop().or_else(|| device.driver.fence())?;
    let followed = Some((device.driver.signal(handle, fence).then_some(fence)?, launch?));
    queue.pending.push_back(Submission { followed, ..submission });
    Some(())
}
