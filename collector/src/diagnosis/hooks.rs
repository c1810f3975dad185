//! What a process's agent said of each API, and which of its libraries went unhooked.

use super::reach::{self, Reach};
use super::{Diagnosis, advice};
use crate::agents::Evidence;
use crate::processes::{AgentHistory, ProcessIdentity};
use trace_ringbuf::Status;
use trace_vocabulary::{Api, Apis, WarningCode};

impl Diagnosis {
    pub(super) fn examine_hooks(
        &mut self,
        subject: &ProcessIdentity,
        reach: Reach,
        history: &AgentHistory,
        evidence: &Evidence,
    ) {
        let said = |api, wanted| {
            evidence.statuses.iter().any(|&(about, status, _)| (about, status) == (api, wanted))
        };
        let missing = |api: Api| format!("{} events are missing from", api.title());
        for (api, status, detail) in &evidence.statuses {
            self.details.push(format!("{subject}: {}: {detail}", api.title()));
            match status {
                Status::InitFailed if !said(*api, Status::InitSucceeded) => {
                    let headline = format!("{} found no driver or device in", api.title());
                    self.find(
                        WarningCode::GpuInitFailed,
                        headline,
                        subject,
                        [detail, advice::init_failed(*api)],
                    );
                }
                Status::Missing | Status::Busy | Status::Denied => {
                    self.unhooked.insert(*api);
                    let (code, fix) = match status {
                        Status::Busy => (WarningCode::CuptiBusy, advice::CUPTI_BUSY),
                        Status::Denied => (WarningCode::CuptiMissing, advice::CUPTI_DENIED),
                        _ => (WarningCode::CuptiMissing, advice::CUPTI_MISSING),
                    };
                    self.find(code, missing(*api), subject, [detail, fix]);
                }
                Status::Buffering if !said(*api, Status::Flushed) => {
                    self.find(
                        WarningCode::TailMissing,
                        format!("the last {} events may be missing from", api.title()),
                        subject,
                        advice::TAIL_MISSING,
                    );
                }
                Status::NoTimestamps => {
                    let fix = "GPU times need OpenGL 3.3 or a timer query extension, or a Vulkan graphics or compute queue with timestamps";
                    self.find(
                        WarningCode::NoTimestamps,
                        format!("no {} GPU times from", api.title()),
                        subject,
                        [detail, fix],
                    );
                }
                Status::Confined => {
                    let why = "it put itself under seccomp, so the agent makes no more system calls there: new threads \
                               and children give no events, and in strict mode nor does the thread that asked";
                    self.find(
                        WarningCode::Seccomp,
                        "the agent stood down in".into(),
                        subject,
                        [why, advice::SECCOMP],
                    );
                }
                Status::NotHooked => {
                    self.unhooked.insert(*api);
                    self.find(
                        WarningCode::ApiNotHooked,
                        missing(*api),
                        subject,
                        [detail, "everything else in it was recorded"],
                    );
                }
                _ => {}
            }
        }
        // The CUDA driver comes to the agent when it is initialised, which it cannot be without a GPU.
        let has_driver = history.libraries.iter().any(|(api, ..)| *api == Api::Cuda);
        if has_driver && reach == Reach::Traced && self.traced.contains(Api::Cuda) {
            self.hooked.insert(Api::Cuda);
            if evidence.statuses.iter().all(|(api, ..)| *api != Api::Cuda) && !advice::has_nvidia_device() {
                let lines =
                    ["it loaded libcuda, but there is no /dev/nvidiactl", advice::init_failed(Api::Cuda)];
                self.find(
                    WarningCode::GpuInitFailed,
                    "CUDA found no driver or device in".into(),
                    subject,
                    lines,
                );
            }
        }
        let traced =
            self.traced.iter().filter(|&api| api != Api::Cuda || reach != Reach::Traced).collect::<Apis>();
        for (api, path) in reach::unhooked(history, evidence)
            .filter(|&(api, _)| traced.contains(api) && !said(api, Status::NotHooked))
        {
            self.unhooked.insert(api);
            let (why, fix) = match reach {
                Reach::Traced => (
                    "the agent did not see it load: it was opened with dlmopen or built without the usual start files, \
                     or the program was built with -pg",
                    "link the program to it, load it with dlopen, or add it to LD_PRELOAD",
                ),
                _ => ("the agent is not in that process", "see the other warning about it"),
            };
            self.find(
                WarningCode::ApiNotHooked,
                missing(api),
                subject,
                [&format!("it mapped {}, but {why}", path.display()), fix],
            );
        }
    }
}
