//! Columns of integers, stored as byte planes: every value's lowest byte, then every second byte, and so on.
//! The upper planes of small numbers are nearly all zero, which zstd crosses at almost no cost.

use crate::frame::Damage;
use rkyv::{Archive, Serialize};

const PLAIN: u8 = 0;
const DELTA: u8 = 1;
const ZIGZAG_DELTA: u8 = 2;

#[derive(Archive, Serialize)]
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
        Self::pack(values, 0, PLAIN)
    }

    /// Stores each value's distance from the one before. Scrambles `values`.
    pub fn delta(values: &mut [u64]) -> Self {
        let base = values.first().copied().unwrap_or(0);
        let (mut previous, mut all_bits) = (base, 0);
        for value in values.iter_mut() {
            (*value, previous) = (value.wrapping_sub(previous), *value);
            all_bits |= *value;
        }
        if all_bits as i64 >= 0 {
            return Self::pack(values, base, DELTA);
        }
        values.iter_mut().for_each(|step| *step = *step << 1 ^ (*step as i64 >> 63) as u64);
        Self::pack(values, base, ZIGZAG_DELTA)
    }

    fn pack<T: Copy + Into<u64>>(values: &[T], base: u64, coding: u8) -> Self {
        let all_bits = values.iter().fold(0, |bits, &value| bits | value.into());
        let width = (u64::BITS - all_bits.leading_zeros()).div_ceil(8);
        let mut planes = Vec::with_capacity(width as usize * values.len());
        for plane in 0..width {
            planes.extend(values.iter().map(|&value| (value.into() >> (8 * plane)) as u8));
        }
        Self { base, planes, count: values.len() as u32, coding }
    }
}

impl ArchivedColumn {
    pub fn len(&self) -> usize {
        self.count.to_native() as usize
    }

    pub fn planes(&self) -> impl Iterator<Item = &[u8]> {
        self.planes.chunks_exact(self.len().max(1))
    }

    /// Replaces `values` with the column's, of which there must be at most `most`.
    pub fn decode(&self, most: usize, values: &mut Vec<u64>) -> Result<(), Damage> {
        let count = self.len();
        if count > most || self.planes.len() > 8 * count || !self.planes.len().is_multiple_of(count.max(1)) {
            return Err(Damage("a column has an impossible length"));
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

    /// The values, of which there must be exactly `count`.
    pub fn exactly(&self, count: usize) -> Result<Vec<u64>, Damage> {
        let mut values = Vec::new();
        self.decode(count, &mut values)?;
        (values.len() == count).then_some(values).ok_or(Damage("two columns differ in length"))
    }
}
