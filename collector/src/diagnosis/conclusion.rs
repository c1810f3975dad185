//! The warnings that only the end of a recording can give, such as that an API was never used.

use super::{Diagnosis, advice, losses};
use crate::stacks::Coverage;
use crate::symbols::Refusal;
use crate::timeline::Timeline;
use crate::{ApiState, Options};
use trace_format::ProcessId;
use trace_ringbuf::Api;

impl Diagnosis {
    fn state(&self, api: Api, timeline: &Timeline) -> ApiState {
        let recorded = timeline.tally.api[api as usize];
        match () {
            _ if self.named.is_some_and(|named| !named.contains(api)) => ApiState::NotAsked,
            _ if recorded > 0 || timeline.tally.lost(|source| source == api.name()) > 0 => {
                ApiState::Used(recorded)
            }
            _ if !self.launched => ApiState::NeedsLaunch,
            _ if self.unhooked.contains(api) => ApiState::NotHooked,
            _ if self.hooked.contains(api) || (api == Api::Osrt && self.saw_inside) => ApiState::NeverCalled,
            _ if self.saw_inside => ApiState::NotLoaded,
            _ => ApiState::Unknown,
        }
    }

    /// Stores every remaining warning, and gives each API's state.
    pub fn conclude(
        mut self,
        options: &Options,
        (coverage, refusals): (Vec<Coverage>, Vec<Refusal>),
        timeline: &mut Timeline,
    ) -> Vec<(Api, ApiState)> {
        self.store(timeline);
        let states = Api::ALL.map(|api| (api, self.state(api, timeline)));
        let named = states.iter().filter(|(api, _)| self.named.is_some_and(|named| named.contains(*api)));
        let mut reasons = Vec::new();
        for &(api, state) in &states {
            reasons.extend(self.explain(api, state, timeline));
        }
        let tally = &timeline.tally;
        let used = |(_, state): &(Api, ApiState)| matches!(state, ApiState::Used(_));
        if named.clone().count() > 0 && !named.clone().any(used) {
            let titles: Vec<_> = named.map(|(api, _)| api.title()).collect();
            let headline = format!("there were no events from {}", titles.join(" or "));
            timeline.warn("no-events", ProcessId::NONE, &[&headline, &reasons.join("; "), advice::NO_EVENTS]);
        } else if !states.iter().any(used)
            && tally.gpu + tally.samples == 0
            && (self.launched || tally.switches + tally.counters == 0)
        {
            let why = match options.samples.map(|_| options.sampling_hz) {
                _ if timeline.warnings.iter().any(|warning| warning.code == "perf-denied") => {
                    "it could not be sampled".into()
                }
                Some(hz) => format!("it ran too briefly to be sampled at {hz} Hz"),
                None => "sampling was off".into(),
            };
            let why = format!("the program called no traced API, and {why}");
            let fix = "record a longer run with sampling on, or mark its phases with NVTX ranges";
            timeline.warn(
                "no-events",
                ProcessId::NONE,
                &["there were no events from any API, and no samples", &why, fix],
            );
        }
        losses::warn(self.has_windows, timeline);
        losses::warn_of_overflow(&mut self.overflow, true, timeline);
        warn_of_missing_symbols(&coverage, timeline);
        for lines in refusals.iter().map(Refusal::lines) {
            timeline.warn(Refusal::CODE, ProcessId::NONE, &lines.each_ref().map(String::as_str));
        }
        states.into()
    }

    /// Warns of an API that gave nothing, if that could be a surprise. Returns the reason, in brief.
    fn explain(&self, api: Api, state: ApiState, timeline: &mut Timeline) -> Option<String> {
        let (title, named) = (api.title(), self.named.is_some_and(|named| named.contains(api)));
        let (code, what, lines) = match state {
            ApiState::NeedsLaunch if named => {
                return Some(format!("{title} calls need a launch: `trace record PROGRAM`"));
            }
            ApiState::NeverCalled if api == Api::Osrt && named => {
                return Some("no blocking call lasted as long as --osrt-threshold".into());
            }
            ApiState::NotLoaded if named => ("api-not-loaded", "was never loaded", advice::not_loaded(api)),
            ApiState::NeverCalled if named && self.has_windows => (
                "api-not-called",
                "was loaded and hooked, but not called while recording",
                [
                    "calls outside a window are not seen",
                    "record a longer or another window, or the whole run",
                ],
            ),
            ApiState::NeverCalled if named => (
                "api-not-called",
                "was loaded and hooked, but never called",
                [
                    "the program ended early, or took a path that does not use it",
                    "check its output, and the options that choose its back end",
                ],
            ),
            ApiState::NotHooked | ApiState::Unknown if named => {
                return Some(format!("the agent could not follow {title}"));
            }
            _ => return None,
        };
        let reason = format!("{title} {what}");
        timeline.warn(code, ProcessId::NONE, &[&reason, lines[0], lines[1]]);
        Some(reason)
    }
}

fn warn_of_missing_symbols(coverage: &[Coverage], timeline: &mut Timeline) {
    let total = timeline.tally.samples;
    for module in coverage
        .iter()
        .filter(|module| module.named * 10 < module.samples && module.samples >= 50.max(total.div_ceil(20)))
    {
        let headline = format!(
            "{} has {}% of the samples and {} function names",
            module.path,
            100 * module.samples / total,
            if module.named == 0 { "no" } else { "few" }
        );
        let [why, fix] = advice::no_symbols(module);
        timeline.warn("no-symbols", ProcessId::NONE, &[&headline, &why, &fix]);
    }
}
