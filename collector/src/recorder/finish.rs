//! Ends a recording: takes what is left, signals the program if its time is up, and completes the files.

use super::Recorder;
use crate::cpu::{Happening, Perf};
use crate::timeline::Timeline;
use crate::{ApiState, Observer, Outcome, Written};
use std::time::{Duration, Instant};

/// How long a program gets to obey its signal before we leave it running.
const GRACE: Duration = Duration::from_secs(5);

impl Recorder {
    pub(super) fn finish(mut self, timed_out: bool, observer: &mut dyn Observer) -> Outcome {
        self.round(Vec::new());
        // The second takes what the first found to be too recent.
        self.round(Vec::new());
        let Self { options, mut timeline, mut processes, family, perf, agents, mut windows, signals, .. } =
            self;
        if let Some(count @ 1..) = perf.as_ref().map(Perf::untold_losses) {
            processes.apply(Happening::Lost { count }, timeline.clock.now(), &mut timeline);
        }
        processes.end_all(timeline.clock.now(), &mut timeline);
        let (end, status) = (timeline.clock.now(), family.as_ref().and_then(|family| family.status));
        drop((perf, agents));
        let (mut doomed, signalled) =
            (family.filter(|_| timed_out && options.kill.is_some()), Instant::now());
        doomed.iter().zip(options.kill).for_each(|(family, signal)| family.signal_all(signal, &signals));

        windows.iter_mut().for_each(|windows| windows.end(end, &mut timeline));
        let naming = processes
            .stacks
            .take()
            .map(|stacks| stacks.finish(&mut timeline, |done, total| observer.finishing(done, total)));
        processes.diagnosis.details.drain(..).for_each(|detail| observer.detail(2, format_args!("{detail}")));
        let mut apis = processes.diagnosis.conclude(&options, naming.unwrap_or_default(), &mut timeline);
        let Timeline { writer, tally, warnings, .. } = timeline;
        let (bytes, write_error) = writer.finish(end).close();
        let mut write_errors: Vec<_> =
            write_error.iter().map(|error| format!("writing stopped: {error}")).collect();
        let traces = match windows {
            None => vec![Written {
                path: None,
                duration: Duration::from_nanos(end.0),
                bytes,
                events: tally.by_source().into_iter().map(|(source, count)| (source.into(), count)).collect(),
                lost: tally.lost(|_| true),
                warnings,
            }],
            Some(windows) => windows
                .finish()
                .into_iter()
                .filter_map(|result| result.map_err(|why| write_errors.push(why)).ok())
                .collect(),
        };
        for (api, state) in &mut apis {
            if let ApiState::Used(count) = state {
                *count = traces.iter().filter_map(|trace| trace.events.get(api.name())).sum();
            }
        }

        while let Some(family) = doomed.as_mut().filter(|family| !family.is_over) {
            family.reap(&signals);
            if !family.is_over && signalled.elapsed() > GRACE {
                observer.notice("the program has not obeyed its signal, and is still running");
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Outcome { status, traces, write_errors, apis }
    }
}
