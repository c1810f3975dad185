//! The statistics of a stream of values, in bounded memory.
//!
//! The count, total, extremes and deviation are always exact. The values themselves are kept, for exact
//! quantiles, until there are too many; then they go into a histogram whose buckets are under 0.8% wide.

use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use trace_format::with_wide_vectors;

const MOST_EXACT: usize = 100_000;
/// So few values take less room than their histogram would, so they are kept whatever the budget.
const ALWAYS_EXACT: usize = 256;
const BUCKET_BITS: u32 = 7;

/// How many more values the distributions of one query may keep between them.
pub struct Budget(AtomicIsize);

impl Default for Budget {
    fn default() -> Self {
        Self(AtomicIsize::new(6_000_000))
    }
}

impl Budget {
    fn take(&self, values: usize) -> bool {
        self.0
            .fetch_update(Relaxed, Relaxed, |left| Some(left - values as isize).filter(|&left| left >= 0))
            .is_ok()
    }
}

#[inline(always)]
fn bucket_of(value: u64) -> usize {
    let shift = (value | 1 << BUCKET_BITS).ilog2() - BUCKET_BITS;
    ((shift as usize) << BUCKET_BITS) + (value >> shift) as usize
}

fn middle_of(bucket: usize) -> f64 {
    let shift = (bucket >> BUCKET_BITS).saturating_sub(1);
    let lowest = ((bucket - (shift << BUCKET_BITS)) as u64) << shift;
    lowest as f64 + ((1_u64 << shift) - 1) as f64 / 2.0
}

#[derive(Clone, Default)]
pub struct Distribution {
    moments: Moments,
    /// The values or, once `first_bucket` is set, a count for each bucket from that one.
    kept: Vec<u64>,
    first_bucket: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Moments {
    count: u64,
    /// Complemented, so that the default is the largest value.
    not_min: u64,
    max: u64,
    sum: u128,
    squares: u128,
}

impl Moments {
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            not_min: self.not_min.max(other.not_min),
            max: self.max.max(other.max),
            sum: self.sum + other.sum,
            squares: self.squares.wrapping_add(other.squares),
        }
    }

    /// Of at most 64 values. Those under half a second need no wide arithmetic.
    #[inline(always)]
    fn of_few(values: &[u64]) -> Self {
        let (mut min, mut max, mut sum, mut squares) = (u32::MAX, 0, 0_u64, 0_u64);
        if values.iter().fold(0, |bits, value| bits | value) >= 1 << 29 {
            return values.iter().fold(Self::default(), |moments, &value| moments.and(Self::of(value)));
        }
        for &value in values {
            let narrow = value as u32;
            (min, max) = (min.min(narrow), max.max(narrow));
            (sum, squares) = (sum + value, squares + u64::from(narrow) * u64::from(narrow));
        }
        Self {
            count: values.len() as u64,
            not_min: !u64::from(min),
            max: max.into(),
            sum: sum.into(),
            squares: squares.into(),
        }
    }

    #[inline(always)]
    fn of(value: u64) -> Self {
        Self {
            count: 1,
            not_min: !value,
            max: value,
            sum: value.into(),
            squares: u128::from(value) * u128::from(value),
        }
    }
}

/// The figures of a [`Distribution`]. They are all 0 for an empty one.
pub struct Statistics {
    pub count: u64,
    pub total: u64,
    pub mean: f64,
    pub median: f64,
    pub min: u64,
    pub max: u64,
    /// Of a sample, so divided by one less than the count.
    pub deviation: f64,
}

impl Distribution {
    /// Values are much cheaper several at a time.
    pub fn add(&mut self, values: &[u64], budget: &Budget) {
        with_wide_vectors(
            #[inline(always)]
            || self.add_inline(values, budget),
        );
    }

    #[inline(always)]
    fn add_inline(&mut self, values: &[u64], budget: &Budget) {
        for values in values.chunks(64) {
            self.moments = self.moments.and(Moments::of_few(values));
        }
        if self.first_bucket.is_none() && self.make_room(values.len(), budget) {
            return self.kept.extend(values);
        }
        // With both extremes in the histogram, every value has a bucket.
        let (lowest, highest) = (bucket_of(!self.moments.not_min), bucket_of(self.moments.max));
        if self.first_bucket.is_none_or(|first| lowest < first || highest >= first + self.kept.len()) {
            [lowest, highest].into_iter().for_each(|bucket| self.add_to_bucket(bucket, 0));
        }
        let (first, counts) = (self.first_bucket.unwrap_or(0), &mut self.kept[..]);
        values.iter().for_each(|&value| counts[bucket_of(value) - first] += 1);
    }

    /// False when the values can no longer all be kept.
    fn make_room(&mut self, more: usize, budget: &Budget) -> bool {
        let (kept, needed) = (self.kept.len(), self.kept.len() + more);
        let charged = |count: usize| count.saturating_sub(ALWAYS_EXACT).next_multiple_of(ALWAYS_EXACT);
        let extra = charged(needed) - charged(kept);
        if needed > MOST_EXACT || (extra > 0 && !budget.take(extra)) {
            budget.0.fetch_add(charged(kept) as isize, Relaxed);
            return false;
        }
        // Pages that are never touched cost nothing, and copying as it doubles would.
        if needed > self.kept.capacity() && needed > 4096 {
            self.kept.reserve_exact(MOST_EXACT - kept);
        }
        true
    }

    /// Changes to a histogram first, if it is not one yet.
    fn add_to_bucket(&mut self, bucket: usize, count: u64) {
        if self.first_bucket.is_none() {
            let (first, last) =
                (bucket_of(!self.moments.not_min).min(bucket), bucket_of(self.moments.max).max(bucket));
            let values = std::mem::replace(&mut self.kept, vec![0; last - first + 1]);
            values.into_iter().for_each(|value| self.kept[bucket_of(value) - first] += 1);
            self.first_bucket = Some(first);
        }
        let first = self.first_bucket.get_or_insert(bucket);
        if bucket < *first {
            self.kept.splice(..0, std::iter::repeat_n(0, *first - bucket));
            *first = bucket;
        }
        self.kept.resize(self.kept.len().max(bucket - *first + 1), 0);
        self.kept[bucket - *first] += count;
    }

    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut whole = Self::default();
        parts.into_iter().for_each(|part| whole.merge(part));
        whole
    }

    fn merge(&mut self, other: &Self) {
        self.moments = self.moments.and(other.moments);
        match (self.first_bucket, other.first_bucket) {
            (None, None) if self.kept.len() + other.kept.len() <= MOST_EXACT => self.kept.extend(&other.kept),
            (_, None) => other.kept.iter().for_each(|&value| self.add_to_bucket(bucket_of(value), 1)),
            (_, Some(first)) => {
                (first..).zip(&other.kept).for_each(|(bucket, &count)| self.add_to_bucket(bucket, count))
            }
        }
    }

    pub fn count(&self) -> u64 {
        self.moments.count
    }

    pub fn total(&self) -> u64 {
        self.moments.sum.min(u64::MAX.into()) as u64
    }

    /// The value of a given rank, from 0.
    fn ranked(&mut self, rank: u64) -> f64 {
        let Some(first) = self.first_bucket else {
            return if self.kept.is_empty() {
                0.0
            } else {
                *self.kept.select_nth_unstable(rank as usize).1 as f64
            };
        };
        let mut passed = 0;
        let found = self.kept.iter().position(|count| {
            passed += count;
            passed > rank
        });
        middle_of(first + found.unwrap_or(0)).clamp(!self.moments.not_min as f64, self.moments.max as f64)
    }

    /// By nearest rank.
    pub fn percentile(&mut self, percent: u64) -> f64 {
        self.ranked((self.moments.count * percent).div_ceil(100).saturating_sub(1))
    }

    /// Exact while the values are kept, and to the nearest bucket after.
    pub fn count_above(&self, limit: u64) -> u64 {
        match self.first_bucket {
            None => self.kept.iter().filter(|&&value| value > limit).count() as u64,
            Some(first) => (first..)
                .zip(&self.kept)
                .filter(|&(bucket, _)| middle_of(bucket) > limit as f64)
                .map(|(_, count)| count)
                .sum(),
        }
    }

    fn median(&mut self) -> f64 {
        let count = self.moments.count;
        let upper = self.ranked(count / 2);
        // Selecting has left the lower half in front.
        let lower = match self.first_bucket {
            _ if count % 2 == 1 => upper,
            None => self.kept[..count as usize / 2].iter().max().map_or(upper, |&value| value as f64),
            Some(_) => self.ranked(count / 2 - 1),
        };
        lower.midpoint(upper)
    }

    pub fn statistics(&mut self) -> Statistics {
        let (count, divisor) = (self.moments.count, u128::from(self.moments.count.max(1)));
        // Sum of squares less sum squared over count, in integers as far as possible, since the two nearly cancel.
        let (whole, rest) = (self.moments.sum / divisor, self.moments.sum % divisor);
        let spread = self.moments.squares.wrapping_sub(whole.wrapping_mul(self.moments.sum + rest)) as f64
            - (rest * rest) as f64 / divisor as f64;
        Statistics {
            count,
            total: self.total(),
            mean: self.moments.sum as f64 / divisor as f64,
            median: self.median(),
            min: if count > 0 { !self.moments.not_min } else { 0 },
            max: self.moments.max,
            deviation: if count > 1 { (spread.max(0.0) / (count - 1) as f64).sqrt() } else { 0.0 },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn check(values: &[u64], budget: &Budget, tolerance: f64) {
        let mut halves = [Distribution::default(), Distribution::default()];
        values.chunks(37).enumerate().for_each(|(place, values)| halves[place % 3 % 2].add(values, budget));
        let (found, mut sorted) = (Distribution::joined(&halves).statistics(), values.to_vec());
        sorted.sort_unstable();
        let count = values.len();
        assert_eq!((found.count, found.total), (count as u64, values.iter().sum()));
        assert_eq!((found.min, found.max), (sorted[0], sorted[count - 1]));
        let median = (sorted[(count - 1) / 2] + sorted[count / 2]) as f64 / 2.0;
        assert!((found.median - median).abs() <= median * tolerance, "{} is not {median}", found.median);
        let squares: f64 = values.iter().map(|&value| (value as f64 - found.mean).powi(2)).sum();
        let deviation = (squares / (count - 1).max(1) as f64).sqrt();
        assert!((found.deviation - deviation).abs() <= 1e-3 + deviation * 1e-9);
    }

    #[test]
    fn the_median_is_exact_up_to_100_000_values_and_close_beyond() {
        let values: Vec<_> =
            (0..300_000_u64).map(|n| 1_000_000_007 + (n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 35)).collect();
        check(&values[..100_000], &Budget::default(), 0.0);
        check(&values, &Budget::default(), 0.005);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn statistics_match_the_definitions(values in prop::collection::vec((any::<u64>(), 24..64u32).prop_map(|(v, s)| v >> s), 1..1500)) {
            check(&values, &Budget::default(), 0.0);
            check(&values, &Budget(AtomicIsize::new(0)), 0.005);
        }
    }
}
