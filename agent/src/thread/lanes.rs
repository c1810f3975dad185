//! How deep a thread's ranges are nested, and which of the open ones were recorded.
//!
//! Each domain's ranges nest on a stack of their own, which is called a lane. An end must be recorded exactly when its
//! begin was, so a lane remembers which of its open ranges were not.

use trace_ringbuf::{LANES, MAX_DEPTH};

#[derive(Clone, Copy)]
#[repr(align(16))]
pub struct Lane {
    /// How many ranges are open, leaving out those in `skipped`.
    pub depth: u32,
    /// The depth just inside the innermost range that was not recorded, or 0. Every range deeper than this was.
    pub floor: u32,
    /// How many unwanted ranges are open inside all the others. Counting them is quicker than marking each.
    pub skipped: u32,
}

impl Lane {
    /// Opens a range that is not wanted, and gives its depth.
    #[inline(always)]
    pub fn skip(&mut self) -> u32 {
        self.skipped = self.skipped.wrapping_add(1);
        self.depth.wrapping_add(self.skipped).wrapping_sub(1)
    }
}

/// It is valid, and empty, as zeros.
#[repr(C)]
pub struct LaneDepths {
    pub lanes: [Lane; LANES],
    /// The serial number of the last start/end range that this thread began.
    pub serial: u64,
    /// Where in the arena to look first for a free cell for the next one.
    pub cell_hint: usize,
    /// By lane, a bit for each depth whose range was not recorded.
    unrecorded: [[u64; MAX_DEPTH / 64]; LANES],
}

impl LaneDepths {
    /// Marks each of the lane's skipped ranges as unrecorded, so that another can be recorded inside them.
    pub fn mark_skipped(&mut self, lane: usize) -> Lane {
        for _ in 0..std::mem::take(&mut self.lanes[lane].skipped) {
            self.push_unrecorded(lane);
        }
        self.lanes[lane]
    }

    pub fn push_unrecorded(&mut self, lane: usize) {
        let Lane { depth, floor, .. } = &mut self.lanes[lane];
        if let Some(bits) = self.unrecorded[lane].get_mut(*depth as usize / 64) {
            *bits |= 1 << (*depth % 64);
        }
        *depth = depth.saturating_add(1);
        *floor = *depth;
    }

    /// The lane's innermost range must be one that was not recorded.
    pub fn pop_unrecorded(&mut self, lane: usize) {
        let (Lane { depth, floor, .. }, unrecorded) = (&mut self.lanes[lane], &mut self.unrecorded[lane]);
        *depth -= 1;
        if let Some(bits) = unrecorded.get_mut(*depth as usize / 64) {
            *bits &= !(1 << (*depth % 64));
        }
        // No range past the limit is recorded, so those need no bits.
        if *depth > MAX_DEPTH as u32 {
            *floor = *depth;
            return;
        }
        let highest = unrecorded.iter().take(*depth as usize / 64 + 1).rposition(|&bits| bits != 0);
        *floor = highest.map_or(0, |word| 64 * word as u32 + unrecorded[word].ilog2() + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_is_recorded_exactly_when_its_begin_was() {
        // SAFETY: it is valid as zeros.
        let mut depths = unsafe { Box::<LaneDepths>::new_zeroed().assume_init() };
        let (mut model, mut random) = (Vec::new(), 1_u64);
        // It climbs past the limit on depth, and comes down again.
        for step in 0..60_000 {
            random = crate::hash::hash(&[], [random, 0]);
            if random % 10 < if step < 20_000 { 7 } else { 3 } {
                let is_recorded = random / 10 % 4 > 1 && model.len() < MAX_DEPTH;
                if is_recorded {
                    depths.mark_skipped(3);
                    depths.lanes[3].depth += 1;
                } else if random / 10 % 2 == 0 {
                    assert_eq!(depths.lanes[3].skip() as usize, model.len());
                } else {
                    depths.mark_skipped(3);
                    depths.push_unrecorded(3);
                }
                model.push(is_recorded);
            } else if let Some(was_recorded) = model.pop() {
                let Lane { depth, floor, .. } = depths.mark_skipped(3);
                assert_eq!((depth as usize, depth > floor), (model.len() + 1, was_recorded));
                if was_recorded {
                    depths.lanes[3].depth -= 1;
                } else {
                    depths.pop_unrecorded(3);
                }
            }
            assert!(step != 20_000 || model.len() > MAX_DEPTH);
        }
        assert!(model.len() < 100);
    }
}
