//! The warnings that only the end of a recording can give, such as that an API was never used.

use super::state::Diagnosis;
use super::{advice, losses};
use crate::options::Options;
use crate::outcome::ApiState;
use crate::output::Tally;
use crate::symbols::{Coverage, SearchProblem, missing_symbol_warnings};
use trace_format::ProcessId;
use trace_vocabulary::{Api, ApiKind, WarningCode};

impl Diagnosis {
    fn state(&self, api: Api, tally: &Tally) -> ApiState {
        let recorded = tally.api[api as usize] + tally.own_counters[api as usize];
        if !self.wanted.contains(api) {
            ApiState::NotAsked
        } else if recorded > 0 || tally.lost(|source| source == api.into()) > 0 {
            ApiState::Used(recorded)
        } else if !self.launched && !self.traced.contains(api) {
            ApiState::NeedsLaunch
        } else if self.without_device.contains(api) {
            ApiState::NoDevice
        } else if self.unhooked.contains(api) {
            ApiState::NotHooked
        } else if self.hooked.contains(api)
            || (api.kind() == ApiKind::Blocking && self.saw_inside && (self.launched || self.has_attached))
        {
            ApiState::NeverCalled
        } else if self.saw_inside && (self.launched || self.has_attached) {
            ApiState::NotLoaded
        } else {
            ApiState::Unknown
        }
    }

    /// Stores every remaining warning, and gives each API's state.
    pub fn conclude(
        &mut self,
        options: &Options,
        tally: &Tally,
        coverage: &[Coverage],
        problems: &[SearchProblem],
    ) -> Vec<(Api, ApiState)> {
        self.store();
        let states = Api::ALL.map(|api| (api, self.state(api, tally)));
        let asked_for = self.named;
        let named = states.iter().filter(|(api, _)| asked_for.contains(*api));
        let mut reasons = Vec::new();
        for &(api, state) in &states {
            reasons.extend(self.explain(api, state));
        }
        let used = |(_, state): &(Api, ApiState)| matches!(state, ApiState::Used(_));
        if named.clone().count() > 0 && !named.clone().any(used) {
            let titles: Vec<_> = named.map(|(api, _)| api.title()).collect();
            let headline = format!("there were no events from {}", titles.join(" or "));
            self.warnings.add(
                WarningCode::NoEvents,
                ProcessId::NONE,
                &[&headline, &reasons.join("; "), advice::NO_EVENTS],
            );
        } else if !states.iter().any(used)
            && tally.gpu + tally.samples == 0
            && (self.launched || tally.switches + tally.counters == 0)
        {
            let why = match options.samples.map(|_| options.sampling_hz) {
                _ if self.warnings.list.iter().any(|warning| warning.code == WarningCode::PerfDenied) => {
                    "it could not be sampled".into()
                }
                Some(hz) => format!("it ran too briefly to be sampled at {hz} Hz"),
                None => "sampling was off".into(),
            };
            let why = format!("the program called no traced API, and {why}");
            let fix = "record a longer run with sampling on, or mark its phases with NVTX ranges";
            self.warnings.add(
                WarningCode::NoEvents,
                ProcessId::NONE,
                &["there were no events from any API, and no samples", &why, fix],
            );
        }
        losses::warn(self.has_windows, tally, &mut self.warnings);
        losses::warn_of_overflow(&mut self.overflow, true, &mut self.warnings);
        for warning in missing_symbol_warnings(coverage, tally.samples) {
            self.warnings.add(warning.code, ProcessId::NONE, &warning.message.lines().collect::<Vec<_>>());
        }
        for problem in problems {
            self.warnings.add(
                problem.code(),
                ProcessId::NONE,
                &problem.lines().each_ref().map(String::as_str),
            );
        }
        states.into()
    }

    /// Warns of an API that gave nothing, if that could be a surprise. Returns the reason, in brief.
    fn explain(&mut self, api: Api, state: ApiState) -> Option<String> {
        let (title, named) = (api.title(), self.named.contains(api));
        let not_loaded = advice::why_not_loaded(api);
        let (code, what, lines) = match state {
            ApiState::NeedsLaunch if named => {
                return Some(format!(
                    "{title} is recorded only in a program that trace starts: `trace record PROGRAM`"
                ));
            }
            ApiState::NeverCalled if api.kind() == ApiKind::Blocking && named => {
                let began = if self.launched { "" } else { " that began in the recording" };
                return Some(format!("no blocking call{began} lasted as long as --osrt-threshold"));
            }
            // A lock that nobody waits for is no surprise.
            ApiState::NotLoaded | ApiState::NeverCalled if api.kind() == ApiKind::InterpreterLock => {
                return named.then(|| not_loaded.to_string());
            }
            ApiState::NotLoaded if named => (
                WarningCode::ApiNotLoaded,
                "was never loaded",
                [&*not_loaded, advice::fix_for_not_loaded(api)],
            ),
            ApiState::NeverCalled if named && self.has_windows => (
                WarningCode::ApiNotCalled,
                "was loaded and hooked, but not called while recording",
                [
                    "calls outside a window are not seen",
                    "record a longer or another window, or the whole run",
                ],
            ),
            ApiState::NeverCalled if named => (
                WarningCode::ApiNotCalled,
                "was loaded and hooked, but never called",
                [
                    "the program ended early, or took a path that does not use it",
                    "check its output, and the options that choose its back end",
                ],
            ),
            ApiState::NoDevice if named => return Some(format!("{title} found no driver or device")),
            // The warning that the agent was not loaded has the cause.
            ApiState::Unknown if !self.launched && !self.has_attached => return None,
            ApiState::NotHooked | ApiState::Unknown if named => {
                return Some(format!("the agent could not follow {title}"));
            }
            _ => return None,
        };
        let reason = format!("{title} {what}");
        self.warnings.add(code, ProcessId::NONE, &[&reason, lines[0], lines[1]]);
        Some(reason)
    }
}
