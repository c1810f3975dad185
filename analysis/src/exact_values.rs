//! Values that are all kept, so that their quantiles are exact.

use trace_format::with_wide_vectors;

/// The most that a distribution keeps.
pub const MAX_EXACT: usize = 100_000;

const MAX_SHORT: u64 = u16::MAX as u64;
const MAX_MEDIUM: u64 = u32::MAX as u64;

/// Values in no order, each in the narrowest type that holds it.
///
/// The page faults of fresh memory are most of the cost of keeping a value, and most durations fit in two bytes.
#[derive(Clone, Default)]
pub struct ExactValues {
    pub short: Vec<u16>,
    pub medium: Vec<u32>,
    pub long: Vec<u64>,
}

/// Gives a large vector its full size at once. Pages that are never touched cost nothing, and copying as it doubles would.
#[inline(always)]
fn reserve<T>(values: &mut Vec<T>) -> &mut Vec<T> {
    if values.len() > 4096 {
        values.reserve_exact(MAX_EXACT.saturating_sub(values.len()));
    }
    values
}

#[inline(always)]
fn count_up_to<T: Copy + Ord>(values: &[T], limit: T) -> usize {
    // A narrow sum lets one instruction count many values.
    let count = |chunk: &[T]| chunk.iter().map(|&value| u16::from(value <= limit)).sum::<u16>();
    values.chunks(1 << 15).map(|chunk| usize::from(count(chunk))).sum()
}

impl ExactValues {
    pub fn len(&self) -> usize {
        self.short.len() + self.medium.len() + self.long.len()
    }

    /// Adds values that all lie from `min` to `max`.
    #[inline(always)]
    pub fn add(&mut self, values: &[u64], min: u64, max: u64) {
        if max <= MAX_SHORT {
            reserve(&mut self.short).extend(values.iter().map(|&value| value as u16));
        } else if min > MAX_SHORT && max <= MAX_MEDIUM {
            reserve(&mut self.medium).extend(values.iter().map(|&value| value as u32));
        } else {
            for &value in values {
                if value <= MAX_SHORT {
                    self.short.push(value as u16);
                } else if value <= MAX_MEDIUM {
                    self.medium.push(value as u32);
                } else {
                    self.long.push(value);
                }
            }
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.short.extend(&other.short);
        self.medium.extend(&other.medium);
        self.long.extend(&other.long);
    }

    /// How many values are `limit` or less.
    pub fn count_up_to(&self, limit: u64) -> usize {
        with_wide_vectors(
            #[inline(always)]
            || {
                if limit <= MAX_SHORT {
                    count_up_to(&self.short, limit as u16)
                } else if limit <= MAX_MEDIUM {
                    self.short.len() + count_up_to(&self.medium, limit as u32)
                } else {
                    self.short.len() + self.medium.len() + count_up_to(&self.long, limit)
                }
            },
        )
    }

    /// The value of a given rank, from 0, which must lie from `min` to `max`.
    ///
    /// It bisects that range. Counting is done with vectors, so all its passes take less than one partial sort would.
    pub fn ranked(&self, rank: usize, mut min: u64, mut max: u64) -> u64 {
        while min < max {
            let middle = min.midpoint(max);
            if self.count_up_to(middle) > rank {
                max = middle;
            } else {
                min = middle + 1;
            }
        }
        min
    }
}
