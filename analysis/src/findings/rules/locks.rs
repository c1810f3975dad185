//! `lock-contention`: time spent waiting for locks, by the function that asked for them.

use crate::findings::evidence::Toll;
use crate::findings::survey::{SegmentRule, Survey};
use crate::findings::words::{brief, counted, share, time};
use crate::findings::{Finding, Role};
use crate::stacks::{is_inside_library, own_function};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use trace_format::{Event, Kind, LabelId, Segment, StackId, ThreadId, Track};

#[derive(Default)]
pub struct Locks(FxHashMap<(LabelId, StackId, ThreadId), Toll>);

impl SegmentRule for Locks {
    fn wants(survey: &Survey, track: &Track) -> bool {
        track.kind == Kind::CALL && &survey.catalog[track.source] == "osrt"
    }

    fn see(&mut self, survey: &Survey, segment: &Segment, events: &[Event]) {
        let thread = survey.catalog[segment.track].thread;
        for call in events.iter().filter(|call| survey.role(call.label) == Role::Lock && !call.open) {
            self.0
                .entry((call.label, segment.stack(call).unwrap_or_default(), thread))
                .or_default()
                .add_event(call, thread);
        }
    }

    fn findings(self, survey: &Survey) -> Vec<Finding> {
        let mut sites = BTreeMap::<_, (Toll, FxHashSet<_>)>::new();
        // A driver's locks are nothing that its user can change.
        for (&(call, stack, thread), toll) in
            self.0.iter().filter(|((_, stack, _), _)| !is_inside_library(survey.catalog, *stack))
        {
            let function = (stack != StackId::NONE).then(|| own_function(survey.catalog, stack));
            let (all, threads) = sites.entry((survey.name(call), function)).or_default();
            all.join(toll);
            threads.insert(thread);
        }
        // Waits that were too short to have stacks may be a driver's too, so it takes more of them.
        let large = sites.into_iter().filter(|((_, site), (toll, _))| {
            Survey::matters(toll.time, if site.is_some() { 10 } else { 50 }, survey.length())
        });
        let found = large.map(|((call, site), (toll, threads))| {
            let mut evidence = vec![format!(
                "{} of up to {} on {}, which add up to {} of the run",
                counted(toll.count, "wait"),
                time(toll.worst),
                counted(threads.len() as u64, "thread"),
                share(toll.time, survey.length())
            )];
            evidence.extend(
                site.is_none().then(|| {
                    "they have no stack: each took under 80 µs, or the recording had `-b none`".into()
                }),
            );
            let site = site.map_or(String::new(), |function| format!(", called from {}", brief(&function)));
            let advice = "do less while holding the lock, or give each thread data of its own";
            toll.finding(
                "lock-contention",
                format!("threads waited for each other in {call}{site}"),
                evidence,
                advice,
            )
        });
        found.collect()
    }
}
