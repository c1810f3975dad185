//! Joins the stages, and moves data through them one way, a round at a time.
//!
//! ```text
//! kernel's buffers --+                    +--> scheduler, sampler, counters --+
//!                    +--> process table --+                                   +--> writer
//! agents' hellos ----+                    +--> workers, which own the rings --+
//! ```
//!
//! Capture windows, diagnosis, the overhead monitor and the progress line all inspect the pipeline between rounds. It
//! does not know about them.

mod ordered;
mod sleep;

pub use ordered::ProcessReport;

use crate::agents::{AgentHello, Agents, HelloKind, Listener, Parallelism};
use crate::blocked::{self, BlockedThreads};
use crate::clock::Clock;
use crate::counters::{CounterSource, Poller, ProcessUsage};
use crate::facts;
use crate::kernel::{KernelEvents, Loss, PromptBuffer, PromptSampling, SLOW_SAMPLING_FACTOR, Visitor};
use crate::modules::Loader;
use crate::options::Options;
use crate::output::{Catalog, EventSink, Notice, Subscription, Tally, TraceWriter};
use crate::processes::{ProcessTable, TableSettings};
use crate::python::PythonSampler;
use crate::samples::Sampler;
use crate::scheduling::Scheduler;
use crate::stacks::{Naming, StackResolver};
use crate::symbols::{Coverage, JitMap, Symbolizer};
use ordered::OrderedStages;
use sleep::SleepPolicy;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;
use trace_format::{Generation, Nanos};

/// Where a recording's input comes from.
pub struct Inputs {
    /// `None` when perf events are not wanted, or were refused.
    pub kernel: Option<KernelEvents>,
    /// `None` when no API is traced.
    pub listener: Option<Listener>,
    /// The buffers for samples of Python threads, if they have been opened already.
    pub python_buffers: Option<(PromptSampling, Vec<PromptBuffer>)>,
}

/// The parts of a pipeline that have threads. They are started before any perf event is opened, since a thread
/// inherits the events of the one that starts it.
pub struct BackgroundThreads {
    writer: TraceWriter,
    stacks: Option<(Naming, Loader)>,
    poller: Option<Poller>,
}

impl BackgroundThreads {
    /// There is a `symbolizer` if anything is to have stacks.
    pub fn start(
        stream: impl Write + Send + 'static,
        options: &Options,
        symbolizer: Option<Symbolizer>,
    ) -> io::Result<Self> {
        let writer = TraceWriter::start(stream, options.compression)?;
        let stacks = match symbolizer {
            Some(symbolizer) => Some((
                Naming::new(symbolizer, writer.catalog().clone()),
                Loader::start(writer.catalog().clone(), options.symbol_folders.clone())?,
            )),
            None => None,
        };
        let poller = options.counters.then(|| Poller::start(writer.catalog().clone())).transpose()?;
        Ok(Self { writer, stacks, poller })
    }
}

pub struct Pipeline {
    pub inputs: Inputs,
    pub stages: OrderedStages,
    /// `None` when nothing has stacks.
    pub naming: Option<Naming>,
    pub writer: TraceWriter,
    /// Agents' hellos, in order of time, that are held for a later round because an earlier kernel record might still
    /// arrive.
    hellos: VecDeque<(Nanos, AgentHello)>,
    /// Every record and hello up to this moment has been through the process table.
    settled: Nanos,
    /// Whether threads' times have to come from /proc.
    pub polls_threads: bool,
    sleep_policy: SleepPolicy,
}

impl Pipeline {
    pub fn new(
        options: &Options,
        background: BackgroundThreads,
        mut inputs: Inputs,
        clock: Clock,
        subscriptions: Vec<Subscription>,
    ) -> Self {
        let BackgroundThreads { writer, stacks, poller } = background;
        let (sink, catalog) = (EventSink::new(&writer, clock, subscriptions), writer.catalog());
        let has_kernel = inputs.kernel.is_some();
        let settings = TableSettings {
            has_task_records: has_kernel,
            is_system_wide: options.is_system_wide(),
            recorder_pid: std::process::id(),
            host: catalog.text(&facts::host()),
            rank: catalog.text(&facts::rank().unwrap_or_default()),
        };
        let resolver = || stacks.as_ref().map(|(naming, loader)| StackResolver::new(naming, loader.clone()));
        let polls_threads = options.switches.is_some() && !has_kernel;
        let mut counters: Vec<Box<dyn CounterSource>> = Vec::new();
        if polls_threads || (options.counters && options.samples.or(options.switches).is_some()) {
            counters.push(Box::new(ProcessUsage::new(polls_threads)));
        }
        counters.extend(poller.map(|poller| Box::new(poller) as _));
        let python = options.python_sampling_hz().filter(|_| has_kernel).map(|hz| {
            PythonSampler::new(options, hz, inputs.python_buffers.take(), sink.clock.clone(), catalog.clone())
        });
        let blocked = inputs
            .kernel
            .as_ref()
            .is_some_and(KernelEvents::sees_blocked_stacks)
            .then(BlockedThreads::default);
        if blocked.is_some() {
            catalog.with(|catalog| catalog.describe_api(&blocked::DESCRIPTION));
        }
        let stages = OrderedStages {
            blocked,
            blocked_stacks_taken: 0,
            has_blocking_calls: options.traces_kind(trace_vocabulary::ApiKind::Blocking),
            table: ProcessTable::new(
                settings,
                catalog.clone(),
                stacks.as_ref().map(|(_, loader)| loader.clone()),
            ),
            scheduler: Scheduler::new(catalog),
            sampler: options.samples.filter(|_| has_kernel).and_then(|_| resolver()).map(Sampler::new),
            python,
            counters,
            agents: Agents::new(sink.sibling(), resolver(), Parallelism::Automatic),
            sink,
            samples: options.samples,
            switches: options.switches.filter(|_| has_kernel),
            reports: Vec::new(),
            agent_starts: 0,
            execs: 0,
            maps: 0,
            overflow_at: None,
            last_exit: None,
            previous_round: Nanos(0),
        };
        let (naming, hellos) = (stacks.map(|(naming, _)| naming), VecDeque::new());
        Self {
            inputs,
            stages,
            naming,
            writer,
            hellos,
            settled: Nanos(0),
            polls_threads,
            sleep_policy: SleepPolicy::new(options.ring_bytes),
        }
    }

    pub fn clock(&self) -> &Clock {
        &self.stages.sink.clock
    }

    pub fn now(&self) -> Nanos {
        self.clock().now()
    }

    pub fn catalog(&self) -> &Catalog {
        self.writer.catalog()
    }

    /// The descriptors to poll while sleeping. One becomes readable when the next round should start at once.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let Inputs { kernel, listener, .. } = &self.inputs;
        listener
            .iter()
            .map(AsFd::as_fd)
            .chain(self.stages.agents.descriptor())
            .chain(kernel.iter().flat_map(KernelEvents::descriptors))
    }

    /// Changes the process table from outside, as of now, for a launch or an attach. `change` is given the time.
    pub fn with_table<T>(
        &mut self,
        change: impl FnOnce(&mut ProcessTable, Option<&KernelEvents>, Nanos) -> T,
    ) -> T {
        self.settled = self.now();
        let result = change(&mut self.stages.table, self.inputs.kernel.as_ref(), self.settled);
        self.stages.pass_on_changes();
        result
    }

    /// Runs one round, which processes all the input that is waiting. `gone` lists pids that are known to have exited.
    ///
    /// The round reads the time first, as `settled`, and then collects its input. Anything that could have caused a
    /// record from before that time was already published, so it is collected too. All records up to `settled` can
    /// therefore be put in order, across CPUs and agents.
    pub fn round(&mut self, gone: &[u32]) {
        self.stages.agents.clear_doorbells();
        let (settled, execs, maps) = (self.now(), self.stages.execs, self.stages.maps);
        self.stages.previous_round = self.settled;
        self.collect_hellos();
        if let Some(sampler) = &mut self.stages.sampler {
            sampler.stacks.set_settled(settled);
            self.stages.python.iter_mut().for_each(|python| python.collect(settled, sampler.is_paused));
        }
        if let Some(kernel) = &mut self.inputs.kernel {
            kernel.refresh();
        }
        for (at, pid, names) in self.newer_generated_names(settled) {
            self.advance_to(at);
            self.stages.table.renew_generated(pid, names, at);
        }
        self.advance_to(settled);
        let stages = &mut self.stages;
        if let Some(kernel) = &mut self.inputs.kernel {
            kernel.release(&stages.sink.clock);
            if stages.execs != execs {
                kernel.after_exec();
            }
        }
        for &pid in gone {
            stages.table.found_gone(pid, settled);
        }
        stages.pass_on_changes();
        for pid in stages.agents.take_library_loaders() {
            stages.table.loaded_library(pid);
        }
        stages.table.publish_maps(settled, false);
        self.settled = settled;

        if let Some(sampler) = &mut stages.sampler {
            sampler.stacks.retry(&mut stages.sink);
        }
        let backlog = stages.agents.drain(settled);
        // Libraries are loaded in bursts, so stay alert after one. Do the same while stacks are waiting for unwind
        // tables.
        let expects_more = stages.maps != maps
            || !self.hellos.is_empty()
            || self.resolvers().any(|(stacks, _)| stacks.needs_loader());
        let is_behind = self.inputs.kernel.as_ref().is_some_and(KernelEvents::is_behind);
        self.sleep_policy.after_round(if is_behind { usize::MAX } else { backlog }, expects_more);
    }

    /// How long to sleep before the next round, unless one of the [`Self::descriptors`] becomes readable. `is_watching`
    /// keeps it short, for a capture trigger that may fire at any moment.
    pub fn sleep_ns(&mut self, is_watching: bool) -> u64 {
        self.sleep_policy.sleep_ns(|| !is_watching && self.stages.agents.arm_doorbells())
    }

    /// Takes the kernel's records and the agents' hellos in order of time, as far as `until`.
    fn advance_to(&mut self, until: Nanos) {
        while let Some((at, hello)) = self.hellos.pop_front_if(|(at, _)| *at <= until) {
            self.visit_kernel(at);
            self.stages.hello(hello, at);
        }
        self.visit_kernel(until);
    }

    /// The processes that have reused an address for generated code since the last round, in order of time.
    fn newer_generated_names(&self, until: Nanos) -> Vec<(Nanos, u32, JitMap)> {
        let changes = self.stages.table.all().filter_map(|process| {
            let (names, began) = process.maps.newer_generated_names()?;
            let ago = began.elapsed().unwrap_or_default().as_nanos() as u64;
            Some((
                Nanos(self.now().0.saturating_sub(ago)).clamp(self.settled, until),
                process.subject.pid,
                names,
            ))
        });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by_key(|&(at, ..)| at);
        changes
    }

    /// Takes the kernel's records and the samples of Python threads in order of time, as far as `until`.
    fn visit_kernel(&mut self, until: Nanos) {
        while let Some((at, record)) =
            self.stages.python.as_mut().and_then(|python| python.next_record(until))
        {
            self.visit_buffers(at);
            self.stages.python_record(record, at);
        }
        self.visit_buffers(until);
    }

    fn visit_buffers(&mut self, until: Nanos) {
        if let Some(kernel) = &mut self.inputs.kernel {
            let clock = self.stages.sink.clock.clone();
            kernel.visit(clock.to_kernel(until), &clock, &mut self.stages);
        }
    }

    fn collect_hellos(&mut self) {
        for hello in self.inputs.listener.iter_mut().flat_map(Listener::hellos) {
            let at = match &hello.kind {
                HelloKind::Arena(Ok(memory)) => {
                    self.stages.sink.clock.of_ticks(memory.arena().introduction().at)
                }
                // This kind of hello has no timestamp. It was sent after the process's previous hello and before its
                // exec.
                _ => self
                    .hellos
                    .iter()
                    .rfind(|(_, earlier)| earlier.pid == hello.pid)
                    .map_or(self.settled, |&(at, _)| at),
            };
            self.hellos.insert(self.hellos.partition_point(|&(earlier, _)| earlier <= at), (at, hello));
        }
    }

    /// Polls for what perf events do not report: counters, and the stacks of calls that have been blocked for
    /// `blocked_ns`. Without perf events it reads mappings too.
    pub fn poll_procfs(&mut self, blocked_ns: u64) {
        let (now, stages) = (self.now(), &mut self.stages);
        for source in &mut stages.counters {
            source.poll(&mut stages.sink);
        }
        let python_frames = |task| stages.python.as_ref().map_or(Vec::new(), |python| python.frames_of(task));
        stages.agents.copy_blocked_stacks(Nanos(now.0.saturating_sub(blocked_ns)), &python_frames);
        stages.table.publish_maps(now, true);
        if let Some(naming) = &mut self.naming {
            naming.request_jit_names();
        }
    }

    fn sinks(&mut self) -> impl Iterator<Item = &mut EventSink> {
        std::iter::once(&mut self.stages.sink).chain(self.stages.agents.sinks_mut())
    }

    fn resolvers(&mut self) -> impl Iterator<Item = (&mut StackResolver, &mut EventSink)> {
        let OrderedStages { sampler, sink, agents, .. } = &mut self.stages;
        sampler.as_mut().map(|sampler| (&mut sampler.stacks, sink)).into_iter().chain(agents.resolvers())
    }

    /// The count of all events so far, and of those that are missing.
    pub fn tally(&self) -> Tally {
        let mut tally = self.stages.sink.tally.clone();
        for sink in self.stages.agents.sinks() {
            tally.add(&sink.tally);
        }
        tally
    }

    /// What has happened to the subscribed ranges since the last call.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        self.sinks().flat_map(|sink| sink.notices.take()).collect()
    }

    /// The processes that have ended since the last call.
    pub fn take_reports(&mut self) -> Vec<ProcessReport> {
        std::mem::take(&mut self.stages.reports)
    }

    /// Drops old state, stores the function names that have been found, and requests more. Call it about once a second.
    pub fn housekeeping(&mut self) {
        self.stages.table.housekeeping(self.settled);
        if let Some(kernel) = &mut self.inputs.kernel {
            kernel.resume_sampling();
        }
        if let Some(naming) = &mut self.naming {
            naming.collect(false);
            naming.ask();
        }
    }

    /// Brings the file up to date.
    pub fn flush(&mut self) {
        self.sinks().for_each(EventSink::flush);
        self.writer.flush(self.clock().anchor());
    }

    /// Writes all later events to another stream, as a trace that can be read without this one. That stream is of
    /// `generation`. Definitions that only the streams before `oldest` used are forgotten.
    pub fn switch_to(
        &mut self,
        stream: impl Write + Send + 'static,
        generation: Generation,
        oldest: Generation,
    ) {
        self.flush();
        let catalog = self.catalog().clone();
        catalog.with(|catalog| catalog.start_generation(generation));
        self.stages.keep_ids();
        self.writer.switch_to(stream);
        for sink in self.sinks() {
            catalog.with(|catalog| sink.segments.keep_ids(catalog));
            sink.segments.restate_open_ranges();
            sink.send_frames();
        }
        self.writer.forget_before(oldest);
    }

    /// Writes each span that has not ended yet as an open span, and keeps tracking it. Returns the time of this
    /// checkpoint.
    pub fn checkpoint_open_spans(&mut self) -> Nanos {
        self.poll_procfs(0);
        let (at, stages) = (self.now(), &mut self.stages);
        stages.scheduler.checkpoint_open_spans(at, &mut stages.sink);
        stages.agents.checkpoint_open_spans(at);
        at
    }

    /// How many events that began by `moment` are still waiting for their stacks.
    pub fn pending_stacks(&mut self, moment: Nanos) -> usize {
        self.resolvers().map(|(stacks, _)| stacks.pending_until(moment)).sum()
    }

    /// Records no more context switches or wake-ups.
    pub fn stop_switches(&mut self) {
        if let Some(kernel) = &mut self.inputs.kernel {
            kernel.stop_switches();
        }
        (self.stages.switches, self.stages.blocked) = (None, None);
        self.stages.scheduler.end_all(self.settled, &mut self.stages.sink);
    }

    /// Samples at a tenth of the rate from now on.
    pub fn slow_sampling(&mut self) {
        if let (Some(kernel), Some(sampler)) = (&mut self.inputs.kernel, &mut self.stages.sampler) {
            kernel.slow_sampling();
            self.stages.python.iter().for_each(PythonSampler::slow_down);
            let between_rates =
                kernel.sampling().map_or(0, |sampling| sampling.period_ns * SLOW_SAMPLING_FACTOR / 2);
            sampler.drop_samples_lighter_than(between_rates, self.stages.sink.clock.now());
        }
    }

    /// Drains the remaining input, ends every process and closes the inputs. Returns the end time of the recording.
    pub fn stop(&mut self) -> Nanos {
        self.round(&[]);
        self.stages.python.iter_mut().for_each(PythonSampler::stop);
        // A second round picks up the records that were too recent for the first.
        self.round(&[]);
        // Closing the kernel's events can take a fifth of a second, so that comes after the end has been taken.
        let kernel = self.inputs.kernel.take();
        if let Some(count @ 1..) = kernel.as_ref().map(KernelEvents::unreported_losses) {
            self.stages.loss(self.clock().to_kernel(self.now()), Loss::Dropped(count));
        }
        self.poll_procfs(0);
        let now = self.now();
        self.stages.end_waits(now);
        self.stages.table.end_all(now);
        self.stages.pass_on_changes();
        self.inputs.listener = None;
        self.now()
    }

    /// Waits until every stack is unwound and named. `progress` is called with the number of addresses done, and the
    /// total.
    pub fn finish_stacks(&mut self, mut progress: impl FnMut(u64, u64)) -> Vec<Coverage> {
        let mut leaves = rustc_hash::FxHashMap::default();
        for (stacks, sink) in self.resolvers() {
            stacks.set_settled(Nanos::MAX);
            loop {
                stacks.retry(sink);
                if stacks.pending_until(Nanos::MAX) == 0 {
                    break;
                }
                std::thread::sleep(Duration::from_micros(200));
            }
            for (leaf, samples) in stacks.leaves.drain() {
                *leaves.entry(leaf).or_default() += samples;
            }
        }
        if let Some(naming) = &mut self.naming {
            naming.request_all_urgently();
        }
        // The last segments are encoded while the names are looked up.
        self.sinks().for_each(EventSink::flush);
        let Some(naming) = &mut self.naming else { return Vec::new() };
        let total = naming.collect(false);
        while let due @ 1.. = naming.collect(true) {
            progress(total.saturating_sub(due), total);
        }
        naming.coverage(&leaves)
    }

    /// Ends the trace at `end`. Gives its size, and the first error in writing it.
    pub fn finish(mut self, end: Nanos) -> (u64, Option<io::Error>) {
        self.sinks().for_each(EventSink::flush);
        self.writer.finish(end)
    }
}
