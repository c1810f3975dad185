//! Times each batch of a submit, between two small command buffers of ours, and collects every stamp in it.
//!
//! A fence of ours follows each submit. A query's availability would not do instead: until its reset has
//! run, it still shows its previous use.

use super::commands::Span;
use super::device::{self, Device, Queue};
use super::{chain, field};
use crate::gpu::{self, Finished, Launch, Times};
use crate::hook::Invocation;
use crate::{link, settings, sys};
use std::collections::BTreeMap;
use trace_ringbuf::{Api, Args, Cause, Message, Work};

/// A batch with one of these has arrays that must match its command buffers, or is protected.
const UNTOUCHABLE: [u32; 2] = [1_000_060_005, 1_000_145_000];
const BUFFER_SUBMIT_INFO: usize = 1_000_314_006;
/// When the program knows that a buffer has finished, our fence is about to be signalled too.
const GRACE_NS: usize = 50_000_000;

/// Two command buffers, which stamp the two queries of a pool.
#[derive(Clone, Copy)]
struct Bracket {
    buffers: [usize; 2],
    queries: usize,
}

pub struct Batch {
    bracket: Bracket,
    name: Vec<u8>,
    /// The spans of each of its command buffers that has any.
    inner: Vec<(usize, Vec<Span>)>,
}

pub struct Submission {
    fence: usize,
    handle: usize,
    queue: Queue,
    launch: Launch,
    batches: Vec<Batch>,
}

#[derive(Default)]
pub struct Submissions {
    pending: Vec<Submission>,
    spare_fences: Vec<usize>,
    /// By queue family: our command pool, and its brackets that are free.
    families: BTreeMap<u32, (usize, Vec<Bracket>)>,
    /// By queue family: its first ticks, and its latest with their wraps added back and our time then.
    clocks: BTreeMap<u32, (u64, u64, u64)>,
}

impl Batch {
    fn spans(&self) -> i64 {
        1 + self.inner.iter().map(|(_, spans)| spans.len() as i64).sum::<i64>()
    }
}

impl Device {
    fn bracket(&mut self, family: u32) -> Option<Bracket> {
        if !self.submissions.families.contains_key(&family) {
            self.submissions.families.insert(family, (self.driver.command_pool(family)?, Vec::new()));
        }
        let (pool, spare) = self.submissions.families.get_mut(&family)?;
        spare.pop().or_else(|| {
            let queries = self.driver.query_pool(2)?;
            let buffers = [
                self.driver.stamp_buffer(*pool, (queries, 0), false)?,
                self.driver.stamp_buffer(*pool, (queries, 1), true)?,
            ];
            Some(Bracket { buffers, queries })
        })
    }

    fn batch(&mut self, family: u32, buffers: &[usize]) -> Option<Batch> {
        let mut inner = Vec::new();
        for &handle in buffers {
            self.settle_buffer(
                handle,
                !self.buffers.by_handle.get(&handle).is_some_and(|buffer| buffer.is_simultaneous),
            );
            inner.extend(
                self.buffers
                    .by_handle
                    .get(&handle)
                    .filter(|buffer| !buffer.spans.is_empty())
                    .map(|buffer| (handle, buffer.spans.clone())),
            );
        }
        Some(Batch {
            name: self.name_of(*buffers.first()?, "[Vulkan submit]"),
            bracket: self.bracket(family)?,
            inner,
        })
    }

    /// Reads a buffer's stamps before they are overwritten, or counts them as lost.
    pub fn settle_buffer(&mut self, handle: usize, has_finished: bool) {
        let has_it = |batch: &Batch| batch.inner.iter().any(|(buffer, _)| *buffer == handle);
        self.collect(if has_finished { GRACE_NS } else { 0 }, |submission| {
            submission.batches.iter().any(has_it)
        });
        for batch in self.submissions.pending.iter_mut().flat_map(|submission| &mut submission.batches) {
            for (_, spans) in batch.inner.extract_if(.., |(buffer, _)| *buffer == handle) {
                link::count(Cause::Driver, Api::Vulkan, spans.len() as u64);
                gpu::in_flight(Api::Vulkan, -(spans.len() as i64));
            }
        }
    }

    /// Reports the `wanted` submissions that finish within `patience_ns`.
    pub fn collect(&mut self, patience_ns: usize, wanted: impl Fn(&Submission) -> bool) {
        // Nothing behind an unfinished submission to a queue is finished.
        let (driver, mut stuck) = (&self.driver, Vec::new());
        let finished = self.submissions.pending.extract_if(.., |submission| {
            let is_due = !stuck.contains(&submission.handle) && wanted(submission);
            let is_finished = is_due && driver.wait(submission.fence, patience_ns);
            stuck.extend((is_due && !is_finished).then_some(submission.handle));
            is_finished
        });
        for submission in finished.collect::<Vec<_>>() {
            submission.batches.iter().for_each(|batch| self.report(&submission, batch));
            self.submissions.spare_fences.push(submission.fence);
            self.give_back(submission.queue.family, submission.batches);
        }
    }

    fn give_back(&mut self, family: u32, batches: Vec<Batch>) {
        self.submissions
            .families
            .entry(family)
            .or_default()
            .1
            .extend(batches.into_iter().map(|batch| batch.bracket));
    }

    fn nanoseconds(&mut self, family: u32, ticks: u64) -> u64 {
        let (now, period) = (sys::monotonic_ns(), self.driver.nanoseconds_a_tick);
        let (first, latest, then) = self.submissions.clocks.entry(family).or_insert((ticks, ticks, now));
        *latest = gpu::unwrap(
            ticks,
            self.driver.mask(family),
            latest.wrapping_add(((now - *then) as f64 / period) as u64),
        );
        *then = now;
        // Counted from the first, so that the float keeps every nanosecond, and from well above 0.
        (1_u64 << 60).wrapping_add_signed((latest.wrapping_sub(*first) as i64 as f64 * period) as i64)
    }

    fn report(&mut self, submission: &Submission, batch: &Batch) {
        let (Submission { queue: Queue { id, family }, launch, .. }, seen) = (submission, settings::now());
        let whole = Span {
            queries: [0, 1].map(|place| (batch.bracket.queries, place)),
            work: Work::Submit,
            name: batch.name.clone(),
        };
        let (mut queued, queue_name) = (None, self.name_of(submission.handle, "queue"));
        for span in [&whole].into_iter().chain(batch.inner.iter().flat_map(|(_, spans)| spans)) {
            match span
                .queries
                .map(|query| self.driver.read(query).map(|ticks| self.nanoseconds(*family, ticks)))
            {
                [Some(start), Some(end)] if start <= end => {
                    let (api, device_name) = (Api::Vulkan, &self.driver.name[..]);
                    let queue = Message::Queue {
                        api,
                        id: *id,
                        clock: *id,
                        name: &queue_name,
                        device: 0,
                        device_name,
                        uuid: &[],
                    };
                    let times = Times { queued: *queued.get_or_insert(start), start, end };
                    launch.report(Finished {
                        queue,
                        work: span.work,
                        name: &span.name,
                        times,
                        seen,
                        args: launch.args(&mut [0; 2]).finish(),
                    });
                }
                _ => link::count(Cause::Driver, Api::Vulkan, 1),
            }
        }
        gpu::in_flight(Api::Vulkan, -batch.spans());
    }
}

/// A query holds one result, so of a buffer that is in one submit twice, only the last run can be read.
fn keep_last_runs(batches: &mut [Batch]) {
    let mut later = std::collections::BTreeSet::new();
    for batch in batches.iter_mut().rev() {
        batch.inner.reverse();
        for (_, spans) in batch.inner.extract_if(.., |(buffer, _)| !later.insert(*buffer)) {
            link::count(Cause::Driver, Api::Vulkan, spans.len() as u64);
        }
    }
}

/// Handles `vkQueueSubmit` or, if `SECOND`, `vkQueueSubmit2`. Their structs are copied as words.
pub unsafe fn submit<const SECOND: bool>(call: &mut Invocation) -> usize {
    // The words of a batch, which of them has the count of its buffers, and the words of each of those.
    let (batch_words, count_at, buffer_words) = if SECOND { (8, 4, 4) } else { (9, 5, 1) };
    let (handle, count) = (call.args[0], call.args[1] as u32 as usize);
    let entry = |buffer: usize| if SECOND { vec![BUFFER_SUBMIT_INFO, 0, buffer, 0] } else { vec![buffer] };
    // SAFETY: the structs have those layouts, and our copies and their arrays outlive the call.
    unsafe {
        let words = |address: usize, count: usize| {
            (0..count).map(|place| field(address, 8 * place)).collect::<Vec<usize>>()
        };
        let (mut infos, mut arrays, mut batches) =
            (words(call.args[2], count * batch_words), Vec::new(), Vec::new());
        let queue = device::with(call, |device| {
            device.collect(0, |_| true);
            let queue = *device.queues.get(&handle)?;
            if device.driver.mask(queue.family) == 0 {
                device::note_untimed(queue.family);
                return None;
            }
            for info in infos.chunks_exact_mut(batch_words).filter(|info| info[count_at] as u32 != 0) {
                let given = words(info[count_at + 1], info[count_at] as u32 as usize * buffer_words);
                let buffers: Vec<_> =
                    given.iter().skip(if SECOND { 2 } else { 0 }).step_by(buffer_words).copied().collect();
                let untouchable = (SECOND && info[2] & 1 != 0)
                    || chain(info.as_ptr() as _).any(|(kind, _)| UNTOUCHABLE.contains(&kind));
                let Some(batch) = (!untouchable).then(|| device.batch(queue.family, &buffers)).flatten()
                else {
                    link::count(Cause::Driver, Api::Vulkan, 1);
                    continue;
                };
                let array =
                    [entry(batch.bracket.buffers[0]), given, entry(batch.bracket.buffers[1])].concat();
                (info[count_at], info[count_at + 1]) = (buffers.len() + 2, array.as_ptr() as usize);
                arrays.push(array);
                batches.push(batch);
            }
            Some(queue)
        });
        let Some(queue) = queue.flatten().filter(|_| !batches.is_empty()) else { return call.recorded() };
        call.args[2] = infos.as_ptr() as usize;
        let returned = call.timed();
        let launch = returned.start().and_then(|start| Launch::new(Api::Vulkan, start, returned.end));
        let mut buffer = [0; 2];
        let result =
            returned.record(launch.map_or(Args::default(), |launch| launch.args(&mut buffer).finish()));
        device::with(call, |device| {
            if result as i32 != 0 {
                return device.give_back(queue.family, batches);
            }
            keep_last_runs(&mut batches);
            gpu::in_flight(Api::Vulkan, batches.iter().map(Batch::spans).sum());
            let fence = device.submissions.spare_fences.pop().or_else(|| device.driver.fence());
            let followed = fence.filter(|&fence| device.driver.signal(handle, fence)).zip(launch);
            device.submissions.pending.extend(followed.map(|(fence, launch)| Submission {
                fence,
                handle,
                queue,
                launch,
                batches,
            }));
        });
        result
    }
}

pub unsafe fn wait(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged, and the first is a device or a queue.
    unsafe {
        let result = call.recorded();
        device::with(call, |device| device.collect(0, |_| true));
        result
    }
}
