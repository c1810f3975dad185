//! The timestamp queries of one context, which must be current.

use super::functions::Functions;
use crate::gpu::{self, Finished, Launch, Times};
use crate::{link, settings, sys};
use std::collections::{BTreeSet, VecDeque};
use trace_ringbuf::{Api, Cause, Message, Ticks, Work};

/// Reading the GPU's clock can stall a threaded driver, so it is done this seldom.
const CALIBRATION_NS: u64 = 100_000_000;
/// A program that never swaps has its results looked for once there are this many, and waited for at the limit.
const BATCH: usize = 256;
const MOST_PENDING: usize = 1 << 16;

/// A query that has been issued.
#[derive(Clone, Copy)]
pub struct Stamp {
    query: u32,
    /// What the GPU's clock read as it was issued, by the last calibration.
    issued: u64,
}

struct Pending {
    start: Stamp,
    end: Stamp,
    work: Work,
    name: Vec<u8>,
    launch: Launch,
}

pub struct Timer {
    functions: Functions,
    queue: u64,
    /// Every query of ours, and those that are free.
    owned: BTreeSet<u32>,
    spare: Vec<u32>,
    pending: VecDeque<Pending>,
    /// CLOCK_MONOTONIC, and the GPU's clock just after, with its wraps added back.
    calibration: Option<(u64, u64)>,
}

impl Timer {
    pub fn new(functions: Functions, queue: u64) -> Self {
        Self {
            functions,
            queue,
            owned: BTreeSet::new(),
            spare: Vec::new(),
            pending: VecDeque::new(),
            calibration: None,
        }
    }

    fn gpu_time(&mut self) -> u64 {
        let now = sys::monotonic_ns();
        let estimate = self.calibration.map(|(host, gpu)| gpu.wrapping_add(now - host));
        match (self.calibration, estimate) {
            (Some((host, _)), Some(estimate)) if now - host < CALIBRATION_NS => estimate,
            _ => {
                let read = self.functions.now();
                self.calibration
                    .insert((now, estimate.map_or(read, |near| gpu::unwrap(read, self.functions.mask, near))))
                    .1
            }
        }
    }

    pub fn stamp(&mut self) -> Stamp {
        let query = self.spare.pop().unwrap_or_else(|| self.functions.generate());
        self.owned.insert(query);
        let issued = self.gpu_time();
        self.functions.stamp(query);
        Stamp { query, issued }
    }

    pub fn discard(&mut self, stamp: Stamp) {
        self.spare.extend(self.owned.get(&stamp.query));
    }

    /// Ends a span that began at `start`.
    pub fn close(&mut self, start: Stamp, work: Work, name: Vec<u8>, launch: Launch) {
        if !self.owned.contains(&start.query) {
            return link::count(Cause::Driver, Api::OpenGl, 1);
        }
        let end = self.stamp();
        gpu::in_flight(Api::OpenGl, 1);
        self.pending.push_back(Pending { start, end, work, name, launch });
        if self.pending.len().is_multiple_of(BATCH) {
            self.collect(self.pending.len() >= MOST_PENDING, None);
        }
    }

    /// Reports the spans that have finished, or if it may `wait`, all. `by` is a moment by which all had.
    pub fn collect(&mut self, wait: bool, by: Option<Ticks>) {
        while let Some(times) = self
            .pending
            .front()
            .and_then(|span| self.functions.read([span.start.query, span.end.query], wait))
        {
            let Some(Pending { start: first, end: last, work, name, launch }) = self.pending.pop_front()
            else {
                return;
            };
            let [start, end] = [(times[0], first), (times[1], last)]
                .map(|(time, stamp)| gpu::unwrap(time, self.functions.mask, stamp.issued));
            let (api, id, device_name) = (Api::OpenGl, self.queue, &self.functions.renderer[..]);
            let queue =
                Message::Queue { api, id, clock: id, name: b"context", device: 0, device_name, uuid: &[] };
            // The stamp was issued a moment after its launch began, or for a command, a moment before.
            let (times, seen) =
                (Times { queued: first.issued, start, end }, by.unwrap_or_else(settings::now));
            if start <= end {
                launch.report(Finished {
                    queue,
                    work,
                    name: &name,
                    times,
                    seen,
                    args: launch.args(&mut [0; 2]).finish(),
                });
            } else {
                link::count(Cause::Driver, api, 1);
            }
            gpu::in_flight(api, -1);
            self.spare.extend([first.query, last.query]);
        }
    }

    /// Lets the program have a name that we had generated.
    pub fn give_up(&mut self, query: u32) {
        if self.owned.remove(&query) {
            self.collect(true, None);
            self.spare.retain(|&spare| spare != query);
            self.functions.delete(query);
        }
    }
}
