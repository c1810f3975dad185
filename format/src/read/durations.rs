//! Decodes a segment into its spans' durations alone, which is quicker than making its events.
//!
//! Each step becomes one word, its time shifted up, less its code. An end's code is 0, so an end's word less its begin's
//! is the duration shifted up, plus the begin's code.
//!
//! The columns are read a block at a time, straight from their planes, so that the work stays in the nearest cache.

use crate::column::ArchivedColumn;
use crate::limits;
use crate::model::{LabelId, Nanos, TrackId};
use crate::payload::step;
use crate::payload::{ArchivedOpenRange, ArchivedSegmentPayload};
use crate::vectors::with_wide_vectors;

const CODE_BITS: u32 = 20;
/// The depth is kept in a byte, whose top bit then shows a range too many or an end too many.
const MAX_DEPTH: usize = 127;
/// So that the difference of two codes fits 16 bits.
const MAX_LABELS: usize = (1 << 14) - 1;
const BLOCK: usize = 128;
/// Steps are paired this many at a time, with a bit of a mask for each.
const MASK_BITS: usize = 64;

const _: () = assert!(2 * (MAX_LABELS + MAX_DEPTH + 1) < 1 << CODE_BITS && step::END == 0);

/// The spans that end in one segment, in no order. None is open.
#[doc(hidden)]
#[derive(Default)]
pub struct Durations {
    pub track: TrackId,
    spans: Vec<u64>,
    labels: Vec<u64>,
}

/// Pairs a segment's begins with its ends, a block of steps at a time.
struct Pairer<'a> {
    steps: &'a ArchivedColumn,
    times: &'a ArchivedColumn,
    /// Every code must be below this.
    code_limit: u16,
    /// The words of the open ranges, after one that is unused.
    stack: [u64; 257],
    depth: u8,
    /// The time and the word of the last step so far.
    time: u64,
    word: u64,
    /// The block's codes, after the last code of the block before.
    codes: [u16; BLOCK + 1],
    /// For each step of the block, its word less the word of the step before.
    increments: [u64; BLOCK],
    /// For each step of the block, 1 if it is an end.
    ends: [u8; BLOCK],
    /// The spans that end in the block. Any byte is an index into it, which spares a bounds check.
    paired: [u64; 256],
}

impl Pairer<'_> {
    /// Loads `length` steps from `row` on. `None` unless they are all begins and ends. All its loops vectorise.
    #[inline(always)]
    fn load(&mut self, row: usize, length: usize) -> Option<()> {
        let Self { codes, increments, .. } = self;
        let mut deltas = [0; BLOCK];
        codes[0] = codes[BLOCK];
        self.steps.decode_low_16_bits(row, &mut codes[1..=length]);
        self.times.decode_low_16_bits(row, &mut deltas[..length]);

        let (mut bits, mut highest) = (0, 0);
        for &code in &codes[1..=length] {
            (bits, highest) = (bits | code, highest.max(code));
        }
        // Cuts and instants have odd codes.
        if bits & 1 != 0 || highest >= self.code_limit {
            return None;
        }

        self.time += u64::from(deltas.iter().map(|&delta| u32::from(delta)).sum::<u32>());
        for at in 0..BLOCK {
            let change = codes[at].wrapping_sub(codes[at + 1]) as i16;
            increments[at] = (u64::from(deltas[at]) << CODE_BITS).wrapping_add_signed(change.into());
        }
        for (end, &code) in self.ends.iter_mut().zip(&codes[1..]) {
            *end = u8::from(code == step::END as u16);
        }
        // Few steps are over 65 µs apart, so the upper planes are nearly always zero.
        let mut plane = 2;
        while let Some(bytes) = self.times.plane(plane, row, length) {
            if bytes.iter().fold(0, |bits, byte| bits | byte) != 0 {
                for (increment, &byte) in increments.iter_mut().zip(bytes) {
                    let delta = u64::from(byte) << (8 * plane);
                    self.time += delta;
                    *increment = increment.wrapping_add(delta << CODE_BITS);
                }
            }
            plane += 1;
        }
        Some(())
    }

    /// Adds the spans that end in the first `length` steps of the loaded block. `None` if a range is too deep, or is
    /// ended but not open.
    ///
    /// Most ranges hold no other. Such a leaf's end comes right after its begin, so the end's increment is the span
    /// itself. Only the other steps go through the stack.
    #[inline(always)]
    fn pair(&mut self, length: usize, spans: &mut Vec<u64>) -> Option<()> {
        let (mut word, mut depth, mut all_depths, mut count) = (self.word, self.depth, 0, 0_u8);
        for first in (0..length).step_by(MASK_BITS) {
            let increments = &self.increments.as_chunks::<MASK_BITS>().0[first / MASK_BITS];
            let mut words = [0; MASK_BITS];
            for (sum, increment) in words.iter_mut().zip(increments) {
                word = word.wrapping_add(*increment);
                *sum = word;
            }
            let steps = u64::MAX >> MASK_BITS.saturating_sub(length - first);
            let ends = mask_of(&self.ends.as_chunks().0[first / MASK_BITS]) & steps;
            let mut leaf_ends = ends & (!ends << 1);
            let mut others = steps & !(leaf_ends | leaf_ends >> 1);
            while leaf_ends != 0 {
                self.paired[usize::from(count)] = increments[take_lowest_bit(&mut leaf_ends)];
                count = count.wrapping_add(1);
            }
            // Whether a range begins or ends next cannot be predicted, so each of these does the stores of both.
            while others != 0 {
                let at = take_lowest_bit(&mut others);
                let is_end = (ends >> at) as u8 & 1;
                self.paired[usize::from(count)] = words[at].wrapping_sub(self.stack[usize::from(depth)]);
                self.stack[usize::from(depth) + 1] = words[at];
                count = count.wrapping_add(is_end);
                depth = depth.wrapping_add(1).wrapping_sub(2 * is_end);
                all_depths |= depth;
            }
        }
        (self.word, self.depth) = (word, depth);
        spans.extend(&self.paired[..count.into()]);
        (usize::from(all_depths) <= MAX_DEPTH).then_some(())
    }
}

/// A bit for each flag, which is 0 or 1.
#[inline(always)]
fn mask_of(flags: &[u8; MASK_BITS]) -> u64 {
    // The product gathers the low bits of eight bytes into its top byte.
    let gather = |bytes| (u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    u64::from_le_bytes(std::array::from_fn(|at| gather(flags.as_chunks().0[at])))
}

/// Clears the lowest bit that is set, and gives its number.
#[inline(always)]
fn take_lowest_bit(mask: &mut u64) -> usize {
    let bit = mask.trailing_zeros() as usize % MASK_BITS;
    *mask &= *mask - 1;
    bit
}

/// A span's place among the labels, and its nanoseconds.
#[inline(always)]
fn unpack(span: u64) -> (usize, u64) {
    (step::label(span as u32 % (1 << CODE_BITS)) as usize, span >> CODE_BITS)
}

impl Durations {
    /// How many labels spans refer to by their place. One may have two places.
    pub fn label_count(&self) -> usize {
        self.labels.len()
    }

    /// How many spans there are.
    pub fn span_count(&self) -> usize {
        self.spans.len()
    }

    /// The label at a place.
    #[inline]
    pub fn label(&self, place: usize) -> LabelId {
        LabelId(self.labels[place] as u32)
    }

    /// Each span's place among the labels, and its nanoseconds: first in groups of `N`, and then the few that are left.
    #[inline]
    pub fn by_place<const N: usize>(
        &self,
    ) -> (impl Iterator<Item = [(usize, u64); N]>, impl Iterator<Item = (usize, u64)>) {
        let (groups, rest) = self.spans.as_chunks::<N>();
        (groups.iter().map(|group| group.map(unpack)), rest.iter().copied().map(unpack))
    }

    /// Each span's label and nanoseconds.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (LabelId, u64)> {
        let spans = self.spans.iter().copied().map(unpack);
        spans.map(|(place, duration)| (self.label(place), duration))
    }

    /// `None` unless the segment is sound, and all plain ranges that nest, in order of time and no more than hours long.
    pub(super) fn decode(&mut self, payload: &ArchivedSegmentPayload) -> Option<()> {
        let Self { track, spans, labels } = self;
        let ArchivedSegmentPayload { steps, times, carried, .. } = payload;
        let count = steps.len();
        if !(1..=limits::SEGMENT_STEPS).contains(&count)
            || !steps.is_plain_16_bits()
            || !times.rises()
            || times.len() != count
            || carried.len() > MAX_DEPTH
        {
            return None;
        }
        payload.labels.decode(count.min(MAX_LABELS), labels).ok()?;
        if labels.iter().any(|&label| label >= limits::LABELS as u64) {
            return None;
        }
        let mut pairer = Pairer {
            steps,
            times,
            code_limit: step::begin(labels.len() as u32) as u16,
            stack: [0; _],
            depth: carried.len() as u8,
            time: times.base(),
            word: times.base() << CODE_BITS,
            codes: [0; _],
            increments: [0; _],
            ends: [0; _],
            paired: [0; _],
        };
        let mut earliest = times.base();
        for (word, range) in pairer.stack[1..].iter_mut().zip(carried.iter().map(ArchivedOpenRange::get)) {
            if range.start.0 > times.base() {
                return None;
            }
            earliest = earliest.min(range.start.0);
            *word = (range.start.0 << CODE_BITS).wrapping_sub(step::begin(labels.len() as u32).into());
            labels.push(range.label.0.into());
        }
        spans.clear();
        with_wide_vectors(
            #[inline(always)]
            || {
                // Whole blocks have a loop of their own, so that it is compiled for a constant length.
                let rest = count % BLOCK;
                for row in (0..count - rest).step_by(BLOCK) {
                    pairer.load(row, BLOCK)?;
                    pairer.pair(BLOCK, spans)?;
                }
                if rest > 0 {
                    pairer.load(count - rest, rest)?;
                    pairer.pair(rest, spans)?;
                }
                Some(())
            },
        )?;
        // A longer span would have lost the top bits of its duration.
        if pairer.time > Nanos::MAX.0 || pairer.time - earliest >= 1 << (64 - CODE_BITS) {
            return None;
        }
        *track = TrackId(payload.track.0.to_native());
        Some(())
    }
}
