//! Turns context switches into spans: for each thread, when it ran and waited, and for each CPU, which thread ran on
//! it.
//!
//! A busy program gives a million of these a second. Once a thread is known, a switch costs one look-up and the
//! stores of its spans, and nothing is allocated.

use crate::kernel::{Task, ThreadState};
use crate::output::{Catalog, EventSink, Owner};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use trace_format::{
    Arg, CatalogWriter, Class, Kind, LabelId, Nanos, TextId, ThreadId, Track, TrackId, Value,
};
use trace_vocabulary::{ArgKey, FactKey, Source};

#[derive(Clone, Copy)]
pub enum Waker {
    Thread(ThreadId),
    /// Such as a timer or a device.
    Interrupt,
    /// A thread that is not being recorded.
    Unrecorded,
}

/// The longest pause that is put down to the reader of a thread's Python frames.
const MAX_READ_NS: u64 = 300_000;

const ENDED_KEPT: usize = 256;

/// The kernel reports a switch just before it makes it, and an NMI can take a sample of the old thread in between.
const MAX_SWITCH_NS: u64 = 100_000;

/// A preemption by that reader is part of the cost of a sample, and is left out of the thread's states.
#[derive(Clone, Copy)]
enum ReaderPause {
    /// The reader had the CPU by this time.
    DueBy(Nanos),
    Since(Nanos),
}

struct ScheduledThread {
    pid: u32,
    owner: Owner,
    /// The track and `name_label` are created when they are first needed.
    track: TrackId,
    name: TextId,
    name_label: LabelId,
    /// `None` before its first switch, and after records were lost.
    state: Option<(ThreadState, Nanos)>,
    cpu: u32,
    /// A wake-up can arrive before the thread has left its CPU. The waker is kept here for the blocked span that
    /// follows.
    early_waker: Option<Waker>,
    pause: Option<ReaderPause>,
}

/// Writes spans, and keeps the ids that they need.
struct SpanWriter {
    /// Blocked, runnable and preempted.
    waiting: [LabelId; 3],
    /// By CPU: the label for running there, and its own track.
    cpus: Vec<(LabelId, TrackId)>,
    by_interrupt: Arg,
    by_unrecorded: Arg,
}

impl SpanWriter {
    fn new(catalog: &Catalog) -> Self {
        let waiting = [Class::BLOCKED, Class::RUNNABLE, Class::PREEMPTED]
            .map(|class| catalog.label(class.name(), class, &[]));
        let woken_by = |who| Arg::new(catalog.text(ArgKey::WokenBy.name()), Value::Text(catalog.text(who)));
        Self {
            waiting,
            cpus: Vec::new(),
            by_interrupt: woken_by("an interrupt"),
            by_unrecorded: woken_by("another process"),
        }
    }

    #[cold]
    fn define(&mut self, thread: &mut ScheduledThread, catalog: &Catalog) {
        if thread.track == TrackId::NONE {
            thread.track = catalog.add_track(thread.owner, Kind::SWITCH, Source::Cpu, "");
        }
        catalog.with(|catalog| {
            let name = catalog.text_of(thread.name).to_owned();
            thread.name_label = catalog.program_label(&name, "", Class::RUNNING, &[]);
            for number in self.cpus.len() as u64..=thread.cpu.into() {
                let (cpu, source) = (
                    Arg::new(catalog.text(ArgKey::Cpu.name()), Value::Unsigned(number)),
                    catalog.text(Source::Cpu.name()),
                );
                let track =
                    catalog.add_or_share_track(Track { number, source, kind: Kind::CPU, ..Track::default() });
                self.cpus.push((catalog.label(Class::RUNNING.name(), "", Class::RUNNING, &[cpu]), track));
            }
        });
    }

    /// Writes the time that a thread has spent in `state`. Only a blocked span has a `waker`.
    #[inline(always)]
    fn write(
        &mut self,
        thread: &mut ScheduledThread,
        state: ThreadState,
        between: (Nanos, Nanos),
        open: bool,
        waker: Option<Waker>,
        sink: &mut EventSink,
    ) {
        if thread.name_label == LabelId::NONE || thread.cpu as usize >= self.cpus.len() {
            self.define(thread, &sink.catalog);
        }
        let ((start, end), [blocked, runnable, preempted]) = (between, self.waiting);
        let (label, waker) = match state {
            ThreadState::Running => {
                let (label, cpu_track) = self.cpus[thread.cpu as usize];
                sink.span(
                    cpu_track,
                    thread.name_label,
                    start,
                    end,
                    open,
                    &[Arg::thread(thread.owner.thread)],
                );
                (label, None)
            }
            ThreadState::Blocked => (blocked, waker),
            ThreadState::Runnable => (runnable, None),
            ThreadState::Preempted => (preempted, None),
        };
        let waker = waker.map(|waker| match waker {
            Waker::Thread(thread) => Arg::thread(thread),
            Waker::Interrupt => self.by_interrupt,
            Waker::Unrecorded => self.by_unrecorded,
        });
        sink.span(thread.track, label, start, end, open, waker.as_slice());
        sink.tally.switches += 1;
    }

    /// True when this switch is one of the two that make up a reader's pause.
    #[cold]
    fn skip_pause(
        &mut self,
        thread: &mut ScheduledThread,
        to: ThreadState,
        cpu: u32,
        at: Nanos,
        sink: &mut EventSink,
    ) -> bool {
        let (pause, Some((ThreadState::Running, _))) = (thread.pause.take(), thread.state) else {
            return false;
        };
        match (pause, to) {
            (Some(ReaderPause::DueBy(due)), ThreadState::Preempted) if at <= due => {
                thread.pause = Some(ReaderPause::Since(at));
                true
            }
            (Some(ReaderPause::Since(since)), ThreadState::Running)
                if cpu == thread.cpu && at.since(since) <= MAX_READ_NS =>
            {
                true
            }
            (Some(ReaderPause::Since(since)), _) => {
                self.write_until(thread, since, false, sink);
                thread.state = Some((ThreadState::Preempted, since));
                false
            }
            _ => false,
        }
    }

    /// Writes a thread's present state as far as `at`.
    fn write_until(&mut self, thread: &mut ScheduledThread, at: Nanos, open: bool, sink: &mut EventSink) {
        if let Some((state, since)) = thread.state {
            self.write(thread, state, (since, at), open, None, sink);
        }
    }
}

pub struct Scheduler {
    /// By tid, of the living threads whose switches are wanted.
    threads: FxHashMap<u32, ScheduledThread>,
    /// Those that ended last. The kernel reports a thread's exit before that thread wakes whoever waits for it.
    ended: VecDeque<(Task, ThreadId)>,
    spans: SpanWriter,
    /// How many times those threads have been given a CPU, and have been woken.
    pub switches: u64,
    pub wakeups: u64,
    /// How many times one was found on a CPU that the kernel had reported no switch to.
    unreported: u64,
}

impl Scheduler {
    pub fn new(catalog: &Catalog) -> Self {
        Self {
            threads: FxHashMap::default(),
            ended: VecDeque::new(),
            spans: SpanWriter::new(catalog),
            switches: 0,
            wakeups: 0,
            unreported: 0,
        }
    }

    /// Replaces any thread that had this tid.
    pub fn add(&mut self, task: Task, owner: Owner, name: TextId) {
        let (track, name_label) = Default::default();
        let thread = ScheduledThread {
            pid: task.pid,
            owner,
            track,
            name,
            name_label,
            state: None,
            cpu: 0,
            early_waker: None,
            pause: None,
        };
        self.threads.insert(task.tid, thread);
    }

    #[inline]
    pub fn thread_id(&self, task: Task) -> Option<ThreadId> {
        self.threads.get(&task.tid).filter(|thread| thread.pid == task.pid).map(|thread| thread.owner.thread)
    }

    pub fn id_of_ended(&self, task: Task) -> Option<ThreadId> {
        self.ended
            .iter()
            .rfind(|(ended, _)| (ended.pid, ended.tid) == (task.pid, task.tid))
            .map(|&(_, id)| id)
    }

    pub fn knows_tid(&self, tid: u32) -> bool {
        self.threads.contains_key(&tid)
    }

    /// Records that a thread has changed state. Returns false if the thread has not been added.
    #[inline]
    pub fn switch(&mut self, task: Task, to: ThreadState, cpu: u32, at: Nanos, sink: &mut EventSink) -> bool {
        let Some(thread) = self.threads.get_mut(&task.tid).filter(|thread| thread.pid == task.pid) else {
            return false;
        };
        if thread.pause.is_some() && self.spans.skip_pause(thread, to, cpu, at, sink) {
            return true;
        }
        thread.cpu = cpu;
        self.switches += u64::from(to == ThreadState::Running);
        let waker = thread.early_waker.take_if(|_| to != ThreadState::Blocked);
        if let Some((state, since)) = thread.state.replace((to, at)) {
            // /proc reports a thread as running when it is only runnable. If it is now switched in, it was waiting for
            // a CPU.
            let was_only_ready = (state, to) == (ThreadState::Running, ThreadState::Running);
            let state = if was_only_ready { ThreadState::Preempted } else { state };
            self.spans.write(thread, state, (since, at), false, waker, sink);
        }
        true
    }

    #[inline]
    pub fn wake(&mut self, tid: u32, waker: Waker, at: Nanos, sink: &mut EventSink) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        self.wakeups += 1;
        match thread.state {
            Some((ThreadState::Blocked, since)) => {
                thread.state = Some((ThreadState::Runnable, at));
                self.spans.write(thread, ThreadState::Blocked, (since, at), false, Some(waker), sink);
            }
            Some((ThreadState::Running, _)) => thread.early_waker = Some(waker),
            _ => {}
        }
    }

    /// Call it at a sample whose Python frames were read at `read_at`.
    pub fn expect_reader(&mut self, tid: u32, read_at: Nanos) {
        let is_paused = |thread: &ScheduledThread| matches!(thread.pause, Some(ReaderPause::Since(_)));
        if let Some(thread) = self.threads.get_mut(&tid).filter(|thread| !is_paused(thread)) {
            thread.pause = Some(ReaderPause::DueBy(read_at));
        }
    }

    /// Call it at any other sign that a thread is on a CPU. Some kernels do not run the tracepoint for every switch, and
    /// a thread whose switch in was left out would seem to wait for as long as it ran.
    #[inline]
    pub fn seen_running(&mut self, task: Task, cpu: u32, at: Nanos, sink: &mut EventSink) {
        match self.threads.get(&task.tid).and_then(|thread| thread.state) {
            None => self.assume(task.tid, ThreadState::Running, at, cpu),
            Some((state, since)) if state != ThreadState::Running && at.since(since) > MAX_SWITCH_NS => {
                self.unreported += u64::from(self.switch(task, ThreadState::Running, cpu, at, sink));
            }
            Some(_) => {}
        }
    }

    pub fn store_facts(&self, catalog: &Catalog) {
        if self.unreported > 0 {
            let count = self.unreported.to_string();
            catalog.with(|catalog| catalog.set_fact(FactKey::UnreportedSwitches.name(), &count));
        }
    }

    /// Sets the state of a thread that has none yet.
    pub fn assume(&mut self, tid: u32, state: ThreadState, since: Nanos, cpu: u32) {
        if let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.state.is_none()) {
            (thread.state, thread.cpu) = (Some((state, since)), cpu);
        }
    }

    pub fn rename(&mut self, tid: u32, name: TextId) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            (thread.name, thread.name_label) = (name, LabelId::NONE);
        }
    }

    /// Writes a thread's last span and forgets the thread, unless its tid now belongs to another process. The span is
    /// `open` if the recording ended before the thread did.
    pub fn end(&mut self, task: Task, at: Nanos, open: bool, sink: &mut EventSink) {
        if self.thread_id(task).is_some()
            && let Some(mut thread) = self.threads.remove(&task.tid)
        {
            self.spans.write_until(&mut thread, at, open, sink);
            self.ended.drain(..self.ended.len().saturating_sub(ENDED_KEPT));
            self.ended.push_back((task, thread.owner.thread));
        }
    }

    /// Ends every thread's span, because records are about to be lost and the next states are unknown.
    pub fn interrupt(&mut self, at: Nanos, sink: &mut EventSink) {
        for thread in self.threads.values_mut() {
            self.spans.write_until(thread, at, false, sink);
            thread.state = None;
        }
    }

    /// Ends every thread's span, and follows none of them any more.
    pub fn end_all(&mut self, at: Nanos, sink: &mut EventSink) {
        self.interrupt(at, sink);
        self.threads.clear();
    }

    /// Drops every thread's state, because a switch may have been missed since it began.
    pub fn forget_states(&mut self) {
        for thread in self.threads.values_mut() {
            thread.state = None;
        }
    }

    /// Drops the blocked threads that `is_gone` picks, without writing their last spans.
    pub fn forget_blocked_if(&mut self, is_gone: impl Fn(Task) -> bool) {
        self.threads.retain(|&tid, thread| {
            !matches!(thread.state, Some((ThreadState::Blocked, _)))
                || !is_gone(Task { pid: thread.pid, tid })
        });
    }

    pub fn keep_ids(&mut self, catalog: &mut CatalogWriter) {
        self.ended.iter().for_each(|&(_, thread)| catalog.keep_thread(thread));
        for thread in self.threads.values_mut() {
            catalog.keep_thread(thread.owner.thread);
            catalog.keep_text(thread.name);
            thread.name_label = LabelId::NONE;
            if let Some(Waker::Thread(waker)) = thread.early_waker {
                catalog.keep_thread(waker);
            }
        }
    }

    /// Writes every thread's state as open at `at`, and leaves it in that state.
    pub fn checkpoint_open_spans(&mut self, at: Nanos, sink: &mut EventSink) {
        for thread in self.threads.values_mut() {
            self.spans.write_until(thread, at, true, sink);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Clock;
    use crate::output::TraceWriter;
    use ThreadState::*;
    use trace_format::{Compression, Merge, Order, Process, Thread, Trace, Window};

    /// Takes one thread through switches and, for `None`, other signs that it runs. Times are in µs. Gives its states
    /// with their ends, and the count of unreported switches.
    fn states(steps: &[(u64, Option<ThreadState>)], end: u64) -> (Vec<(Class, u64)>, Option<String>) {
        let (file, task) = (tempfile::NamedTempFile::new().unwrap(), Task { pid: 1, tid: 1 });
        let writer = TraceWriter::start(file.reopen().unwrap(), Compression::Zstd).unwrap();
        let mut sink = EventSink::new(&writer, Clock::start(false), Vec::new());
        let owner = sink.catalog.with(|catalog| {
            let process = catalog.add_process(Process::default());
            Owner { process, thread: catalog.add_thread(Thread { process, tid: 1, name: TextId::NONE }) }
        });
        let mut scheduler = Scheduler::new(&sink.catalog);
        scheduler.add(task, owner, TextId::NONE);
        for &(at, step) in steps {
            match step {
                Some(to) => assert!(scheduler.switch(task, to, 0, Nanos(at * 1000), &mut sink)),
                None => scheduler.seen_running(task, 0, Nanos(at * 1000), &mut sink),
            }
        }
        scheduler.end(task, Nanos(end * 1000), false, &mut sink);
        scheduler.store_facts(&sink.catalog);
        sink.flush();
        assert!(writer.finish(Nanos(end * 1000)).1.is_none());

        let trace = Trace::open(file.path()).unwrap();
        let (catalog, mut states) = (trace.catalog(), Vec::new());
        let mut spans = Merge::new(&trace, Order::Start, Window::ALL, |_| true, |_| true);
        while let Some((segment, span)) = spans.next_event() {
            if catalog[segment.track].kind == Kind::SWITCH {
                states.push((catalog[span.label].class, span.end.0 / 1000));
            }
        }
        (states, catalog.fact(FactKey::UnreportedSwitches.name()).map(Into::into))
    }

    #[test]
    fn a_thread_whose_switch_in_is_not_reported_runs_from_its_next_sign_of_life() {
        for (wait, class) in [(Preempted, Class::PREEMPTED), (Blocked, Class::BLOCKED)] {
            let steps = [(0, Some(Running)), (10, Some(wait)), (1000, None), (2000, None)];
            let expected = vec![(Class::RUNNING, 10), (class, 1000), (Class::RUNNING, 9000)];
            assert_eq!(states(&steps, 9000), (expected, Some("1".into())));
        }
        assert_eq!(states(&[(5, None)], 50), (vec![(Class::RUNNING, 50)], None));
    }

    #[test]
    fn a_sample_that_is_taken_during_a_switch_does_not_end_the_wait() {
        let steps = [(0, Some(Running)), (10, Some(Blocked)), (11, None), (5000, Some(Running))];
        let expected = vec![(Class::RUNNING, 10), (Class::BLOCKED, 5000), (Class::RUNNING, 9000)];
        assert_eq!(states(&steps, 9000), (expected, None));
    }
}
