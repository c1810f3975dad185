//! What a process's agent said of each API, and which of its libraries went unhooked.

use super::advice;
use super::reach::{self, Reach};
use super::state::Diagnosis;
use crate::agents::Evidence;
use crate::processes::{AgentHistory, ProcessIdentity};
use trace_ringbuf::Status;
use trace_vocabulary::{Api, WarningCode};

fn events_are_missing(api: Api) -> String {
    format!("{} events are missing from", api.title())
}

impl Diagnosis {
    pub(super) fn examine_hooks(
        &mut self,
        subject: &ProcessIdentity,
        reach: Reach,
        history: &AgentHistory,
        evidence: &Evidence,
    ) {
        for (api, status, detail) in &evidence.statuses {
            self.details.push(format!("{subject}: {}: {detail}", api.title()));
            self.examine_status(subject, *api, *status, detail, evidence);
        }
        let loaded = history.libraries.iter().map(|&(api, ..)| api);
        for api in loaded.filter(|&api| api.row().flag.is_some() && !self.wanted.contains(api)) {
            self.unasked.insert(api);
        }
        for (api, path) in reach::unhooked(history, evidence) {
            if !self.traced.contains(api) || evidence.has_status(api, Status::NotHooked) {
                continue;
            }
            if reach == Reach::Traced && api.row().calls_the_agent {
                self.examine_injected_driver(subject, api, evidence);
                continue;
            }
            self.unhooked.insert(api);
            let (why, fix) = match reach {
                Reach::Traced => (
                    "the agent did not see it load: it was opened with dlmopen or built without the usual start files, \
                     or the program was built with -pg",
                    "link the program to it, load it with dlopen, or add it to LD_PRELOAD",
                ),
                _ => ("the agent is not in that process", "see the other warning about it"),
            };
            let why = format!("it mapped {}, but {why}", path.display());
            self.find(WarningCode::ApiNotHooked, events_are_missing(api), subject, [&why, fix]);
        }
    }

    fn examine_status(
        &mut self,
        subject: &ProcessIdentity,
        api: Api,
        status: Status,
        detail: &str,
        evidence: &Evidence,
    ) {
        let (title, advice) = (api.title(), &api.row().advice);
        match (status, &advice.profiling_library) {
            (Status::InitFailed, _) if !evidence.has_status(api, Status::InitSucceeded) => {
                self.warn_of_no_driver(subject, api, detail)
            }
            // No profiling library works without a device, and that has a warning of its own.
            (Status::Missing, _) if evidence.has_status(api, Status::InitFailed) => {}
            // A process that was killed never said whether it had a device.
            (Status::Missing, _)
                if !evidence.has_status(api, Status::InitSucceeded) && !api.row().drivers.has_device() =>
            {
                self.warn_of_no_device(subject, api)
            }
            (Status::Missing | Status::Busy | Status::Denied, Some(library)) => {
                self.unhooked.insert(api);
                let (code, fix) = match status {
                    Status::Busy => library.busy,
                    Status::Denied => library.denied,
                    _ => library.missing,
                };
                self.find(code, events_are_missing(api), subject, [detail, fix]);
            }
            (Status::Buffering, Some(library)) if !evidence.has_status(api, Status::Flushed) => {
                let headline = format!("the last {title} events may be missing from");
                self.find(WarningCode::TailMissing, headline, subject, library.unflushed);
            }
            (Status::NoTimestamps, _) => {
                let headline = format!("no {title} GPU times from");
                self.find(WarningCode::NoTimestamps, headline, subject, [detail, advice.no_timestamps]);
            }
            (Status::Confined, _) => {
                let why = "it put itself under seccomp, so the agent makes no more system calls there: new threads \
                           and children give no events, and in strict mode nor does the thread that asked";
                let headline = "API events may be missing from".into();
                self.find(WarningCode::Seccomp, headline, subject, [why, advice::SECCOMP]);
            }
            (Status::NotHooked, _) => {
                self.unhooked.insert(api);
                let lines = [detail, "everything else in it was recorded"];
                self.find(WarningCode::ApiNotHooked, events_are_missing(api), subject, lines);
            }
            _ => {}
        }
    }

    /// The process loaded a driver that calls the agent as it starts. The agent heard nothing from it.
    fn examine_injected_driver(&mut self, subject: &ProcessIdentity, api: Api, evidence: &Evidence) {
        self.hooked.insert(api);
        let is_silent = evidence.statuses.iter().all(|&(about, ..)| about != api);
        // NVIDIA's drivers for the other APIs load libcuda for their own use.
        let uses_another = evidence.hooked.iter().any(|&(other, ..)| other.is_gpu() && other != api);
        if is_silent && !uses_another && !api.row().drivers.has_device() {
            self.warn_of_no_device(subject, api);
        }
    }

    fn warn_of_no_device(&mut self, subject: &ProcessIdentity, api: Api) {
        let row = api.row();
        let why = format!("it loaded {}, but there is no {}", row.libraries[0], row.drivers.devices[0]);
        self.warn_of_no_driver(subject, api, &why);
    }

    fn warn_of_no_driver(&mut self, subject: &ProcessIdentity, api: Api, why: &str) {
        self.without_device.insert(api);
        let headline = format!("{} found no driver or device in", api.title());
        self.find(WarningCode::GpuInitFailed, headline, subject, [why, api.row().advice.no_driver]);
    }
}
