//! `compile`: kernels, shaders or pipelines that are built in the steady state, or that take most of the run to build.

use crate::activity::Activity;
use crate::activity::ApiLabel;
use crate::findings::costs::Cost;
use crate::findings::drivers::is_compiling;
use crate::findings::finding::Finding;
use crate::findings::path::CriticalPath;
use crate::findings::rule::SegmentRule;
use crate::findings::survey::Survey;
use crate::findings::words::{counted, ranked, share, thread_name, time, top_shares};
use rustc_hash::FxHashMap;
use trace_format::{Event, Kind, LabelId, Segment, Track};
use trace_vocabulary::{ApiKind, Role};

#[derive(Default)]
pub struct Compilations(FxHashMap<LabelId, Cost>);

impl SegmentRule for Compilations {
    fn wants(survey: &Survey, track: &Track) -> bool {
        track.kind == Kind::CALL
            && survey.catalog.api(track.source).is_some_and(|api| api.has_role(Role::Compile))
            && survey.launches.contains_key(&track.thread)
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
        let calls = ranked(self.0.iter().map(|(&call, cost)| (survey.name(call).to_owned(), cost.time)));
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

/// Also counts the time in other calls of a GPU API in which the driver was compiling, as some do at a first launch.
pub fn find_on_path(survey: &Survey, path: &CriticalPath) -> Vec<Finding> {
    const MIN_NS: u64 = 1_000_000_000;
    const IN_DRIVER: &str = "in the driver,";
    let is_gpu_call =
        |call: &ApiLabel| survey.catalog.api(call.source).is_some_and(|api| api.kind == ApiKind::Gpu);
    let calls = ranked(path.account.0.iter().filter_map(|group| {
        let mut calls = [Some(group.activity), group.wait]
            .into_iter()
            .flatten()
            .filter_map(Activity::call)
            .filter(is_gpu_call);
        if let Some(call) = calls.clone().find(|&call| survey.role(call) == Some(Role::Compile)) {
            return Some((format!("inside {}", survey.name(call.label)), group.spent.time));
        }
        let weight = group.spent.samples.weight_where(|stack| is_compiling(survey.catalog, stack));
        Some((format!("{IN_DRIVER} during {}", survey.name(calls.next()?.label)), group.time_of(weight)))
    }));
    let total: u64 = calls.iter().map(|(_, time)| time).sum();
    let starved = path.account.time_where(|group| survey.is_someone_elses_doing(group.activity));
    if total < MIN_NS.max(survey.length().saturating_sub(starved) / 2) {
        return Vec::new();
    }
    let longest = path.costs.by_activity.iter().filter(|(activity, _)| {
        activity.call().is_some_and(|call| calls[0].0.ends_with(survey.name(call.label)))
    });
    let at =
        longest.map(|(_, spent)| spent.cost).max_by_key(|cost| cost.worst).map_or(path.life, |cost| cost.at);
    let mut cause = format!(
        "{} of the run went on compiling kernels, most of all {}",
        share(total, survey.length()),
        calls[0].0
    );
    // The program makes no call for this part, so it is the one that its author does not know of.
    let hidden =
        calls.iter().skip(1).find(|(place, time)| place.starts_with(IN_DRIVER) && *time >= total / 5);
    cause.extend(hidden.map(|(place, time)| {
        format!(
            "; for {} of that, its driver was compiling{}",
            share(*time, total),
            &place[IN_DRIVER.len()..]
        )
    }));
    let advice = "keep the compiled kernels between runs, as a program binary or in the driver's cache; a second run may be quick already";
    let cost = Cost { time: total, at, thread: path.thread, ..Cost::default() };
    vec![cost.finding("compile", cause, vec![format!("by time: {}", top_shares(&calls, total))], advice)]
}
