//! The main loop.

use crate::agents::{Greeting, Listener, News};
use crate::clock::{self, Clock};
use crate::cpu::{Change, Happening, Perf, Request, Stacks};
use crate::diagnosis::{self, Diagnosis};
use crate::launch::{self, Family, Folder, Signals, program};
use crate::pipeline::Pipeline;
use crate::processes::Processes;
use crate::timeline::Timeline;
use crate::{Observer, Options, Outcome, StartError, Warning, facts};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Resource, getrlimit, setrlimit};
use std::fs::File;
use std::os::fd::AsFd;
use std::time::Duration;
use trace_format::Nanos;
use trace_ringbuf::{Apis, Variable};

const MS: u64 = 1_000_000;
/// How often to look for processes that have gone, and to report progress.
const CHECK_NS: u64 = 100 * MS;
/// How often the file is brought up to date.
const FLUSH_NS: u64 = 900 * MS;
/// How long a program gets to obey SIGTERM before we leave it running.
const GRACE_NS: u64 = 5000 * MS;
/// A thread can fill its ring at up to a byte a nanosecond. We sleep for a fraction of that time, and at most this.
const LONGEST_NAP_NS: u64 = 8 * MS;
const SHORTEST_NAP_NS: u64 = MS / 4;
/// With this many words waiting in a ring, there is no time to sleep.
const URGENT_WORDS: usize = 1 << 17;

/// Something that changes the table of processes, and so must be applied in order of time.
enum Step {
    Perf(Happening),
    Greeting(Greeting),
    Gone(u32),
}

/// A recording in progress.
pub struct Recorder {
    options: Options,
    timeline: Timeline,
    processes: Processes,
    family: Family,
    perf: Option<Perf>,
    /// `None` when no API is traced.
    agents: Option<(Listener, Folder)>,
    /// Steps that are too recent to be sure that nothing came before them.
    steps: Vec<(Nanos, Step)>,
    /// Every step up to this moment has been applied.
    settled: Nanos,
    signals: Signals,
}

impl Recorder {
    /// Launches the program. Call it on the main thread, before starting any other.
    pub fn start(options: Options, file: File, observer: &mut dyn Observer) -> Result<Self, StartError> {
        let signals = Signals::intercept().map_err(StartError::doing("take over signals"))?;
        let pipeline =
            Pipeline::new(file, options.compression).map_err(StartError::doing("write the trace"))?;
        let agents = (options.traced_apis() != Apis::default()).then(|| {
            let folder = Folder::create(options.agent).map_err(StartError::Recorder)?;
            options
                .cupti
                .iter()
                .try_for_each(|path| folder.choose_cupti(path))
                .map_err(StartError::doing("pass on --cupti"))?;
            Ok((Listener::bind(&folder.socket()).map_err(StartError::doing("listen for the agent"))?, folder))
        });
        let agents = agents.transpose()?;
        let request = Request { sampling_hz: options.sampling_hz, switches: options.switches };
        let perf = (request.sampling_hz.is_some() || request.switches)
            .then(|| Perf::for_children(request))
            .transpose();

        let mut timeline = Timeline::new(pipeline, Clock::start(clock::counter_is_trusted()));
        facts::write(&mut timeline.writer.catalog, &options);
        let perf =
            perf.inspect_err(|error| diagnosis::warn_of_perf(error, &mut timeline)).unwrap_or_default();
        let clock = if timeline.clock.uses_counter() { "the CPU's counter" } else { "CLOCK_MONOTONIC" };
        observer.detail(1, format_args!("the agent stamps events with {clock}"));
        if let Some(perf) = &perf {
            let scope = if perf.sees_kernel { "user and kernel code" } else { "user code" };
            observer
                .detail(1, format_args!("perf events follow {scope} on {} CPUs", perf.descriptors().count()));
        }
        let stacks = (perf.is_some() && request.sampling_hz.is_some()).then(|| Stacks::new(&mut timeline));
        let stacks = stacks.transpose().map_err(StartError::doing("start a thread"))?;
        let diagnosis = Diagnosis::new(&options, perf.is_some());
        let mut processes =
            Processes::new(perf.is_some(), options.switches, stacks, diagnosis, &mut timeline);

        let name = options.command.first().cloned().unwrap_or_default();
        let path = program::find(&name).unwrap_or(name.into());
        let obstacle = program::obstacle(&path);
        let mut environment = agents
            .as_ref()
            .map_or(Vec::new(), |(_, folder)| launch::environment(&options, folder, &mut timeline));
        environment.retain(|(name, _)| {
            *name != Variable::PRELOAD || !obstacle.is_some_and(|found| found.forbids_preload())
        });
        let launched_at = timeline.clock.now();
        let family = Family::launch(&options.command, environment, &signals, observer)?;
        processes.launched(family.pid, &path, obstacle, launched_at, &mut timeline);
        // We hold a descriptor for each library. The program has its own limit by now.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, rustix::process::Rlimit { current: files.maximum, ..files });
        Ok(Self {
            options,
            timeline,
            processes,
            family,
            perf,
            agents,
            steps: Vec::new(),
            settled: launched_at,
            signals,
        })
    }

    /// Records until the program and its descendants have ended or the duration is up, then finishes the file.
    pub fn run(mut self, observer: &mut dyn Observer) -> Outcome {
        let deadline = self
            .options
            .duration
            .map_or(Nanos::MAX, |duration| Nanos(duration.as_nanos().min(Nanos::MAX.0.into()) as u64));
        let longest_nap = (self.options.ring_bytes as u64 / 4).clamp(SHORTEST_NAP_NS, LONGEST_NAP_NS);
        let (mut next_check, mut next_flush, mut told) = (Nanos(CHECK_NS), Nanos(0), [false; 2]);
        loop {
            let mut gone = self.family.reap();
            let now = self.timeline.clock.now();
            if now >= next_check {
                next_check = Nanos(now.0 + CHECK_NS);
                gone.extend(self.processes.vanished());
                self.report(now, &mut told, observer);
            }
            let backlog = self.round(gone);
            if now >= next_flush {
                next_flush = Nanos(now.0 + FLUSH_NS);
                self.flush(observer);
            }
            let mut interrupted = false;
            while let Some(signal) = self.signals.next() {
                self.family.relay(&signal);
                interrupted |= self.family.status.is_some();
            }
            if self.family.is_over || interrupted || now >= deadline {
                return self.finish(now >= deadline, observer);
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
        let sources =
            listener.chain([self.signals.as_fd()]).chain(self.perf.iter().flat_map(Perf::descriptors));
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
        let mut previous = (0, Nanos(0));
        for greeting in self.agents.iter_mut().flat_map(|(listener, _)| listener.greetings()) {
            let at = match &greeting.news {
                News::Arena(Ok(memory)) => timeline.clock.of_ticks(memory.arena().introduction().at),
                // It has no time of its own, and comes between this process's last greeting and its exec.
                _ if previous.0 == greeting.pid => previous.1,
                _ => self.settled,
            };
            previous = (greeting.pid, at);
            steps.push((at, Step::Greeting(greeting)));
        }
        if let Some(perf) = &mut self.perf {
            perf.drain(|time, happening| {
                steps.push((timeline.clock.of_monotonic(time), Step::Perf(happening)))
            });
        }
        steps.sort_by_key(|(at, _)| *at);
        for (at, step) in steps.drain(..steps.partition_point(|(at, _)| *at <= settled)) {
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
        if pipeline.has_failed() && !std::mem::replace(&mut told[0], true) {
            observer.notice("the trace can no longer be written; the program carries on");
        }
        if self.family.status.is_some() && !std::mem::replace(&mut told[1], true) {
            let members = self.family.members(&self.signals);
            let names: Vec<_> =
                members.iter().take(5).map(|(pid, name)| format!("{name} (pid {pid})")).collect();
            if !names.is_empty() {
                observer.notice(&format!(
                    "the program has ended, but not {}; press Ctrl-C to stop recording",
                    names.join(", ")
                ));
            }
        }
        self.processes.read_maps();
    }

    fn flush(&mut self, observer: &mut dyn Observer) {
        let Self { timeline, processes, .. } = self;
        let anchor = timeline.clock.anchor();
        processes.tidy(anchor.at, timeline);
        processes.diagnosis.store(timeline);
        processes.diagnosis.details.drain(..).for_each(|detail| observer.detail(2, format_args!("{detail}")));
        if let Some(stacks) = &mut processes.stacks {
            stacks.collect_names(timeline, false);
        }
        timeline.writer.catalog.add_anchor(anchor);
        timeline.writer.flush(anchor.at);
    }

    fn finish(mut self, timed_out: bool, observer: &mut dyn Observer) -> Outcome {
        self.round(Vec::new());
        self.processes.end_all(self.timeline.clock.now(), &mut self.timeline);
        let (end, status) = (self.timeline.clock.now(), self.family.status);
        (self.perf, self.agents) = (None, None);
        if timed_out {
            self.family.terminate(&self.signals);
        }
        let mut coverage = Vec::new();
        if let Some(stacks) = &mut self.processes.stacks {
            let total = stacks.collect_names(&mut self.timeline, false);
            while let due @ 1.. = stacks.collect_names(&mut self.timeline, true) {
                observer.finishing(total - due, total);
            }
            coverage = stacks.coverage();
        }
        self.processes
            .diagnosis
            .details
            .drain(..)
            .for_each(|detail| observer.detail(2, format_args!("{detail}")));
        let apis = self.processes.diagnosis.conclude(&self.options, &coverage, &mut self.timeline);
        let Timeline { writer, tally, mut warnings, clock, .. } = self.timeline;
        let (file_bytes, write_error) = writer.finish(end).close();
        warnings.extend(write_error.as_ref().map(|error| Warning {
            code: "disk-full",
            message: format!("writing stopped: {error}\nthe trace opens, up to that point; free some space, or write elsewhere with -o"),
        }));
        while timed_out && !self.family.is_over {
            if clock.now().since(end) > GRACE_NS {
                observer.notice("the program has not obeyed SIGTERM, and is still running");
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
            self.family.reap();
        }
        let (events, lost) = (tally.by_source(), tally.lost(|_| true));
        Outcome {
            status,
            duration: Duration::from_nanos(end.0),
            file_bytes,
            write_error,
            events,
            lost,
            apis,
            warnings,
        }
    }
}
