//! Columns of integers, stored as byte planes: every value's lowest byte, then every second byte, and so on.
//! The upper planes of small numbers are nearly all zero, which zstd crosses at almost no cost.

use crate::frame::Damage;
use crate::vectors::with_wide_vectors;
use rkyv::{Archive, Serialize};

const PLAIN: u8 = 0;
const DELTA: u8 = 1;
const ZIGZAG_DELTA: u8 = 2;

#[derive(Archive, Serialize, Default)]
pub struct Column {
    /// The value before the first, for the delta codings.
    base: u64,
    planes: Vec<u8>,
    count: u32,
    coding: u8,
}

impl Column {
    /// Stores values as they are.
    pub fn plain<T: Copy + Into<u64>>(values: &[T]) -> Self {
        let mut planes = Planes::new(values.len());
        values
            .chunks(BLOCK)
            .for_each(|block| planes.add(block.len(), || block.iter().map(|&value| value.into())));
        planes.finish(0, PLAIN)
    }

    /// Stores each value's distance from the one before.
    pub fn delta<T: Copy + Into<u64>>(values: &[T]) -> Self {
        let pack = |coding| {
            let mut planes = Planes::new(values.len());
            planes.add(values.len().min(1), || std::iter::once(0));
            for (before, after) in values.chunks(BLOCK).zip(values.get(1..).unwrap_or_default().chunks(BLOCK))
            {
                let steps = || {
                    before.iter().zip(after).map(|(&before, &after)| after.into().wrapping_sub(before.into()))
                };
                match coding {
                    DELTA => planes.add(after.len(), steps),
                    _ => {
                        planes.add(after.len(), || steps().map(|step| step << 1 ^ (step as i64 >> 63) as u64))
                    }
                }
                if coding == DELTA && (planes.all_bits as i64) < 0 {
                    return None;
                }
            }
            Some(planes.finish(values.first().map_or(0, |&first| first.into()), coding))
        };
        pack(DELTA).or_else(|| pack(ZIGZAG_DELTA)).expect("zigzag codes any step")
    }
}

/// Values are handled this many at a time, so that a rare large one costs only its own block.
const BLOCK: usize = 256;

/// Planes being filled. There are as many as the largest value so far needs.
struct Planes {
    bytes: Vec<u8>,
    /// Half of each value of the block in hand.
    halves: [u32; BLOCK],
    count: usize,
    filled: usize,
    all_bits: u64,
}

impl Planes {
    fn new(count: usize) -> Self {
        Self { bytes: Vec::with_capacity(3 * count), halves: [0; BLOCK], count, filled: 0, all_bits: 0 }
    }

    /// Adds the next `length` values, which `values` gives each time that it is called.
    #[inline(always)]
    fn add<I: Iterator<Item = u64>>(&mut self, length: usize, values: impl Fn() -> I) {
        let Self { bytes, halves, count, filled, .. } = self;
        let bits = with_wide_vectors(
            #[inline(always)]
            || {
                let mut bits = 0;
                for (half, value) in halves.iter_mut().zip(values()) {
                    (*half, bits) = (value as u32, bits | value);
                }
                let width = (u64::BITS - bits.leading_zeros()).div_ceil(8) as usize;
                bytes.resize(bytes.len().max(width * *count), 0);
                for plane in 0..width {
                    if plane == 4 {
                        halves
                            .iter_mut()
                            .zip(values())
                            .for_each(|(half, value)| *half = (value >> 32) as u32);
                    }
                    let (bytes, shift) = (&mut bytes[plane * *count + *filled..][..length], 8 * (plane % 4));
                    bytes.iter_mut().zip(&*halves).for_each(|(byte, half)| *byte = (half >> shift) as u8);
                }
                bits
            },
        );
        (self.filled, self.all_bits) = (self.filled + length, self.all_bits | bits);
    }

    fn finish(self, base: u64, coding: u8) -> Column {
        Column { base, planes: self.bytes, count: self.count as u32, coding }
    }
}

impl ArchivedColumn {
    pub fn len(&self) -> usize {
        self.count.to_native() as usize
    }

    pub fn planes(&self) -> impl Iterator<Item = &[u8]> {
        self.planes.chunks_exact(self.len().max(1))
    }

    /// Whether each value is sure to be no less than the one before.
    pub fn rises(&self) -> bool {
        self.coding == DELTA && self.has_planes_up_to(5) && self.base() < 1 << 63
    }

    /// Whether the values are stored as they are, in 16 bits or fewer.
    pub fn is_plain_16_bits(&self) -> bool {
        self.coding == PLAIN && self.has_planes_up_to(2)
    }

    fn has_planes_up_to(&self, max: usize) -> bool {
        (0..=max).any(|planes| self.planes.len() == planes * self.len())
    }

    /// The value before the first, for the delta codings.
    pub fn base(&self) -> u64 {
        self.base.to_native()
    }

    /// `length` bytes of one plane, from `row` on. `None` past the last plane.
    #[inline(always)]
    pub fn plane(&self, plane: usize, row: usize, length: usize) -> Option<&[u8]> {
        self.planes.get(plane * self.len() + row..)?.get(..length)
    }

    /// Fills `values` with the low 16 bits of what is stored from `row` on. For a delta coding those are the steps.
    #[inline(always)]
    pub fn decode_low_16_bits(&self, row: usize, values: &mut [u16]) {
        match (self.plane(0, row, values.len()), self.plane(1, row, values.len())) {
            (Some(low), Some(high)) => {
                for ((value, &low), &high) in values.iter_mut().zip(low).zip(high) {
                    *value = u16::from(low) | u16::from(high) << 8;
                }
            }
            (Some(low), None) => values.iter_mut().zip(low).for_each(|(value, &low)| *value = low.into()),
            _ => values.fill(0),
        }
    }

    /// Replaces `values` with the column's, of which there must be at most `max`.
    pub fn decode(&self, max: usize, values: &mut Vec<u64>) -> Result<(), Damage> {
        let count = self.len();
        if count > max || self.planes.len() > 8 * count || !self.planes.len().is_multiple_of(count.max(1)) {
            return Err(Damage("a column has an impossible length"));
        }
        if self.coding == DELTA && self.planes.len() >= 2 * count {
            values.resize(count, 0);
            self.decode_rising(values);
            return Ok(());
        }
        values.clear();
        let mut planes = self.planes().enumerate();
        match (planes.next(), planes.next()) {
            (Some((_, low)), Some((_, high))) => {
                values.extend(
                    low.iter().zip(high).map(|(&low, &high)| u64::from(u16::from_le_bytes([low, high]))),
                );
            }
            (Some((_, low)), None) => values.extend(low.iter().map(|&low| u64::from(low))),
            _ => values.resize(count, 0),
        }
        for (number, plane) in planes {
            for (values, bytes) in values.chunks_mut(64).zip(plane.chunks(64)) {
                if bytes.iter().fold(0, |bits, byte| bits | byte) != 0 {
                    values
                        .iter_mut()
                        .zip(bytes)
                        .for_each(|(value, &byte)| *value |= u64::from(byte) << (8 * number));
                }
            }
        }
        let mut sum = self.base.to_native();
        let mut add = |step: u64| {
            sum = sum.wrapping_add(step);
            sum
        };
        match self.coding {
            PLAIN => {}
            DELTA => values.iter_mut().for_each(|value| *value = add(*value)),
            ZIGZAG_DELTA => {
                values.iter_mut().for_each(|value| *value = add(*value >> 1 ^ (*value & 1).wrapping_neg()))
            }
            _ => return Err(Damage("a column has an unknown coding")),
        }
        Ok(())
    }

    /// The same for values that must fit 32 bits.
    pub fn decode_narrow(&self, max: usize, values: &mut Vec<u32>) -> Result<(), Damage> {
        values.clear();
        if self.coding == PLAIN && self.planes.len() == self.len() && self.len() <= max {
            with_wide_vectors(
                #[inline(always)]
                || values.extend(self.planes.iter().map(|&byte| u32::from(byte))),
            );
            return Ok(());
        }
        let mut wide = Vec::new();
        self.decode(max, &mut wide)?;
        values.extend(wide.iter().map(|&value| value.min(u32::MAX.into()) as u32));
        Ok(())
    }

    /// Times, in one pass. Few steps need more than two planes, so the rest are looked at a block at a time.
    fn decode_rising(&self, values: &mut [u64]) {
        let (mut sum, planes) = (self.base.to_native(), self.planes().collect::<Vec<_>>());
        let [low, high, upper @ ..] = &planes[..] else { return };
        for (at, values) in (0..).step_by(BLOCK).zip(values.chunks_mut(BLOCK)) {
            let block = at..at + values.len();
            let steps = low[block.clone()]
                .iter()
                .zip(&high[block.clone()])
                .map(|(&low, &high)| u64::from(u16::from_le_bytes([low, high])));
            if upper.iter().all(|plane| plane[block.clone()].iter().fold(0, |bits, byte| bits | byte) == 0) {
                for (value, step) in values.iter_mut().zip(steps) {
                    sum = sum.wrapping_add(step);
                    *value = sum;
                }
                continue;
            }
            for ((value, step), row) in values.iter_mut().zip(steps).zip(block) {
                sum = sum.wrapping_add(
                    step | upper.iter().rfold(0, |bits, plane| bits << 8 | u64::from(plane[row])) << 16,
                );
                *value = sum;
            }
        }
    }

    /// The values, of which there must be exactly `count`.
    pub fn exactly(&self, count: usize) -> Result<Vec<u64>, Damage> {
        let mut values = Vec::new();
        self.decode(count, &mut values)?;
        (values.len() == count).then_some(values).ok_or(Damage("two columns differ in length"))
    }
}
