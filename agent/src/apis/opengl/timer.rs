//! The timestamp queries of one context, which must be current.

use super::functions::Functions;
use crate::gpu::{self, Finished, Launch, Times};
use crate::{clock, link, sys};
use std::collections::{BTreeMap, VecDeque};
use trace_ringbuf::{Message, Ticks, Work};
use trace_vocabulary::{Api, LossCause};

/// Reading the GPU's clock can stall a threaded driver, so it is done this seldom.
const CALIBRATION_NS: u64 = 100_000_000;
/// A program that never swaps has its results looked for once there are this many, and waited for at the limit.
const BATCH: usize = 256;
const MAX_PENDING: usize = 1 << 16;

/// A query that has been issued.
#[derive(Clone, Copy)]
pub struct Stamp {
    query: u32,
    /// Tells it from a later use of the same name.
    serial: u64,
    issued_ns: u64,
    /// What the GPU's clock read then, by the last calibration, if that clock can be read.
    issued: Option<u64>,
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
    /// Every query of ours with the serial of its last stamp, and those that are free.
    owned: BTreeMap<u32, u64>,
    spare: Vec<u32>,
    stamps: u64,
    pending: VecDeque<Pending>,
    /// CLOCK_MONOTONIC, and the GPU's clock or else a stamp of it just after, with its wraps added back.
    calibration: Option<(u64, u64)>,
}

impl Timer {
    pub fn new(functions: Functions, queue: u64) -> Self {
        Self {
            functions,
            queue,
            owned: BTreeMap::new(),
            spare: Vec::new(),
            stamps: 0,
            pending: VecDeque::new(),
            calibration: None,
        }
    }

    /// Adds the wraps back to what the GPU's clock read at about `host_ns`, and calibrates by it.
    fn calibrate(&mut self, host_ns: u64, read: u64) -> u64 {
        // The first is put well above 0, since a later one may be from before it.
        let near = self
            .calibration
            .map_or(read | 1 << 60, |(host, gpu)| gpu.wrapping_add(host_ns.wrapping_sub(host)));
        self.calibration.insert((host_ns, gpu::add_wraps(read, self.functions.mask, near))).1
    }

    fn gpu_time(&mut self, now: u64) -> Option<u64> {
        if !self.functions.has_clock() {
            return None;
        }
        match self.calibration {
            Some((host, gpu)) if now - host < CALIBRATION_NS => Some(gpu.wrapping_add(now - host)),
            _ => self.functions.now().map(|read| self.calibrate(now, read)),
        }
    }

    pub fn stamp(&mut self) -> Stamp {
        let query = self.spare.pop().unwrap_or_else(|| self.functions.generate());
        self.stamps += 1;
        self.owned.insert(query, self.stamps);
        let issued_ns = sys::monotonic_ns();
        let issued = self.gpu_time(issued_ns);
        self.functions.stamp(query);
        Stamp { query, serial: self.stamps, issued_ns, issued }
    }

    /// False once the program has taken its query.
    fn holds(&self, stamp: Stamp) -> bool {
        self.owned.get(&stamp.query) == Some(&stamp.serial)
    }

    pub fn discard(&mut self, stamp: Stamp) {
        if self.holds(stamp) {
            self.spare.push(stamp.query);
        }
    }

    /// Ends a span that began at `start`.
    pub fn close(&mut self, start: Stamp, work: Work, name: Vec<u8>, launch: Launch) {
        if !self.holds(start) {
            return link::count_lost(LossCause::Driver, Api::OpenGl, 1);
        }
        let end = self.stamp();
        gpu::add_in_flight(Api::OpenGl, 1);
        self.pending.push_back(Pending { start, end, work, name, launch });
        if self.pending.len().is_multiple_of(BATCH) {
            self.collect(self.pending.len() >= MAX_PENDING, None);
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
            let [start, end] =
                [(times[0], first), (times[1], last)].map(|(time, stamp)| match stamp.issued {
                    Some(issued) => gpu::add_wraps(time, self.functions.mask, issued),
                    None => self.calibrate(stamp.issued_ns, time),
                });
            let (api, id, device_name) = (Api::OpenGl, self.queue, &self.functions.renderer[..]);
            let uuid = &self.functions.uuid;
            let queue = Message::Queue { api, id, clock: id, name: b"context", device: 0, device_name, uuid };
            // The stamp was issued a moment after its launch began, or for a command, a moment before.
            let (times, seen) =
                (Times { queued: first.issued.unwrap_or(start), start, end }, by.unwrap_or_else(clock::now));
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
                link::count_lost(LossCause::Driver, api, 1);
            }
            gpu::add_in_flight(api, -1);
            self.spare.extend([first.query, last.query]);
        }
    }

    /// Lets the program have a name that we had generated.
    pub fn give_up(&mut self, query: u32) {
        if self.owned.remove(&query).is_some() {
            self.collect(true, None);
            self.spare.retain(|&spare| spare != query);
            self.functions.delete(query);
        }
    }
}
