//! The pipeline's side: tells the chooser what processes do, and takes the readers' samples.

use super::chooser::Chooser;
use super::frames::FrameReader;
use super::shared::{Problem, PythonRecord, Request, Shared, lock};
use crate::clock::Clock;
use crate::kernel::{Loss, PromptBuffer, PromptSampling, SLOW_SAMPLING_FACTOR, Sample, Task};
use crate::modules::is_interpreter_name;
use crate::options::Options;
use crate::output::Catalog;
use crate::processes::ProcessIdentity;
use crate::procfs::Mapping;
use crate::registers::PC;
use crate::stacks::InterpreterFrame;
use crossbeam::channel::{self, Receiver};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use trace_format::Nanos;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub samples: u64,
    /// Those among them whose frames could not be read in time.
    pub late: u64,
    /// The samples that were dropped in their favour.
    pub replaced: u64,
}

pub struct PythonSampler {
    shared: Arc<Shared>,
    /// The chooser, until the first interpreter is seen. A program that has none pays for no thread.
    unstarted: Option<(Chooser, Receiver<Request>)>,
    chooser: Option<JoinHandle<()>>,
    /// By pid: the code of the files that may be an interpreter.
    code: FxHashMap<u32, Vec<Range<u64>>>,
    /// In order of time.
    records: VecDeque<(Nanos, PythonRecord)>,
    /// The tids that the readers sample, as of the last record that was taken.
    followed: FxHashSet<u32>,
    /// The tids that the chooser has been asked to consider in this round.
    asked: FxHashSet<u32>,
    is_paused: bool,
    pub counts: Counts,
}

impl PythonSampler {
    pub fn new(
        options: &Options,
        hz: u32,
        reserved: Option<(PromptSampling, Vec<PromptBuffer>)>,
        clock: Clock,
        catalog: Catalog,
    ) -> Self {
        let (requests, receiver) = channel::unbounded();
        let (processes, followed, records, dropped, problems) = Default::default();
        // With a round period, the samples could stay in step with a loop.
        let period_ns = 1_000_000_000 / u64::from(hz);
        let period_ns = (period_ns - period_ns / 331).into();
        let shared = Arc::new(Shared {
            clock,
            catalog,
            requests,
            period_ns,
            processes,
            followed,
            records,
            dropped,
            problems,
        });
        let unstarted = Some((Chooser::new(shared.clone(), options.clone(), reserved), receiver));
        let (chooser, code, records, followed, asked, counts) = Default::default();
        Self { shared, unstarted, chooser, code, records, followed, asked, is_paused: false, counts }
    }

    pub fn mapped(&mut self, subject: &ProcessIdentity, mapped: &Mapping) {
        if !is_interpreter_name(&mapped.path) {
            return;
        }
        if let Some((chooser, requests)) = self.unstarted.take() {
            match std::thread::Builder::new()
                .name("trace-python".into())
                .spawn(move || chooser.run(&requests))
            {
                Ok(thread) => self.chooser = Some(thread),
                Err(error) => lock(&self.shared.problems).push((subject.clone(), Problem::NoTimers(error))),
            }
        }
        let code = self.code.entry(subject.pid).or_default();
        if !code.contains(&mapped.addresses) {
            code.push(mapped.addresses.clone());
            self.shared.request(Request::Mapped(subject.clone(), mapped.clone()));
        }
    }

    pub fn forked(&mut self, task: Task, parent: Task) {
        if let Some(code) = self.code.get(&parent.pid).cloned() {
            self.code.insert(task.pid, code);
            self.shared.request(Request::Forked { task, parent });
        }
    }

    pub fn thread_ended(&mut self, task: Task) {
        if self.code.contains_key(&task.pid) {
            self.shared.request(Request::Leave(task.tid));
        }
    }

    /// Call it when a process has ended, or has begun another program.
    pub fn forget(&mut self, pid: u32) {
        if self.code.remove(&pid).is_some() {
            self.shared.request(Request::Forget(pid));
        }
    }

    /// Looks at an ordinary sample. True when it is to be dropped, because the readers sample its thread.
    pub fn replaces(&mut self, sample: &Sample) -> bool {
        let Some(code) = self.code.get(&sample.task.pid) else { return false };
        if self.followed.contains(&sample.task.tid) {
            self.counts.replaced += 1;
            return true;
        }
        let pc = sample.registers.and_then(|registers| registers.value(PC));
        let is_in_interpreter = |address: &u64| code.iter().any(|code| code.contains(address));
        if pc.iter().chain(sample.chain).any(is_in_interpreter) && self.asked.insert(sample.task.tid) {
            self.shared.request(Request::Consider(sample.task));
        }
        false
    }

    /// Begins a round. While `is_paused`, no samples are taken.
    pub fn collect(&mut self, now: Nanos, is_paused: bool) {
        if std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            self.shared.request(Request::SetPaused(is_paused));
        }
        self.asked.clear();
        self.records.extend(lock(&self.shared.records).drain(..));
        if let count @ 1.. = self.shared.dropped.swap(0, Relaxed) {
            self.records.push_back((now, PythonRecord::Loss(Loss::Dropped(count))));
        }
        self.records.make_contiguous().sort_by_key(|&(at, _)| at);
    }

    /// The next record, if it is no later than `until`. Pass it to [`Self::note`] when its time has come.
    pub fn next_record(&mut self, until: Nanos) -> Option<(Nanos, PythonRecord)> {
        self.records.pop_front_if(|(at, _)| *at <= until)
    }

    pub fn note(&mut self, record: &PythonRecord) {
        match *record {
            PythonRecord::Followed { tid, is_followed: true } => _ = self.followed.insert(tid),
            PythonRecord::Followed { tid, is_followed: false } => _ = self.followed.remove(&tid),
            PythonRecord::Sample { is_late, .. } => {
                self.counts.samples += 1;
                self.counts.late += u64::from(is_late);
            }
            PythonRecord::Skipped { .. } => self.counts.replaced += 1,
            PythonRecord::Loss(_) => {}
        }
    }

    /// The frames of a thread that is blocked, innermost first.
    pub fn frames_of(&self, Task { pid, tid }: Task) -> Vec<InterpreterFrame> {
        let interpreter = lock(&self.shared.processes).get(&pid).map(|process| process.interpreter);
        interpreter.map_or(Vec::new(), |found| FrameReader::new(found, pid, tid).read(&self.shared.catalog))
    }

    pub fn slow_down(&self) {
        self.shared.period_ns.store(SLOW_SAMPLING_FACTOR * self.shared.period_ns.load(Relaxed), Relaxed);
    }

    pub fn take_problems(&self) -> Vec<(ProcessIdentity, Problem)> {
        std::mem::take(&mut lock(&self.shared.problems))
    }

    /// Stops the chooser, once it has answered every request so far, and the readers.
    pub fn stop(&mut self) {
        self.unstarted = None;
        self.shared.request(Request::Stop);
        if let Some(chooser) = self.chooser.take() {
            let _ = chooser.join();
        }
    }
}
