//! Merges events that are too small to see into counted blocks, and gives overlapping ones lanes.

use std::cmp::Reverse;
use trace_format::{Cell, Event, LabelId, Window};

/// An event narrower than this many pixels is merged with its neighbours, into a block that is no wider.
pub const SMALL_PIXELS: u64 = 3;
/// Whatever would go deeper shares the last lane.
pub const LANES: usize = 32;

/// It had not ended.
const OPEN: u8 = 1;
/// It is, or holds, a frame that took too long.
pub const HITCH: u8 = 2;
/// It stands for stacks that were not read, since there were too many.
pub const UNREAD: u8 = 4;

/// Unpacking a frame at all costs as much as decoding this many events.
pub const FRAME_COST: u64 = 1500;

/// A strip's blocks in each lane, by their start.
pub type Lanes = Vec<Vec<Block>>;

/// What is to be drawn, and how much work that may take.
#[derive(Clone, Copy)]
pub struct Viewport {
    pub window: Window,
    pub pixels: u64,
    /// How many events may be decoded. As much again may be spent on summaries, and on stacks.
    pub budget: u64,
}

/// One event, or several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    pub start: u64,
    pub end: u64,
    /// The time that its events cover. For a thread's state that is the time running, and for a gap the events lost.
    /// For a counter it is the bits of an `f64`, which is the highest reading.
    pub amount: u64,
    pub count: u32,
    /// Of its longest event.
    pub label: LabelId,
    pub depth: u16,
    pub flags: u8,
}

impl Block {
    #[inline]
    pub fn of_event(event: &Event) -> Self {
        let Event { start, end, label, depth, open, .. } = *event;
        Self {
            start: start.0,
            end: end.0,
            amount: event.duration(),
            count: 1,
            label,
            depth,
            flags: u8::from(open) * OPEN,
        }
    }

    pub fn of_cell(&Cell { start, end, busy_ns, count, label, depth }: &Cell) -> Self {
        Self { start: start.0, end: end.0, amount: busy_ns, count, label, depth, flags: 0 }
    }

    #[inline]
    fn length(&self) -> u64 {
        self.end - self.start
    }
}

/// The length of the longest event that is too small to see.
pub fn small_ns(window: Window, pixels: u64) -> u64 {
    (u128::from(window.to.since(window.from)) * u128::from(SMALL_PIXELS) / u128::from(pixels)) as u64
}

/// Gathers one strip's blocks. They merge best when each depth comes in order of time.
pub struct BlockMerger {
    window: Window,
    small_ns: u64,
    /// In one lane. Only the last can have more than it has pixels, when a great many events overlap.
    max_blocks: usize,
    /// For a counter, whose merged block has the highest of its readings and not their sum.
    keeps_highest: bool,
    /// By depth: the block that is still growing, and the length of its longest event.
    growing: [Option<(Block, u64)>; LANES],
    done: Vec<Block>,
}

impl BlockMerger {
    pub fn new(window: Window, pixels: u64, keeps_highest: bool) -> Self {
        let (small_ns, max_blocks) = (small_ns(window, pixels), pixels.max(20_000) as usize);
        Self { window, small_ns, max_blocks, keeps_highest, growing: [None; LANES], done: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, block: Block) {
        if block.end < self.window.from.0 || block.start > self.window.to.0 {
            return;
        }
        let place = &mut self.growing[usize::from(block.depth).min(LANES - 1)];
        if let Some((grown, longest)) = place
            && grown.end.max(block.end) - grown.start.min(block.start) <= self.small_ns
        {
            (grown.start, grown.end) = (grown.start.min(block.start), grown.end.max(block.end));
            grown.amount = if self.keeps_highest {
                f64::from_bits(grown.amount).max(f64::from_bits(block.amount)).to_bits()
            } else {
                grown.amount.saturating_add(block.amount)
            };
            (grown.count, grown.flags) = (grown.count.saturating_add(block.count), grown.flags | block.flags);
            if block.length() > *longest {
                (*longest, grown.label) = (block.length(), block.label);
            }
        } else if block.length() > self.small_ns {
            self.done.push(block);
        } else {
            self.done.extend(place.replace((block, block.length())).map(|(grown, _)| grown));
        }
    }

    /// Each lane's blocks, by their start. Only an event that is large enough to see pushes others down.
    pub fn lanes(mut self) -> Vec<Vec<Block>> {
        self.done.extend(self.growing.iter().flatten().map(|(block, _)| *block));
        self.done.sort_by_key(|block| (block.start, block.depth, Reverse(block.end)));
        let (mut lanes, mut taken_until) = (Vec::<BlockMerger>::new(), [0; LANES]);
        for block in std::mem::take(&mut self.done) {
            let is_large = block.count == 1 && block.length() > self.small_ns;
            let first = usize::from(block.depth).min(LANES - 1);
            // A small block may begin just before a large event and hold what is inside it.
            let moment = if is_large { block.start } else { block.start.midpoint(block.end) };
            let lane = (first..LANES).find(|&lane| taken_until[lane] <= moment).unwrap_or(LANES - 1);
            if is_large {
                taken_until[lane] = block.end;
            }
            lanes.resize_with(lanes.len().max(lane + 1), || Self {
                growing: [None; LANES],
                done: Vec::new(),
                ..self
            });
            // Events that came out of order, or from several tracks, get a second chance to merge.
            if lanes[lane].done.len() < self.max_blocks {
                lanes[lane].add(Block { depth: 0, ..block });
            } else if let Some(last) = lanes[lane].done.last_mut() {
                (last.end, last.count) = (last.end.max(block.end), last.count.saturating_add(block.count));
            }
        }
        let finish = |Self { growing, mut done, .. }| {
            done.extend(growing[0].map(|(block, _)| block));
            done.sort_by_key(|block| block.start);
            done
        };
        lanes.into_iter().map(finish).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use trace_format::Nanos;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_event_is_in_a_block_and_large_ones_never_share_a_place(spans in prop::collection::vec((0..100_000_u64, 0..14_u32), 0..300)) {
            let mut merger = BlockMerger::new(Window { from: Nanos(0), to: Nanos(100_000) }, 1000, false);
            let spans: Vec<_> = spans.into_iter().map(|(start, power)| (start, start + (1 << power) - 1)).collect();
            for &(start, end) in &spans {
                merger.add(Block { start, end, amount: end - start, count: 1, label: LabelId(1), depth: 0, flags: 0 });
            }
            let lanes = merger.lanes();
            let blocks = || lanes.iter().flatten();
            prop_assert_eq!(blocks().map(|block| block.count as usize).sum::<usize>(), spans.len());
            prop_assert!(blocks().all(|block| block.count == 1 || block.length() <= 300));
            prop_assert!(spans.iter().all(|&(start, end)| blocks().any(|block| block.start <= start && end <= block.end)));
            for lane in &lanes {
                let large: Vec<_> = lane.iter().filter(|block| block.length() > 300).collect();
                prop_assert!(large.windows(2).all(|pair| pair[0].end <= pair[1].start));
            }
        }
    }
}
