//! The main loop.

mod finish;
mod start;

use crate::agents::{Greeting, Listener, News};
use crate::cpu::{Change, Happening, Perf};
use crate::launch::{Family, Folder, Signals};
use crate::processes::Processes;
use crate::timeline::Timeline;
use crate::windows::Windows;
use crate::{Observer, Options, Outcome, procfs};
use rustix::event::{PollFd, PollFlags, Timespec};
use std::os::fd::AsFd;
use std::time::Duration;
use trace_format::Nanos;

const MS: u64 = 1_000_000;
/// How often to look for processes that have gone, and to report progress.
const CHECK_NS: u64 = 100 * MS;
/// How often the file is brought up to date.
const FLUSH_NS: u64 = 900 * MS;
/// A thread can fill its ring at up to a byte a nanosecond. We sleep for a fraction of that time, and at most this.
const LONGEST_NAP_NS: u64 = 8 * MS;
const SHORTEST_NAP_NS: u64 = MS / 4;
/// With this many words waiting in a ring, there is no time to sleep.
const URGENT_WORDS: usize = 1 << 17;

/// With this many steps waiting, more are left in the kernel's buffers, where loss is counted.
const MOST_STEPS: usize = 1 << 18;

/// Something that changes the table of processes, and so must be applied in order of time.
enum Step {
    Perf(Happening),
    Greeting(Greeting),
    Gone(u32),
}

/// Whether a program that stopped at `signal` is being suspended as a job, and not just paused by someone.
fn is_job_control(signal: i32) -> bool {
    signal != libc::SIGSTOP && std::fs::File::open("/dev/tty").is_ok()
}

/// A recording in progress.
pub struct Recorder {
    options: Options,
    timeline: Timeline,
    processes: Processes,
    /// `None` when no program was launched.
    family: Option<Family>,
    perf: Option<Perf>,
    /// `None` when no API is traced.
    agents: Option<(Listener, Folder)>,
    /// `None` when the whole run is kept.
    windows: Option<Windows>,
    /// Steps that are too recent to be sure that nothing came before them.
    steps: Vec<(Nanos, Step)>,
    /// Every step up to this moment has been applied.
    settled: Nanos,
    signals: Signals,
}

impl Recorder {
    /// Records until the program and its descendants have ended, the duration is up, or with no program until a
    /// signal comes or the process that was attached to ends. Then it finishes the file.
    pub fn run(mut self, observer: &mut dyn Observer) -> Outcome {
        let deadline = self
            .options
            .duration
            .filter(|_| self.windows.is_none())
            .map_or(Nanos::MAX, |duration| Nanos(duration.as_nanos().min(Nanos::MAX.0.into()) as u64));
        let longest_nap = (self.options.ring_bytes as u64 / 4).clamp(SHORTEST_NAP_NS, LONGEST_NAP_NS);
        let (mut next_check, mut next_flush, mut told) = (Nanos(CHECK_NS), Nanos(0), [false; 2]);
        // Where it is allowed, a crowd of the program's threads is not to starve the one that empties their buffers.
        let _ = rustix::process::nice(-10);
        let mut asked_to_stop = false;
        loop {
            // A thread's times can be read for the last time just before it is reaped.
            if self.processes.polls_threads() && self.family.as_ref().is_some_and(Family::has_news) {
                self.processes.look_inside(CHECK_NS, &mut self.timeline);
            }
            let mut gone = self.family.as_mut().map_or(Vec::new(), |family| family.reap(&self.signals));
            let (now, mut is_over) = (
                self.timeline.clock.now(),
                self.family.as_ref().is_some_and(|family| {
                    family.is_over || (family.status.is_some() && !self.options.waits_for_orphans)
                }),
            );
            if now >= next_check {
                gone.extend(self.processes.vanished());
                self.report(now, &mut told, observer);
                self.processes.look_inside(CHECK_NS, &mut self.timeline);
                is_over |= self.family.is_none() && self.options.pid.is_some_and(procfs::has_ended);
                // With thousands of threads to read, it is done less often.
                next_check =
                    Nanos(now.0 + CHECK_NS.max(20 * self.timeline.clock.now().since(now)).min(20 * CHECK_NS));
            }
            let backlog = self.round(gone);
            let timed_out = now >= deadline
                || self.windows.as_mut().is_some_and(|windows| {
                    windows.step(
                        now,
                        self.family.is_some(),
                        &mut self.timeline,
                        &mut self.processes,
                        observer,
                    )
                });
            if now >= next_flush {
                next_flush = Nanos(now.0 + FLUSH_NS);
                self.flush(observer);
            }
            while let Some(signal) = self.signals.next() {
                self.family.iter().for_each(|family| family.relay(&signal));
                let has_program = self.family.as_ref().is_some_and(|family| family.status.is_none());
                match signal.number {
                    libc::SIGTSTP if has_program => asked_to_stop = true,
                    libc::SIGTSTP => self.signals.stop_as(libc::SIGTSTP),
                    libc::SIGHUP if self.signals.ignores_hangup => {}
                    libc::SIGINT | libc::SIGTERM | libc::SIGHUP | libc::SIGQUIT => is_over |= !has_program,
                    _ => {}
                }
            }
            // A shell waits for the recorder, which must therefore stop when the program does, and no sooner.
            if let Some(signal) = self.family.as_mut().and_then(|family| family.stopped_by.take())
                && (std::mem::take(&mut asked_to_stop) || is_job_control(signal))
            {
                self.flush(observer);
                self.signals.stop_as(signal);
                self.family.iter().for_each(Family::resume);
            }
            if is_over || timed_out {
                return self.finish(timed_out, observer);
            }
            if backlog * 8 < (URGENT_WORDS * 8).min(self.options.ring_bytes / 4) {
                // Polling in batches keeps us off the cache lines that the program is writing.
                self.nap(
                    if backlog > 1024 { longest_nap.min(2 * MS) } else { longest_nap }
                        .min(deadline.since(now)),
                );
            }
        }
    }

    fn nap(&self, nanoseconds: u64) {
        let listener = self.agents.iter().map(|(listener, _)| listener.as_fd());
        let sources = listener
            .chain([self.signals.as_fd()])
            .chain(self.windows.iter().flat_map(Windows::descriptor))
            .chain(self.perf.iter().flat_map(Perf::descriptors));
        let mut sources: Vec<_> =
            sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
        let _ = rustix::event::poll(&mut sources, Some(&Timespec { tv_sec: 0, tv_nsec: nanoseconds as i64 }));
    }

    /// Takes in everything that is waiting. Returns the largest backlog of any ring, in words.
    ///
    /// Whatever caused a step that is dated before `settled` was published before that too, and so is
    /// collected below. Steps up to then can therefore be put in order, across CPUs and agents.
    fn round(&mut self, gone: Vec<u32>) -> usize {
        let Self { timeline, steps, .. } = self;
        let settled = timeline.clock.now();
        steps.extend(gone.into_iter().map(|pid| (settled, Step::Gone(pid))));

        for greeting in self.agents.iter_mut().flat_map(|(listener, _)| listener.greetings()) {
            let at = match &greeting.news {
                News::Arena(Ok(memory)) => timeline.clock.of_ticks(memory.arena().introduction().at),
                // It has no time of its own, and comes between this process's last greeting and its exec.
                _ => steps
                    .iter()
                    .rfind(|(_, step)| matches!(step, Step::Greeting(earlier) if earlier.pid == greeting.pid))
                    .map_or(self.settled, |(at, _)| *at),
            };
            steps.push((at, Step::Greeting(greeting)));
        }
        let mut read_perf = |steps: &mut Vec<_>, timeline: &Timeline| {
            if let Some(perf) = self.perf.as_mut().filter(|_| steps.len() < MOST_STEPS) {
                perf.drain(|time, happening| {
                    steps.push((timeline.clock.of_monotonic(time), Step::Perf(happening)))
                });
            }
        };
        read_perf(steps, timeline);
        steps.sort_by_key(|(at, _)| *at);
        let later = steps.split_off(steps.partition_point(|(at, _)| *at <= settled));
        for (number, (at, step)) in (1..).zip(std::mem::replace(steps, later)) {
            // The kernel's buffers cannot grow, so they must not wait for the end of a long round.
            if number % 1024 == 0 {
                read_perf(steps, timeline);
            }
            match step {
                Step::Perf(happening) => self.processes.apply(happening, at, timeline),
                Step::Greeting(greeting) => self.processes.greet(greeting, at, timeline),
                Step::Gone(pid) => self.processes.end(pid, at, Change::Exit, timeline),
            }
        }
        self.settled = settled;
        self.processes.drain(timeline)
    }

    /// `told` says whether each of the two notices has been given.
    fn report(&mut self, now: Nanos, told: &mut [bool; 2], observer: &mut dyn Observer) {
        let pipeline = self.timeline.writer.sink();
        observer.progress(
            Duration::from_nanos(now.0),
            self.timeline.tally.by_source().values().sum(),
            pipeline.bytes_written(),
        );
        if pipeline.failures() > 0 && !std::mem::replace(&mut told[0], true) {
            observer.notice("the trace cannot be written just now; the program carries on");
        }
        if let Some(family) = &self.family
            && family.status.is_some()
            && !std::mem::replace(&mut told[1], true)
        {
            let members = family.members(&self.signals);
            let names: Vec<_> =
                members.iter().take(5).map(|(pid, name)| format!("{name} (pid {pid})")).collect();
            if !names.is_empty() {
                observer.notice(&format!(
                    "the program has ended, but not {}; press Ctrl-C to stop recording",
                    names.join(", ")
                ));
            }
        }
    }

    fn flush(&mut self, observer: &mut dyn Observer) {
        let Self { timeline, processes, .. } = self;
        processes.tidy(timeline.clock.now(), timeline);
        processes.diagnosis.store(timeline);
        processes.diagnosis.details.drain(..).for_each(|detail| observer.detail(2, format_args!("{detail}")));
        timeline.flush();
    }
}
