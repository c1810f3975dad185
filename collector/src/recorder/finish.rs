//! Ends a recording: takes what is left, signals the program if its time is up, and completes the files.

use super::state::Recorder;
use crate::outcome::{ApiState, Observer, Outcome, WrittenTrace};
use std::time::{Duration, Instant};
use trace_vocabulary::Source;

/// How long to wait for a program to exit after `--kill` has signalled it. After that it is left running.
const GRACE: Duration = Duration::from_secs(5);

impl Recorder {
    pub(super) fn finish(mut self, timed_out: bool, observer: &mut dyn Observer) -> Outcome {
        self.overhead_monitor.program_ended(&self.pipeline);
        let end = self.pipeline.stop();
        self.diagnose();
        let Self {
            options,
            mut pipeline,
            mut diagnosis,
            overhead_monitor,
            mut capture,
            family,
            folder,
            signals,
            ..
        } = self;
        drop(folder);
        let status = family.as_ref().and_then(|family| family.status);
        let (mut to_kill, signalled) =
            (family.filter(|_| timed_out && options.kill.is_some()), Instant::now());
        if let (Some(family), Some(signal)) = (&to_kill, options.kill) {
            family.signal_all(signal, &signals);
        }

        if let Some(capture) = &mut capture {
            capture.end(end, &mut pipeline, &mut diagnosis.warnings);
        }
        let coverage = pipeline.finish_stacks(|done, total| observer.finishing(done, total));
        let mismatches = pipeline.naming.as_ref().map_or(&[][..], |naming| &naming.mismatches);
        let tally = pipeline.tally();
        for detail in diagnosis.details.drain(..) {
            observer.detail(2, format_args!("{detail}"));
        }
        let mut apis = diagnosis.conclude(&options, &tally, &coverage, mismatches);
        overhead_monitor.conclude(&mut diagnosis.warnings);
        let overhead = overhead_monitor.store(&pipeline);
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

        while let Some(family) = to_kill.as_mut().filter(|family| !family.is_over) {
            family.reap(&signals);
            if !family.is_over && signalled.elapsed() > GRACE {
                observer.notice("the program did not exit after its signal, and is still running");
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Outcome { status, traces, write_errors, apis, overhead }
    }
}
