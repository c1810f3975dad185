//! What counts as a slow frame.

use crate::distribution::Statistics;

/// A frame that takes longer is a hitch, unless the user has given a budget.
pub fn hitch_limit(times: &Statistics) -> u64 {
    (2.0 * times.median) as u64
}
