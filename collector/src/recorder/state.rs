//! What a recording in progress is made of.

use crate::capture::Capture;
use crate::diagnosis::Diagnosis;
use crate::launch::{Family, Folder, Signals};
use crate::options::Options;
use crate::overhead::OverheadMonitor;
use crate::pipeline::Pipeline;

/// The notices that are given only once.
#[derive(Default)]
pub(super) struct NoticesGiven {
    pub(super) cannot_write: bool,
    pub(super) has_orphans: bool,
}

/// A recording in progress.
pub struct Recorder {
    pub(super) options: Options,
    pub(super) pipeline: Pipeline,
    pub(super) diagnosis: Diagnosis,
    pub(super) overhead_monitor: OverheadMonitor,
    /// `None` when the whole run is kept.
    pub(super) capture: Option<Capture>,
    /// `None` when no program was launched.
    pub(super) family: Option<Family>,
    /// `None` when no API is traced.
    pub(super) folder: Option<Folder>,
    pub(super) signals: Signals,
    /// The recorder was sent SIGTSTP, and will stop once the program has.
    pub(super) is_asked_to_stop: bool,
    /// The recorder has been sent SIGINT.
    pub(super) got_interrupt: bool,
    pub(super) notices_given: NoticesGiven,
}

impl Recorder {
    /// Passes the processes that have ended to the diagnosis.
    pub(super) fn diagnose(&mut self) {
        if self.pipeline.inputs.listener.as_ref().is_some_and(|listener| listener.has_overflowed) {
            self.diagnosis.warn_of_full_backlog();
        }
        if self.pipeline.inputs.kernel.as_ref().is_some_and(|kernel| kernel.may_have_missed_a_cpu) {
            self.diagnosis.warn_of_missed_cpu();
        }
        for (subject, problem) in self.pipeline.stages.python.iter().flat_map(|python| python.take_problems())
        {
            self.diagnosis.warn_of_python(&subject, &problem);
        }
        for report in self.pipeline.take_reports() {
            self.diagnosis.observe(report);
        }
    }
}
