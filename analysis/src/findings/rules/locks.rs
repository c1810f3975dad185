//! `lock-contention`: time spent waiting for locks, by the function that asked for them.

use crate::activity::ApiLabel;
use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::rule::SegmentRule;
use crate::findings::survey::Survey;
use crate::findings::words::{caller_name, counted, share, time};
use crate::stacks::is_inside_library;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use trace_format::{Event, Kind, LabelId, Segment, StackId, ThreadId, Track};
use trace_vocabulary::Role;

#[derive(Default)]
pub struct Locks(FxHashMap<(LabelId, StackId, ThreadId), Cost>);

impl SegmentRule for Locks {
    fn wants(survey: &Survey, track: &Track) -> bool {
        track.kind == Kind::CALL
            && survey.catalog.api(track.source).is_some_and(|api| api.has_role(Role::Lock))
    }

    fn see(&mut self, survey: &Survey, segment: &Segment, events: &[Event]) {
        let track @ &Track { thread, .. } = &survey.catalog[segment.track];
        for call in events
            .iter()
            .filter(|call| survey.role(ApiLabel::of(track, call)) == Some(Role::Lock) && !call.open)
        {
            self.0
                .entry((call.label, segment.stack(call).unwrap_or_default(), thread))
                .or_default()
                .add_event(call, thread);
        }
    }

    fn findings(self, survey: &Survey) -> Vec<Finding> {
        let mut sites = BTreeMap::<_, (Cost, FxHashSet<_>)>::new();
        // Leave out a driver's own locks, which its user cannot change.
        for (&(call, stack, thread), cost) in
            self.0.iter().filter(|((_, stack, _), _)| !is_inside_library(survey.catalog, *stack))
        {
            let function = (stack != StackId::NONE).then(|| caller_name(survey, stack));
            let (all, threads) = sites.entry((survey.name(call), function)).or_default();
            all.join(cost);
            threads.insert(thread);
        }
        // Waits that were too short to have stacks may be a driver's too, so their threshold is higher.
        let large = sites.into_iter().filter(|((_, site), (cost, _))| {
            Survey::matters(cost.time, if site.is_some() { 10 } else { 50 }, survey.length())
        });
        let found = large.map(|((call, site), (cost, threads))| {
            let mut evidence = vec![format!(
                "{} of up to {} on {}, which add up to {} of the run",
                counted(cost.count, "wait"),
                time(cost.worst),
                counted(threads.len() as u64, "thread"),
                share(cost.time, survey.length())
            )];
            if site.is_none() {
                evidence
                    .push("they have no stack: each took under 80 µs, or the recording had `-b none`".into());
            }
            let site = site.map_or(String::new(), |function| format!(", called from {function}"));
            let advice = "do less while holding the lock, or give each thread data of its own";
            cost.finding(
                "lock-contention",
                format!("threads waited for each other in {call}{site}"),
                evidence,
                advice,
            )
        });
        found.collect()
    }
}
