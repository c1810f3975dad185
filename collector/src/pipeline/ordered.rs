//! The part of the pipeline that runs in order of time. It hands each of the kernel's records to the stage that wants
//! it, and passes the process table's changes on to the stages after that.

use crate::agents::{AgentHello, AgentReport, Agents, HelloKind};
use crate::blocked::{self, BlockedThreads};
use crate::counters::CounterSource;
use crate::kernel::{Loss, Sample, Task, TaskRecord, ThreadState, Visitor};
use crate::options::Scope;
use crate::output::{EventSink, Owner};
use crate::processes::{EndedProcess, Ending, Origin, ProcessChange, ProcessTable};
use crate::procfs::Mapping;
use crate::python::{PythonRecord, PythonSampler};
use crate::samples::Sampler;
use crate::scheduling::{Scheduler, Waker};
use crate::stacks::StackCapture;
use crate::{facts, procfs};
use std::sync::Arc;
use trace_format::{Entity, Nanos, Value};
use trace_vocabulary::{AttributeKey, LossCause, Source};

/// All that is known of a process that has ended.
pub struct ProcessReport {
    pub process: EndedProcess,
    pub agent: AgentReport,
}

pub struct OrderedStages {
    pub table: ProcessTable,
    pub scheduler: Scheduler,
    /// `None` when nothing is sampled.
    pub sampler: Option<Sampler>,
    /// `None` when samples have no Python frames.
    pub python: Option<PythonSampler>,
    /// `None` when the kernel gives no stacks of threads that block.
    pub blocked: Option<BlockedThreads>,
    pub blocked_stacks_taken: u64,
    /// Whether agents record the blocking calls of their own processes.
    pub has_blocking_calls: bool,
    pub counters: Vec<Box<dyn CounterSource>>,
    pub agents: Agents,
    /// For all but the agents' events.
    pub sink: EventSink,
    /// Whose samples and context switches are wanted from the kernel.
    pub samples: Option<Scope>,
    pub switches: Option<Scope>,
    /// Reports on processes that have ended, kept until the diagnosis takes them.
    pub reports: Vec<ProcessReport>,
    /// How many agents have started, how many execs there have been, and how many files have been mapped as code.
    pub agent_starts: u64,
    pub execs: u64,
    pub maps: u64,
    /// When a buffer was last found full.
    pub overflow_at: Option<Nanos>,
    /// The last sign of life from those of the program's processes that have ended.
    pub(super) last_exit: Option<Nanos>,
    /// The time of the round before this one. A process that is found to be gone was last seen alive about then.
    pub(super) previous_round: Nanos,
}

impl OrderedStages {
    /// When the program ended, if it has. This may be long before the recorder found out.
    pub fn program_end(&self) -> Option<Nanos> {
        self.last_exit
            .filter(|_| self.table.all().all(|process| process.history.origin == Origin::SystemWide))
    }

    /// Names to the catalog every id that a stage holds for later. A recording with capture windows forgets the rest
    /// as it deletes its spool files, and gives those ids out again. `forget.rs` in `trace-format` has the rules.
    pub(super) fn keep_ids(&mut self) {
        for process in self.table.all() {
            process.threads.keep_ids();
        }
        self.agents.keep_ids(&self.sink.catalog);
        self.sink.catalog.with(|catalog| {
            self.scheduler.keep_ids(catalog);
            self.sampler.iter().for_each(|sampler| sampler.keep_ids(catalog));
        });
    }

    /// Call it after anything that may have changed the table.
    #[inline]
    pub fn pass_on_changes(&mut self) {
        if self.table.has_changes() {
            for change in self.table.take_changes() {
                self.pass_on(change);
            }
        }
    }

    fn pass_on(&mut self, change: ProcessChange) {
        for source in &mut self.counters {
            source.observe(&change);
        }
        match change {
            ProcessChange::Began { .. } => {}
            ProcessChange::Attached { pid, at } => {
                self.read_thread_states(pid, at);
                procfs::mappings(pid).iter().for_each(|mapped| self.look_for_python(pid, mapped));
            }
            ProcessChange::Executed { process, pid, name } => {
                let Some(line) = procfs::command_line(pid, &name) else { return };
                self.sink.catalog.with(|catalog| {
                    let line = Value::Text(catalog.passing_text(&line));
                    catalog.set_attribute(Entity::Process(process), AttributeKey::CommandLine.name(), line);
                });
            }
            ProcessChange::ThreadEnded { task, at } => self.end_thread(task, at, false),
            ProcessChange::ThreadRenamed { tid, name } => self.scheduler.rename(tid, name),
            ProcessChange::AgentEnded { process, at } => self.agents.close(process, at),
            ProcessChange::Ended(process) => {
                self.python.iter_mut().for_each(|python| python.forget(process.subject.pid));
                for &tid in &process.tids {
                    self.end_thread(
                        Task { pid: process.subject.pid, tid },
                        process.at,
                        process.ending == Ending::CutShort,
                    );
                }
                let agent = self.agents.take_report(process.subject.id);
                let end = process.at.max(agent.last_event);
                self.sink
                    .catalog
                    .with(|catalog| catalog.update_process(process.subject.id, |stored| stored.end = end));
                if process.history.origin != Origin::SystemWide {
                    let is_noticed = process.ending == Ending::Noticed;
                    let last_sign = if is_noticed { agent.last_event.max(self.previous_round) } else { end };
                    self.last_exit = self.last_exit.max(Some(last_sign));
                }
                self.reports.push(ProcessReport { process: *process, agent });
            }
        }
    }

    /// Writes the wait of a thread that has a blocked stack.
    #[cold]
    fn end_wait(&mut self, tid: u32, at: Nanos, open: bool) {
        if let Some((pid, since, capture)) = self.blocked.as_mut().and_then(|blocked| blocked.end(tid, at))
            && let (Some(sampler), Some(process)) = (&mut self.sampler, self.table.get(pid))
        {
            blocked::write(
                (process, tid),
                (since, at, open),
                capture.as_capture(),
                &mut sampler.stacks,
                &mut self.sink,
            );
        }
    }

    /// Call it as the recording ends, while the processes are still in the table.
    pub(super) fn end_waits(&mut self, at: Nanos) {
        for tid in self.blocked.iter().flat_map(BlockedThreads::tids).collect::<Vec<_>>() {
            self.end_wait(tid, at, true);
        }
    }

    fn end_thread(&mut self, task: Task, at: Nanos, open: bool) {
        self.blocked.iter_mut().for_each(|blocked| blocked.cancel(task.tid));
        self.scheduler.end(task, at, open, &mut self.sink);
        if let Some(sampler) = &mut self.sampler {
            sampler.forget_thread(task.tid);
        }
        self.python.iter_mut().for_each(|python| python.thread_ended(task));
    }

    /// The memory of a process that is unrelated to the program is never read.
    fn look_for_python(&mut self, pid: u32, mapped: &Mapping) {
        let process = self.table.get(pid).filter(|process| process.history.origin != Origin::SystemWide);
        if let (Some(python), Some(process)) = (&mut self.python, process) {
            python.mapped(&process.subject, mapped);
        }
    }

    /// When every process is recorded, the readers show as threads of their own.
    fn expect_reader(&mut self, tid: u32, read_at: Nanos) {
        if self.switches == Some(Scope::ProcessTree) {
            self.scheduler.expect_reader(tid, read_at);
        }
    }

    pub fn python_record(&mut self, record: PythonRecord, at: Nanos) {
        self.python.iter_mut().for_each(|python| python.note(&record));
        match record {
            PythonRecord::Sample { task, cpu, weight_ns, capture, read_at, .. } => {
                if let (Some(sampler), Some(process)) = (&mut self.sampler, self.table.get(task.pid)) {
                    sampler.add_capture(
                        task.tid,
                        (at, weight_ns),
                        capture.as_capture(),
                        process,
                        &mut self.sink,
                    );
                }
                self.seen_running(task, cpu, at);
                self.expect_reader(task.tid, read_at);
            }
            PythonRecord::Skipped { tid, read_at } => self.expect_reader(tid, read_at),
            PythonRecord::Loss(loss) => self.loss(self.sink.clock.to_kernel(at), loss),
            PythonRecord::Followed { .. } => {}
        }
    }

    /// Adds a thread to the scheduler, if it is alive and its context switches are wanted. Returns whether it was
    /// added.
    #[cold]
    fn follow_thread(&mut self, task: Task, at: Nanos) -> bool {
        let process = self.table.in_scope(task.pid, self.switches, at).filter(|_| task.tid as i32 > 0);
        let found = process.map(|process| (process.threads.clone(), process.threads.get(task.tid)));
        self.pass_on_changes();
        // A thread is switched out once more after its exit.
        let Some((threads, thread)) = found.filter(|(_, thread)| thread.ended.is_none()) else {
            return false;
        };
        self.scheduler.add(task, threads.owner(thread), thread.name);
        true
    }

    fn is_followed(&mut self, task: Task, at: Nanos) -> bool {
        self.scheduler.thread_id(task).is_some() || self.follow_thread(task, at)
    }

    /// Call it at a record other than a context switch that a thread could only have made while on a CPU.
    fn seen_running(&mut self, task: Task, cpu: u32, at: Nanos) {
        if self.is_followed(task, at) {
            self.scheduler.seen_running(task, cpu, at, &mut self.sink);
        }
    }

    fn read_thread_states(&mut self, pid: u32, at: Nanos) {
        if self.switches.is_none() {
            return;
        }
        for tid in procfs::tids(pid) {
            if let Some(stat) = procfs::stat(pid, tid).filter(|stat| stat.state != 'Z') {
                let state = if stat.state == 'R' { ThreadState::Running } else { ThreadState::Blocked };
                if self.is_followed(Task { pid, tid }, at) {
                    self.scheduler.assume(tid, state, at, stat.processor.unwrap_or(0) as u32);
                }
                self.blocked.iter_mut().for_each(|blocked| blocked.begin_from_procfs(Task { pid, tid }, at));
            }
        }
    }

    /// For a waker that the scheduler does not know, such as a thread that is exiting.
    #[cold]
    fn find_waker(&mut self, by: Task, at: Nanos) -> Waker {
        let process = self.table.in_scope(by.pid, self.switches, at);
        let living = process.map(|process| process.threads.get(by.tid).id);
        self.pass_on_changes();
        living.or_else(|| self.scheduler.id_of_ended(by)).map_or(Waker::Unrecorded, Waker::Thread)
    }

    /// Updates the process table with what the process's agent has reported so far.
    fn update_agent_status(&mut self, pid: u32, has_program_ended: bool) {
        let process = self.table.get(pid).map(|process| process.subject.id);
        if let Some(status) = process.and_then(|process| self.agents.status(process, has_program_ended)) {
            self.table.set_agent_status(pid, status);
        }
    }

    pub fn hello(&mut self, AgentHello { pid, path, kind }: AgentHello, at: Nanos) {
        match kind {
            HelloKind::Untraced(obstacle) => self.table.will_be_untraced(pid, path, obstacle, at),
            HelloKind::Arena(memory) => {
                self.agent_starts += 1;
                self.update_agent_status(pid, true);
                let arena =
                    memory.as_ref().map(|memory| memory.arena().introduction()).map_err(ToString::to_string);
                let process = self.table.agent_started(pid, &path, arena, facts::rank_of(pid).as_deref(), at);
                let (threads, maps) = (process.threads.clone(), process.maps.published().clone());
                // This closes any agent that the process had before.
                self.pass_on_changes();
                if let Ok(memory) = memory {
                    self.agents.open(Arc::new(memory), threads, maps);
                }
            }
        }
        self.pass_on_changes();
    }
}

impl Visitor for OrderedStages {
    #[inline(always)]
    fn switch(&mut self, time: u64, cpu: u32, task: Task, to: ThreadState) {
        let at = self.sink.clock.of_kernel(time);
        // The idle task is pid 0.
        if task.pid == 0 {
            return;
        }
        match (&mut self.blocked, to) {
            (Some(blocked), ThreadState::Preempted) => blocked.cancel(task.tid),
            (Some(_), ThreadState::Running) => self.end_wait(task.tid, at, false),
            _ => {}
        }
        // The first attempt fails for a thread that is new to the scheduler. One call site keeps this path small.
        while !self.scheduler.switch(task, to, cpu, at, &mut self.sink) {
            if !self.follow_thread(task, at) {
                break;
            }
        }
    }

    #[inline(always)]
    fn wake(&mut self, time: u64, tid: u32, by: Option<Task>) {
        let at = self.sink.clock.of_kernel(time);
        if self.blocked.is_some() {
            self.end_wait(tid, at, false);
        }
        let waker = match by.map(|by| (by, self.scheduler.thread_id(by))) {
            None => Waker::Interrupt,
            Some((_, Some(thread))) => Waker::Thread(thread),
            Some((by, None)) if self.scheduler.knows_tid(tid) => self.find_waker(by, at),
            Some(_) => return,
        };
        self.scheduler.wake(tid, waker, at, &mut self.sink);
    }

    fn sample(&mut self, time: u64, cpu: u32, sample: Sample) {
        let (at, task) = (self.sink.clock.of_kernel(time), sample.task);
        if task.tid as i32 <= 0 || self.python.as_mut().is_some_and(|python| python.replaces(&sample)) {
            return;
        }
        self.table.note_sample(task.pid, at);
        if let (Some(sampler), Some(process)) =
            (&mut self.sampler, self.table.in_scope(task.pid, self.samples, at))
        {
            sampler.add(sample, at, process, &mut self.sink);
        }
        self.pass_on_changes();
        self.seen_running(task, cpu, at);
    }

    fn leaving(&mut self, time: u64, Sample { task, chain, registers, stack, .. }: Sample) {
        self.blocked_stacks_taken += 1;
        let (at, Some(blocked)) = (self.sink.clock.of_kernel(time), &mut self.blocked) else { return };
        let has_agent = |process: &crate::processes::Process| {
            (process.history.had_agent || process.history.inherits_agent)
                && blocked.agent_since.get(&task.pid).is_none_or(|&since| at > since)
        };
        let is_wanted =
            self.table.get(task.pid).is_some_and(|process| !(self.has_blocking_calls && has_agent(process)));
        // A thread of the kernel has no stack of a program's.
        if is_wanted && (registers.is_some() || !chain.is_empty()) {
            blocked.begin(task, at, StackCapture { chain, registers, stack, interpreter: &[] });
        }
    }

    fn task(&mut self, time: u64, cpu: u32, by: Task, record: TaskRecord) {
        let at = self.sink.clock.of_kernel(time);
        self.seen_running(by, cpu, at);
        let (mut runs_new_program, mut forked) = (None, None);
        if let TaskRecord::Fork { task, parent } = record {
            forked = Some((task, parent));
        }
        match record {
            // The parent's agent may have just reported something that affects the child, such as a seccomp filter.
            TaskRecord::Fork { task, parent } if task.pid != parent.pid => {
                self.update_agent_status(parent.pid, false)
            }
            TaskRecord::Exec { task, .. } => {
                self.update_agent_status(task.pid, true);
                self.python.iter_mut().for_each(|python| python.forget(task.pid));
                (self.execs, runs_new_program) = (self.execs + 1, Some(task));
            }
            TaskRecord::Map { pid, ref mapped } if mapped.inode != 0 => {
                self.maps += 1;
                self.look_for_python(pid, mapped);
            }
            _ => {}
        }
        self.table.apply(record, at);
        self.pass_on_changes();
        if let (Some(python), Some((task, parent))) = (&mut self.python, forked) {
            python.forked(task, parent);
        }
        if let Some(task) = runs_new_program {
            self.seen_running(task, cpu, at);
        }
    }

    fn loss(&mut self, time: u64, loss: Loss) {
        let at = self.sink.clock.of_kernel(time);
        if let Loss::Overflow(contents) | Loss::Recovered(contents) = loss
            && contents.task_records
        {
            self.table.missed_records();
        }
        match loss {
            Loss::Overflow(contents) => {
                self.overflow_at = Some(at);
                if contents.switches {
                    self.scheduler.interrupt(at, &mut self.sink);
                    self.blocked.iter_mut().for_each(BlockedThreads::cancel_all);
                }
            }
            Loss::Recovered(contents) if contents.switches => {
                self.scheduler.forget_states();
                let own = self.table.all().filter(|process| process.history.origin != Origin::SystemWide);
                for pid in own.map(|process| process.subject.pid).collect::<Vec<_>>() {
                    self.read_thread_states(pid, at);
                }
            }
            // A thread whose exit was among the missing records would otherwise be blocked for ever.
            Loss::Recovered(contents) if contents.task_records => {
                self.scheduler.forget_blocked_if(|task| procfs::stat(task.pid, task.tid).is_none())
            }
            Loss::Recovered(_) => {}
            Loss::Dropped(count) => {
                let since = self.overflow_at.take().unwrap_or(at);
                self.sink.lose(
                    Owner::default(),
                    Source::Cpu,
                    LossCause::KernelBufferFull,
                    count,
                    (since, at),
                );
            }
            Loss::DroppedStacks(count) => {
                self.sink.lose(Owner::default(), Source::Cpu, LossCause::NoStack, count, (at, at))
            }
            Loss::Throttled => {
                self.sink.lose(Owner::default(), Source::Cpu, LossCause::Throttled, 1, (at, at))
            }
        }
    }
}
