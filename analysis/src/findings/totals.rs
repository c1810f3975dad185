//! The totals of a trace's threads and ranges, from one parallel pass.

use crate::accumulators::spans::RangeTimes;
use crate::accumulators::threads::{ThreadStates, ThreadTimes};
use crate::activity::{ApiLabel, ThreadIndex};
use crate::distribution::Distribution;
use crate::gil::range_kind;
use crate::input::Input;
use crate::names::{is_backward_node, name_for_people};
use crate::scan::{Scan, new_accumulator};
use crate::selection::Selection;
use rustc_hash::FxHashSet;
use std::borrow::Cow;
use std::collections::BTreeMap;
use trace_format::ThreadId;
use trace_vocabulary::RangeKind;

/// The ranges that have one name, apart from the ids that PyTorch adds.
#[derive(Default)]
pub struct NamedRanges<'a> {
    pub name: Cow<'a, str>,
    pub labels: FxHashSet<ApiLabel>,
    /// Of those that ended.
    pub durations: Distribution,
    pub open: u64,
    pub longest_open: u64,
    /// Whether a framework made them, and not the program. The instances of an operator differ in size by nature.
    pub is_operator: bool,
}

pub struct Totals<'a> {
    /// By their last ids.
    pub threads: BTreeMap<ThreadId, ThreadTimes>,
    /// Of all threads together.
    pub sum: ThreadTimes,
    /// The largest total first.
    pub ranges: Vec<NamedRanges<'a>>,
}

impl<'a> Totals<'a> {
    pub fn of(input: &'a Input, selection: &Selection, index: &ThreadIndex) -> Self {
        let wanted = [new_accumulator::<RangeTimes> as fn() -> _, new_accumulator::<ThreadStates>];
        let (scan, catalog) =
            (Scan::run(std::slice::from_ref(input), selection, wanted), input.trace.catalog());
        let (mut threads, mut sum) = (BTreeMap::<_, ThreadTimes>::new(), ThreadTimes::default());
        for (&thread, times) in scan.results().flat_map(|(.., ThreadStates(states))| states) {
            threads.entry(index.last_id(thread)).or_default().add(times);
            sum.add(times);
        }
        let mut ranges = BTreeMap::<_, NamedRanges>::new();
        for (_, source, times) in RangeTimes::all(&scan) {
            let kind = range_kind(catalog, times.label);
            if !catalog.api(source).is_some_and(|api| api.kind.names_work())
                || kind == Some(RangeKind::Background)
            {
                continue;
            }
            let name = name_for_people(catalog, &catalog[times.label]);
            let named = ranges.entry(name.clone()).or_default();
            named.is_operator =
                kind == Some(RangeKind::Operator) || name.contains("aten::") || is_backward_node(&name);
            named.labels.insert(ApiLabel { label: times.label, source });
            named.open += times.open;
            named.durations.merge(&times.durations);
            (named.name, named.longest_open) = (name, named.longest_open.max(times.longest_open));
        }
        let mut ranges: Vec<_> = ranges.into_values().collect();
        ranges.sort_by_key(|named| {
            std::cmp::Reverse(named.durations.total().saturating_add(named.longest_open))
        });
        Self { threads, sum, ranges }
    }

    /// The thread that ran longest, and for how long.
    pub fn busiest(&self) -> Option<(ThreadId, u64)> {
        self.threads.iter().map(|(&thread, times)| (thread, times.running)).max_by_key(|&(_, time)| time)
    }
}
