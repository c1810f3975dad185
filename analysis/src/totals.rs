//! How many events a trace holds.

use crate::accumulators::counts::{EventCounts, TotalCounts};
use crate::input::Input;
use crate::scan::{Scan, new_accumulator};
use crate::selection::Selection;
use std::collections::BTreeMap;

/// The number of events from each source, and the number that were lost.
pub fn count_events(input: &Input) -> (BTreeMap<String, u64>, u64) {
    let scan = Scan::run(std::slice::from_ref(input), &Selection::ALL, [new_accumulator::<EventCounts> as _]);
    let TotalCounts { events, lost, .. } = TotalCounts::of(&scan);
    (events.into_iter().map(|(source, count)| (source.into(), count)).collect(), lost)
}
