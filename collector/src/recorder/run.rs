//! The main loop: runs the pipeline's rounds, looks after the program, and gives each observer its turn.

use super::state::Recorder;
use crate::capture::Capture;
use crate::launch::{Family, Member};
use crate::outcome::{Observer, Outcome};
use crate::pipeline::Pipeline;
use crate::{priority, procfs};
use rustix::event::{PollFd, PollFlags, Timespec};
use std::os::fd::AsFd;
use std::time::Duration;
use trace_format::Nanos;

const MS: u64 = 1_000_000;
/// How often to poll counters, to look for processes that have gone, and to report progress.
const CHECK_NS: u64 = 100 * MS;
/// How often the file is brought up to date.
const FLUSH_NS: u64 = 900 * MS;

/// Whether a program that `signal` stopped is being suspended by job control, as with Ctrl-Z, rather than by SIGSTOP.
fn is_job_control(signal: i32) -> bool {
    signal != libc::SIGSTOP && std::fs::File::open("/dev/tty").is_ok()
}

impl Recorder {
    /// Records until the program and its descendants have ended, the duration is up, or with no program until a
    /// signal comes or the process that was attached to ends. Then it finishes the file.
    pub fn run(mut self, observer: &mut dyn Observer) -> Outcome {
        let duration = self.options.duration.filter(|_| self.capture.is_none());
        let deadline = duration
            .map_or(Nanos::MAX, |duration| Nanos(duration.as_nanos().min(Nanos::MAX.0.into()) as u64));
        let (mut next_check, mut next_flush) = (Nanos(CHECK_NS), Nanos(0));
        priority::raise();
        loop {
            // A process's thread times vanish from /proc when it is reaped, so read them first.
            if self.pipeline.polls_threads && self.family.as_ref().is_some_and(Family::has_ended_child) {
                self.pipeline.poll_procfs(CHECK_NS);
            }
            let ended = self.family.as_mut().map_or(Vec::new(), |family| family.reap(&self.signals));
            let mut gone: Vec<_> = ended.iter().map(|child| child.pid).collect();
            let now = self.pipeline.now();
            let mut is_over = self.family.as_ref().is_some_and(|family| {
                family.is_over || (family.status.is_some() && !self.options.waits_for_orphans)
            });
            if now >= next_check {
                gone.extend(self.pipeline.stages.table.exited_unreported());
                is_over |= self.family.is_none() && self.options.pid.is_some_and(procfs::has_ended);
                self.check(now, observer);
                // If the check was slow, as with thousands of threads, wait longer. It then takes about a twentieth of
                // the time.
                next_check =
                    Nanos(now.0 + (20 * self.pipeline.now().since(now)).clamp(CHECK_NS, 20 * CHECK_NS));
            }
            self.pipeline.round(&gone);
            self.diagnose();
            let timed_out = now >= deadline || self.step_capture(now, observer);
            if now >= next_flush {
                next_flush = Nanos(now.0 + FLUSH_NS);
                self.flush(observer);
            }
            is_over |= self.handle_signals(observer);
            if is_over || timed_out {
                return self.finish(timed_out, observer);
            }
            self.sleep(deadline.min(next_check));
        }
    }

    /// True when the last window has closed, and the recording is to end.
    fn step_capture(&mut self, drained: Nanos, observer: &mut dyn Observer) -> bool {
        let Self { capture: Some(capture), pipeline, diagnosis, overhead_monitor, family, .. } = self else {
            return false;
        };
        let before_cut = |pipeline: &Pipeline| {
            diagnosis.store();
            overhead_monitor.read_program_time(pipeline);
            overhead_monitor.store(pipeline);
            pipeline.stages.scheduler.store_facts(pipeline.catalog());
        };
        capture.step(drained, family.is_some(), pipeline, before_cut, observer)
    }

    /// Passes signals on to the program. True when one of them ends the recording.
    fn handle_signals(&mut self, observer: &mut dyn Observer) -> bool {
        let mut is_over = false;
        while let Some(signal) = self.signals.next() {
            if let Some(family) = &self.family {
                family.relay(&signal);
            }
            let has_program = self.family.as_ref().is_some_and(|family| family.status.is_none());
            self.got_interrupt |= signal.number == libc::SIGINT;
            match signal.number {
                libc::SIGTSTP if has_program => self.is_asked_to_stop = true,
                libc::SIGTSTP => self.signals.stop_as(libc::SIGTSTP, None),
                libc::SIGHUP if self.signals.ignores_hangup => {}
                libc::SIGINT | libc::SIGTERM | libc::SIGHUP | libc::SIGQUIT => is_over |= !has_program,
                _ => {}
            }
        }
        // A shell waits for the recorder, which must therefore stop when the program does, and no sooner.
        if let Some(signal) = self.family.as_mut().and_then(|family| family.stopped_by.take())
            && (std::mem::take(&mut self.is_asked_to_stop) || is_job_control(signal))
        {
            self.flush(observer);
            self.signals.stop_as(signal, self.family.as_ref().map(|family| family.pid));
            if let Some(family) = &self.family {
                family.resume();
            }
        }
        is_over
    }

    /// Sleeps until the next round is due, and no later than `until`.
    fn sleep(&mut self, until: Nanos) {
        let is_watching = self.capture.as_ref().is_some_and(Capture::is_watching);
        let nanoseconds = self.pipeline.sleep_ns(is_watching).min(until.since(self.pipeline.now()));
        if nanoseconds == 0 {
            return;
        }
        let inputs = self.pipeline.descriptors().chain([self.signals.as_fd()]);
        let inputs = inputs.chain(self.capture.iter().flat_map(Capture::descriptor));
        let mut inputs: Vec<_> =
            inputs.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
        let _ = rustix::event::poll(&mut inputs, Some(&Timespec { tv_sec: 0, tv_nsec: nanoseconds as i64 }));
    }

    /// The periodic work: reports progress, polls counters and checks the overhead.
    fn check(&mut self, now: Nanos, observer: &mut dyn Observer) {
        let (events, writer) = (self.pipeline.tally().by_source().values().sum(), &self.pipeline.writer);
        observer.progress(Duration::from_nanos(now.0), events, writer.bytes_written());
        if writer.failures() > 0 && !self.notices_given.cannot_write {
            self.notices_given.cannot_write = true;
            observer.notice(
                "writing the trace has failed, perhaps because the disk is full; the program keeps running",
            );
        }
        if let Some(family) = &self.family
            && family.status.is_some()
            && !self.notices_given.has_orphans
        {
            self.notices_given.has_orphans = true;
            let members = family.members(&self.signals);
            let names: Vec<_> = members
                .iter()
                .take(5)
                .map(|Member { pid, name, .. }| format!("{name} (pid {pid})"))
                .collect();
            if !names.is_empty() {
                let names = names.join(", ");
                observer.notice(&format!(
                    "the program has ended, but not {names}; press Ctrl-C to stop recording"
                ));
            }
        }
        self.pipeline.poll_procfs(CHECK_NS);
        self.overhead_monitor.check(&mut self.pipeline, &mut self.diagnosis.warnings);
    }

    fn flush(&mut self, observer: &mut dyn Observer) {
        self.pipeline.housekeeping();
        self.diagnosis.store();
        for detail in self.diagnosis.details.drain(..) {
            observer.detail(2, format_args!("{detail}"));
        }
        self.pipeline.flush();
    }
}
