//! The statistics of a stream of values, in bounded memory.
//!
//! The count, total, extremes and deviation are always exact. The values themselves are kept, for exact
//! quantiles, until there are too many; then they go into a histogram whose buckets are under 0.8% wide.

use crate::exact_values::{ExactValues, MAX_EXACT};
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use trace_format::with_wide_vectors;

/// Up to this many values take less room than a histogram would, so they are kept whatever the budget.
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

    /// Whether a distribution that keeps `kept` values may keep `more`. If not, it will
    /// become a histogram, so the room for those that it has goes back to the budget.
    #[inline(always)]
    fn make_room(&self, kept: usize, more: usize) -> bool {
        let charged = |count: usize| count.saturating_sub(ALWAYS_EXACT).next_multiple_of(ALWAYS_EXACT);
        let extra = charged(kept + more) - charged(kept);
        if kept + more > MAX_EXACT || (extra > 0 && !self.take(extra)) {
            self.0.fetch_add(charged(kept) as isize, Relaxed);
            return false;
        }
        true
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
    kept: Kept,
}

#[derive(Clone)]
enum Kept {
    Exact(ExactValues),
    /// The first bucket, and a count for each from that one.
    Buckets(usize, Vec<u64>),
}

impl Default for Kept {
    fn default() -> Self {
        Self::Exact(ExactValues::default())
    }
}

/// Adds values to a histogram that has a bucket for each.
#[inline(always)]
fn count_into<T: Copy + Into<u64>>(values: &[T], first: usize, counts: &mut [u64]) {
    let (groups, rest) = values.as_chunks::<8>();
    for group in groups {
        // All the values are read before any count is stored. A store whose address came from a load just before it
        // would hold up the loads after it.
        for bucket in group.map(|value| bucket_of(value.into())) {
            counts[bucket - first] += 1;
        }
    }
    for &value in rest {
        counts[bucket_of(value.into()) - first] += 1;
    }
}

/// Adds what is kept to a histogram that has a bucket for all of it.
#[inline(always)]
fn add_to_histogram(kept: &Kept, first: usize, counts: &mut [u64]) {
    match kept {
        Kept::Exact(ExactValues { short, medium, long }) => {
            count_into(short, first, counts);
            count_into(medium, first, counts);
            count_into(long, first, counts);
        }
        Kept::Buckets(its_first, more) => {
            counts[its_first - first..].iter_mut().zip(more).for_each(|(count, more)| *count += more);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Moments {
    count: u64,
    /// The minimum with its bits inverted, so that the default of 0 stands for the largest value.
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

    /// The moments of at most 64 values. If all are under half a second, 64-bit sums are enough.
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
    /// The sample standard deviation, which divides by one less than the count.
    pub deviation: f64,
}

impl Distribution {
    /// It is much quicker to add several values in one call than one at a time.
    pub fn add(&mut self, values: &[u64], budget: &Budget) {
        with_wide_vectors(
            #[inline(always)]
            || self.add_inline(values, budget),
        );
    }

    #[inline(always)]
    fn add_inline(&mut self, values: &[u64], budget: &Budget) {
        let mut added = Moments::default();
        for values in values.chunks(64) {
            added = added.and(Moments::of_few(values));
        }
        self.moments = self.moments.and(added);
        if let Kept::Exact(kept) = &mut self.kept
            && budget.make_room(kept.len(), values.len())
        {
            return kept.add(values, !added.not_min, added.max);
        }
        let (first, counts) = self.buckets();
        count_into(values, first, counts);
    }

    /// The first bucket and the counts of a histogram that reaches both extremes, made now if need be.
    #[inline(always)]
    fn buckets(&mut self) -> (usize, &mut [u64]) {
        let (lowest, highest) = (bucket_of(!self.moments.not_min), bucket_of(self.moments.max));
        if !matches!(&self.kept, Kept::Buckets(first, counts) if *first == lowest && first + counts.len() > highest)
        {
            let mut counts = vec![0; highest - lowest + 1];
            add_to_histogram(&self.kept, lowest, &mut counts);
            self.kept = Kept::Buckets(lowest, counts);
        }
        match &mut self.kept {
            Kept::Buckets(first, counts) => (*first, counts),
            _ => unreachable!("it was made a histogram just now"),
        }
    }

    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.merge(part);
        }
        whole
    }

    pub fn merge(&mut self, other: &Self) {
        self.moments = self.moments.and(other.moments);
        if let (Kept::Exact(kept), Kept::Exact(more)) = (&mut self.kept, &other.kept)
            && self.moments.count <= MAX_EXACT as u64
        {
            return kept.append(more);
        }
        let (first, counts) = self.buckets();
        add_to_histogram(&other.kept, first, counts);
    }

    pub fn count(&self) -> u64 {
        self.moments.count
    }

    pub fn total(&self) -> u64 {
        self.moments.sum.min(u64::MAX.into()) as u64
    }

    /// The value of a given rank, from 0.
    fn ranked(&self, rank: u64) -> f64 {
        let (min, max) = (!self.moments.not_min, self.moments.max);
        let (first, counts) = match &self.kept {
            _ if self.moments.count == 0 => return 0.0,
            Kept::Exact(values) => return values.ranked(rank as usize, min, max) as f64,
            Kept::Buckets(first, counts) => (*first, counts),
        };
        let mut passed = 0;
        let found = counts.iter().position(|count| {
            passed += count;
            passed > rank
        });
        middle_of(first + found.unwrap_or(0)).clamp(min as f64, max as f64)
    }

    /// Uses the nearest-rank method.
    pub fn percentile(&self, percent: u64) -> f64 {
        self.ranked((self.moments.count * percent).div_ceil(100).saturating_sub(1))
    }

    /// Exact while the values are kept, and to the nearest bucket after.
    pub fn count_above(&self, limit: u64) -> u64 {
        let (first, counts) = match &self.kept {
            Kept::Exact(values) => return (values.len() - values.count_up_to(limit)) as u64,
            Kept::Buckets(first, counts) => (*first, counts),
        };
        (first..)
            .zip(counts)
            .filter(|&(bucket, _)| middle_of(bucket) > limit as f64)
            .map(|(_, count)| count)
            .sum()
    }

    /// The sum of the values that [`count_above`](Self::count_above) counts.
    pub fn total_above(&self, limit: u64) -> u64 {
        let parts: Box<dyn Iterator<Item = (u64, u64)>> = match &self.kept {
            _ if self.moments.max <= limit => return 0,
            Kept::Exact(ExactValues { short, medium, long }) => {
                let values =
                    short.iter().map(|&value| value.into()).chain(medium.iter().map(|&value| value.into()));
                Box::new(values.chain(long.iter().copied()).map(|value| (value, 1)))
            }
            Kept::Buckets(first, counts) => {
                Box::new((*first..).zip(counts).map(|(bucket, &count)| (middle_of(bucket) as u64, count)))
            }
        };
        parts
            .filter(|&(value, _)| value > limit)
            .fold(0, |sum, (value, count)| sum.saturating_add(value.saturating_mul(count)))
    }

    fn median(&self) -> f64 {
        let count = self.moments.count;
        let upper = self.ranked(count / 2);
        if count.is_multiple_of(2) { self.ranked(count.saturating_sub(1) / 2).midpoint(upper) } else { upper }
    }

    pub fn statistics(&self) -> Statistics {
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
        let growing: Vec<_> = (0..9000_u64).map(|n| n << 20).collect();
        check(&growing, &Budget::default(), 0.0);
    }

    #[test]
    fn ranks_and_counts_are_exact_at_the_limits_of_each_width() {
        let values = [0, 65_535, 65_536, (1 << 32) - 1, 1 << 32, 1 << 50];
        let (mut together, mut apart) = (Distribution::default(), Distribution::default());
        together.add(&values, &Budget::default());
        for value in values {
            apart.add(&[value], &Budget::default());
        }
        for distribution in [together, apart] {
            for (rank, value) in (0..).zip(values) {
                assert_eq!(distribution.ranked(rank), value as f64);
                assert_eq!(distribution.count_above(value), 5 - rank);
            }
        }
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
