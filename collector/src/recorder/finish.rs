//! Ends a recording: takes what is left, signals the program if its time is up, and completes the files.

use super::state::Recorder;
use crate::launch::{Family, end_program};
use crate::outcome::{ApiState, Observer, Outcome, WrittenTrace};
use std::time::Duration;
use trace_vocabulary::Source;

impl Recorder {
    pub(super) fn finish(mut self, timed_out: bool, observer: &mut dyn Observer) -> Outcome {
        self.overhead_monitor.program_ended(&self.pipeline);
        let sampling = self.pipeline.inputs.kernel.as_ref().and_then(|kernel| kernel.sampling());
        let end = self.pipeline.stop();
        // A job's launcher kills the other ranks' recorders soon after one has exited.
        let is_rank = crate::facts::rank().is_some();
        if is_rank {
            self.pipeline.flush();
        }
        self.diagnose();
        if let (Some(sampling), Some(user_ns), None) =
            (sampling, self.family.as_ref().and_then(Family::user_ns), &self.capture)
        {
            self.diagnosis.store();
            self.diagnosis.check_samples(sampling, &self.pipeline.tally(), user_ns);
        }
        if let Some(python) = &self.pipeline.stages.python {
            self.diagnosis.check_python_samples(python.counts.late, python.counts.samples);
        }
        let Self {
            options,
            mut pipeline,
            mut diagnosis,
            overhead_monitor,
            mut capture,
            mut family,
            got_interrupt,
            folder,
            mut signals,
            ..
        } = self;
        drop(folder);
        let status = family.as_ref().and_then(|family| family.status);
        let was_interrupted =
            got_interrupt && family.as_ref().and_then(|family| family.killed_by) == Some(libc::SIGINT);
        // This comes before the last names are looked up, since a runtime may list its generated code as it exits.
        if let (Some(family), Some(signal)) = (&mut family, options.kill.filter(|_| timed_out)) {
            pipeline.flush();
            if !end_program(family, signal, &mut signals) {
                observer.notice("the program did not exit after its signal, and is still running");
            }
        }

        if let Some(capture) = &mut capture {
            capture.end(end, &mut pipeline, &mut diagnosis.warnings);
        }
        let coverage = pipeline.finish_stacks(|done, total| observer.finishing(done, total));
        let problems = pipeline.naming.as_ref().map_or(&[][..], |naming| &naming.problems);
        let tally = pipeline.tally();
        for detail in diagnosis.details.drain(..) {
            observer.detail(2, format_args!("{detail}"));
        }
        for (api, flag) in diagnosis.unasked.iter().filter_map(|api| Some((api, api.row().flag?))) {
            let (title, ranges) = (api.title(), api.description().ranges_word);
            observer.notice(&format!("the program uses {title}; add {flag} to record its {ranges} too"));
        }
        let mut apis = diagnosis.conclude(&options, &tally, &coverage, problems);
        overhead_monitor.conclude(&mut diagnosis.warnings);
        let overhead = overhead_monitor.store(&pipeline);
        pipeline.stages.scheduler.store_facts(pipeline.catalog());
        let (bytes, write_error) = pipeline.finish(end);

        let mut write_errors: Vec<_> =
            write_error.iter().map(|error| format!("writing stopped: {error}")).collect();
        let mut traces = Vec::new();
        match capture {
            None => traces.push(WrittenTrace {
                path: None,
                duration: Duration::from_nanos(end.0),
                bytes,
                events: tally.by_source(),
                lost: tally.lost(|_| true),
                warnings: diagnosis.warnings.list,
            }),
            Some(capture) => {
                for result in capture.finish() {
                    match result {
                        Ok(written) => traces.push(written),
                        Err(why) => write_errors.push(why),
                    }
                }
            }
        }
        for (api, state) in &mut apis {
            if let ApiState::Used(count) = state {
                *count = traces.iter().filter_map(|trace| trace.events.get(&Source::Api(*api))).sum();
            }
        }

        let is_left = is_rank && timed_out && options.kill.is_none() && status.is_none();
        let wait_for_rank =
            family.filter(|_| is_left).map(|family| Box::new(|| family.stand_by(signals)) as _);
        Outcome { status, was_interrupted, traces, write_errors, apis, overhead, wait_for_rank }
    }
}
