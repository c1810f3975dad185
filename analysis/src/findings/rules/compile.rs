//! `compile`: kernels, shaders or pipelines built in the steady state, by a thread that feeds the GPU.

use crate::findings::evidence::Cost;
use crate::findings::finding::Finding;
use crate::findings::rule::SegmentRule;
use crate::findings::survey::{ApiLabel, Survey};
use crate::findings::words::{counted, ranked, share, thread_name, time, top_shares};
use rustc_hash::FxHashMap;
use trace_format::{Event, Kind, LabelId, Segment, Track};
use trace_vocabulary::Role;

#[derive(Default)]
pub struct Compilations(FxHashMap<LabelId, Cost>);

impl SegmentRule for Compilations {
    fn wants(survey: &Survey, track: &Track) -> bool {
        track.kind == Kind::CALL
            && survey.catalog.api(track.source).is_some_and(|api| api.has_role(Role::Compile))
            && survey.launchers.contains(&track.thread)
    }

    fn see(&mut self, survey: &Survey, segment: &Segment, events: &[Event]) {
        let track = &survey.catalog[segment.track];
        let steady = survey.steady_from(track.process);
        for call in events.iter().filter(|call| {
            survey.role(ApiLabel::of(track, call)) == Some(Role::Compile) && call.start >= steady
        }) {
            self.0.entry(call.label).or_default().add_event(call, track.thread);
        }
    }

    fn findings(self, survey: &Survey) -> Vec<Finding> {
        let mut all = Cost::default();
        for cost in self.0.values() {
            all.join(cost);
        }
        let steady = survey.span.to.since(survey.steady_from(survey.catalog[all.thread].process));
        if !Survey::matters(all.time, 2, steady) {
            return Vec::new();
        }
        let calls = ranked(self.0.iter().map(|(&call, cost)| (survey.name(call).into(), cost.time)));
        let cause = format!(
            "{} compiled in the steady state, with {}",
            thread_name(survey.catalog, all.thread),
            calls[0].0
        );
        let evidence = vec![
            format!(
                "{} of up to {}, {} of the steady state",
                counted(all.count, "call"),
                time(all.worst),
                share(all.time, steady)
            ),
            format!("by time: {}", top_shares(&calls, all.time)),
        ];
        vec![all.finding(
            "compile",
            cause,
            evidence,
            "compile at start-up or on another thread, and keep the result",
        )]
    }
}
