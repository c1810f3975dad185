//! What is pending on a queue, and the pairing of its marks into spans, in the order in which they ran.

use super::driver::{Driver, Query};
use super::generated::{VkCommandBuffer, VkQueryPool};
use super::marks::{Mark, ObjectName};
use crate::gpu::{self, Finished, Launch, Times};
use crate::{clock, link};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_ringbuf::{Message, Ticks, Work};
use trace_vocabulary::{Api, LossCause};

/// A program that forgets to end a label in every frame must not use up memory.
const MAX_OPEN: usize = 1024;

/// Two command buffers of ours that go around a batch. Each writes one of the two timestamps in a pool.
#[derive(Clone, Copy)]
pub struct Bracket {
    pub buffers: [VkCommandBuffer; 2],
    pub queries: VkQueryPool,
}

/// One call to submit.
#[derive(Default)]
pub struct Submission {
    pub marks: Vec<Mark>,
    pub brackets: Vec<Bracket>,
    /// The query pools that the program's buffers write.
    pub blocks: Vec<usize>,
    /// Those of its last batch. When that has finished, all of it has.
    pub last_batch_blocks: Vec<usize>,
    /// Those that no buffer owns any longer.
    pub retired_blocks: Vec<usize>,
    pub submitted_ns: u64,
    pub programs_fence: usize,
    /// Once the call has returned: our fence, which follows it.
    pub followed: Option<(usize, Launch)>,
    /// When a wait of the program's showed that it had finished.
    pub waited: Option<Ticks>,
}

/// A span whose end has not run yet.
struct Open {
    work: Work,
    name: ObjectName,
    launch: Launch,
    /// The start of its batch, and its own.
    times: Option<(u64, u64)>,
}

/// Turns ticks that wrap into nanoseconds that do not.
#[derive(Default)]
struct Clock {
    /// The first ticks, the latest with their wraps added back, and when those were submitted.
    known: Option<(u64, u64, u64)>,
}

impl Clock {
    /// Wraps are judged by the time between submits, since a stamp may be read long after it was written.
    fn nanoseconds(&mut self, ticks: u64, submitted_ns: u64, mask: u64, period: f64) -> u64 {
        let (first, latest, then) = self.known.get_or_insert((ticks, ticks, submitted_ns));
        let passed = (submitted_ns.saturating_sub(*then) as f64 / period) as u64;
        (*latest, *then) = (gpu::add_wraps(ticks, mask, latest.wrapping_add(passed)), submitted_ns);
        // Counted from the first, so that the float keeps every nanosecond, and from well above 0.
        (1_u64 << 60).wrapping_add_signed((latest.wrapping_sub(*first) as i64 as f64 * period) as i64)
    }
}

pub struct Queue {
    id: u64,
    pub family: u32,
    pub pending: VecDeque<Submission>,
    open: Vec<Open>,
    clock: Clock,
}

impl Submission {
    /// How many spans begin in it.
    pub fn spans(&self) -> i64 {
        self.marks.iter().filter(|mark| mark.name.is_some()).count() as i64
    }

    /// The stamp of each mark. Each pool is read in one call, since a call may wait for the driver's own thread.
    fn read_stamps(&self, driver: &Driver) -> Vec<Option<u64>> {
        let mut places = BTreeMap::<usize, Range<u32>>::new();
        for (pool, place) in self.marks.iter().filter_map(|mark| mark.query) {
            let range = places.entry(pool).or_insert(place..place);
            *range = range.start.min(place)..range.end.max(place + 1);
        }
        let pools: BTreeMap<_, _> =
            places.into_iter().map(|(pool, range)| (pool, (range.start, driver.read(pool, range)))).collect();
        let stamp = |(pool, place): Query| {
            let (first, stamps) = &pools[&pool];
            stamps[(place - first) as usize]
        };
        self.marks.iter().map(|mark| mark.query.and_then(stamp)).collect()
    }

    pub fn uses(&self, blocks: &[usize]) -> bool {
        self.blocks.iter().any(|block| blocks.contains(block))
    }

    /// Gives up the stamps in `blocks`, which are about to be overwritten. Their spans will be counted as lost.
    pub fn give_up(&mut self, blocks: &[usize]) {
        if self.uses(blocks) {
            self.blocks.retain(|block| !blocks.contains(block));
            for mark in &mut self.marks {
                mark.query.take_if(|(block, _)| blocks.contains(block));
            }
        }
    }
}

impl Queue {
    pub fn new(family: u32) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        let id = COUNT.fetch_add(1, Relaxed);
        Self { id, family, pending: VecDeque::new(), open: Vec::new(), clock: Clock::default() }
    }

    /// Reports, or counts as lost, each span that ends in a submission that has finished.
    pub fn report(&mut self, submission: &Submission, launch: Launch, name: &[u8], driver: &Driver) {
        let (api, id, seen) = (Api::Vulkan, self.id, submission.waited.unwrap_or_else(clock::now));
        let (device, uuid) = (driver.identity.number, &driver.identity.uuid);
        let queue = Message::Queue { api, id, clock: id, name, device, device_name: &driver.name, uuid };
        let (mask, period, mut queued) = (driver.mask(self.family), driver.nanoseconds_a_tick, None);
        for (&Mark { work, ref name, .. }, ticks) in
            submission.marks.iter().zip(submission.read_stamps(driver))
        {
            let time =
                ticks.map(|ticks| self.clock.nanoseconds(ticks, submission.submitted_ns, mask, period));
            if let Some(name) = name.clone() {
                queued = if work == Work::Submit { time } else { queued };
                if self.open.len() == MAX_OPEN {
                    // It stays in flight, and so is counted.
                    self.open.remove(0);
                }
                self.open.push(Open { work, name, launch, times: queued.zip(time) });
                continue;
            }
            let Some(place) = self.open.iter().rposition(|open| open.work == work) else {
                link::count_lost(LossCause::Unmatched, api, 1);
                continue;
            };
            let Open { name, launch, times, .. } = self.open.remove(place);
            match times.zip(time) {
                Some(((queued, start), end)) if start <= end => launch.report(Finished {
                    queue,
                    work,
                    name: &name,
                    times: Times { queued, start, end },
                    seen,
                    args: launch.args(&mut [0; 2]).finish(),
                }),
                _ => link::count_lost(LossCause::Driver, api, 1),
            }
            gpu::add_in_flight(api, -1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Clock;

    #[test]
    fn a_clock_that_wraps_between_submits_keeps_rising() {
        // It has 16 bits and ticks every 10 ns, so it wraps about every 655 microseconds.
        let mut clock = Clock::default();
        let mut read =
            |true_ticks: u64| clock.nanoseconds(true_ticks & 0xffff, true_ticks * 10 - 70, 0xffff, 10.0);
        let first = read(65_000);
        assert_eq!([66_000, 65_900, 1_000_000].map(|ticks| read(ticks) - first), [10_000, 9000, 9_350_000]);
    }
}
