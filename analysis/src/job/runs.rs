//! Tells apart jobs that ran one after another, whose ranks and ids are the same.

use super::part::rank_of;
use crate::input::Input;
use crate::recorded;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use trace_format::ProcessId;
use trace_vocabulary::Role;

/// By input and process: how many processes of the same rank began before it. Those with none are left out.
pub struct Runs(FxHashMap<(usize, ProcessId), u64>);

impl Runs {
    pub fn of(inputs: &[Input]) -> Self {
        let mut all = BTreeSet::new();
        for (input, Input { trace, .. }) in inputs.iter().enumerate() {
            let catalog = trace.catalog();
            let origin =
                catalog.anchors().first().map_or(0, |anchor| anchor.utc_ns.wrapping_sub(anchor.at.0));
            for (_, track) in catalog
                .tracks()
                .filter(|(_, track)| recorded::has_calls_for(catalog, track, Role::Communicate))
            {
                let process = &catalog[track.process];
                let identity = (&catalog[process.host], process.pid);
                all.insert((
                    rank_of(catalog, track.process),
                    origin.wrapping_add(process.start.0),
                    identity,
                    input,
                    track.process,
                ));
            }
        }
        // Several windows of one process are one run.
        let (mut of_rank, mut runs) = (BTreeMap::<_, BTreeMap<_, u64>>::new(), FxHashMap::default());
        for (rank, _, identity, input, process) in all {
            let known = of_rank.entry(rank).or_default();
            let next = known.len() as u64;
            runs.extend(
                Some(*known.entry(identity).or_insert(next))
                    .filter(|&run| run > 0)
                    .map(|run| ((input, process), run)),
            );
        }
        Self(runs)
    }

    /// An id that is unique among all the runs.
    #[inline]
    pub fn id(&self, input: usize, process: ProcessId, id: u64) -> u64 {
        if self.0.is_empty() { id } else { id ^ self.0.get(&(input, process)).map_or(0, |run| run << 53) }
    }
}
