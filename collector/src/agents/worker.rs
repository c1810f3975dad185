//! A worker: some rings, and all that it takes to turn their records into encoded frames.

use super::context::Context;
use super::ring::Ring;
use rustc_hash::FxHashMap;
use std::time::Instant;
use trace_format::ProcessId;

/// How many words a ring gives before the next has its turn, so that a busy ring cannot starve the rest.
const TURN_WORDS: usize = 1 << 15;
/// A ring's backlog counts for at most this when work is shared out. It is a few milliseconds of work.
pub const FULL_LOAD: usize = 1 << 18;

pub struct Worker {
    pub context: Context,
    pub rings: FxHashMap<ProcessId, Vec<Ring>>,
    /// Where records are copied to be parsed.
    pub buffer: Vec<u64>,
}

pub fn load_of(ring: &Ring) -> usize {
    ring.backlog.min(FULL_LOAD)
}

impl Worker {
    pub fn new(context: Context) -> Self {
        Self { context, rings: FxHashMap::default(), buffer: Vec::new() }
    }

    pub fn all_rings(&self) -> impl Iterator<Item = &Ring> {
        self.rings.values().flatten()
    }

    pub fn load(&self) -> usize {
        self.all_rings().map(load_of).sum()
    }

    /// Gives its rings turns until their backlogs are gone, or `deadline` has passed.
    pub fn drain(&mut self, deadline: Instant) {
        loop {
            let mut is_behind = false;
            for ring in self.rings.values_mut().flatten().filter(|ring| ring.backlog > 0) {
                ring.drain(TURN_WORDS, &mut self.buffer, &mut self.context);
                is_behind |= ring.backlog > 0;
            }
            if !is_behind || Instant::now() >= deadline {
                return;
            }
        }
    }

    /// Gives `other` the busiest ring whose load is under `max_load`, with its open ranges. False when there is none.
    pub fn hand_over(&mut self, other: &mut Self, max_load: usize) -> bool {
        let places = self.rings.iter().flat_map(|(&process, rings)| {
            rings.iter().enumerate().map(move |(place, ring)| (load_of(ring), process, place))
        });
        let Some((_, process, place)) = places.filter(|(load, ..)| (1..max_load).contains(load)).max() else {
            return false;
        };
        let ring = self.rings.entry(process).or_default().swap_remove(place);
        for track in ring.nested_tracks() {
            self.context.sink.segments.hand_over(track, &mut other.context.sink.segments);
        }
        self.context.sink.send_frames();
        other.rings.entry(process).or_default().push(ring);
        true
    }
}
