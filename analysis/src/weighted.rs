//! Sums of events that do not all count the same.

use std::ops::AddAssign;

/// A number of events, and the nanoseconds that they stand for. BusyTime and order go by the nanoseconds, since the
/// sampling rate can change within a trace and differ between traces.
#[derive(Clone, Copy, Default)]
pub struct Weighted {
    pub weight_ns: u64,
    pub count: u64,
}

impl Weighted {
    /// `count` events, of `each_ns` each.
    pub fn new(count: u64, each_ns: u64) -> Self {
        Self { weight_ns: count.saturating_mul(each_ns), count }
    }
}

impl AddAssign for Weighted {
    fn add_assign(&mut self, other: Self) {
        self.weight_ns = self.weight_ns.saturating_add(other.weight_ns);
        self.count += other.count;
    }
}
