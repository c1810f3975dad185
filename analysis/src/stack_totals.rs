//! Stacks added up over time, for flame graphs.

use crate::recorded;
use crate::selection::Selection;
use crate::stacks::shown_functions;
use crate::tree::Tree;
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use trace_format::{Catalog, Decoder, Kind, Trace, Track, TrackId};

/// What the stacks are weighed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// The CPU time that samples stand for.
    OnCpu,
    /// The time in blocking calls.
    Blocked,
}

impl Weight {
    fn is_in(self, catalog: &Catalog, track: &Track) -> bool {
        match self {
            Self::OnCpu => track.kind == Kind::SAMPLE,
            Self::Blocked => recorded::is_blocking_calls(catalog, track),
        }
    }

    /// If the trace has no events to weigh stacks by, says what it lacks and how to record that.
    pub fn lacking_in(self, catalog: &Catalog) -> Option<String> {
        if catalog.tracks().any(|(_, track)| self.is_in(catalog, track)) {
            return None;
        }
        Some(match self {
            Self::OnCpu => "CPU samples; record a longer run with sampling on, or try --blocked".into(),
            Self::Blocked => format!("blocking calls; {}", recorded::how_to_record_blocking_calls()),
        })
    }
}

pub struct StackTotals<'a> {
    /// Each path starts with its process's name. A blocking call's ends in the call's name.
    pub tree: Tree<'a>,
    /// The weight of the lightest sample, if there is a sample.
    pub lightest_ns: Option<u64>,
}

pub fn add_up_stacks<'a>(trace: &'a Trace, selection: &Selection, weight: Weight) -> StackTotals<'a> {
    let mut tree = Tree::new();
    let lightest_ns = add_stacks_to(&mut tree, trace, selection, weight);
    StackTotals { tree, lightest_ns }
}

/// Gives the weight of the lightest sample, if there is a sample.
pub fn add_stacks_to<'a>(
    tree: &mut Tree<'a>,
    trace: &'a Trace,
    selection: &Selection,
    weight: Weight,
) -> Option<u64> {
    let (catalog, mut decoder, mut sums) =
        (trace.catalog(), Decoder::new(trace), FxHashMap::<_, Weighted>::default());
    let kind = if weight == Weight::OnCpu { Kind::SAMPLE } else { Kind::CALL };
    let wanted =
        |id: TrackId| weight.is_in(catalog, &catalog[id]) && selection.has_track(catalog, &catalog[id]);
    for part in trace.parts(selection.window, |other| other == kind) {
        decoder.read(part, wanted, |segment| {
            let process = catalog[catalog[segment.track].process].name;
            for event in segment.events.iter().filter(|event| selection.has_event(catalog, segment, event)) {
                let time = if kind == Kind::SAMPLE {
                    catalog.sample_weight(event.label)
                } else {
                    selection.window.overlap(event.start, event.end)
                };
                *sums.entry((process, segment.stack(event), event.label)).or_default() +=
                    Weighted::new(1, time);
            }
        });
    }
    let lightest_ns = match weight {
        Weight::OnCpu => sums.keys().map(|&(.., label)| catalog.sample_weight(label)).min(),
        Weight::Blocked => None,
    };
    for ((process, stack, label), sum) in sums {
        let mut path = Vec::new();
        if kind == Kind::CALL {
            path.push((catalog[catalog[label].name].into(), ""));
        }
        if kind == Kind::CALL && stack.is_none() {
            path.push(("[no stack]".into(), ""));
        } else {
            path.extend(shown_functions(catalog, stack.unwrap_or_default(), selection));
        }
        tree.add([(catalog[process].into(), "")].into_iter().chain(path.into_iter().rev()), sum);
    }
    lightest_ns
}
