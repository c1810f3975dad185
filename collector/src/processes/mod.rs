//! The processes of a recording: when each begins and ends, and which events are whose.
//!
//! A process here is one program in one pid, so an exec ends one and begins another. The exception is the
//! short life between a fork and an exec, which counts as the start of the new program.

mod threads;

pub use threads::Threads;

use crate::agents::{Agent, Context, Greeting, News};
use crate::cpu::maps::{self, AddressSpace};
use crate::cpu::{Change, Happening, Schedule, Scheduler, Stacks, Task};
use crate::diagnosis::{Diagnosis, Evidence, Reach, Subject};
use crate::launch;
use crate::timeline::{CPU, Missing, Owner, Timeline};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use trace_format::{self as format, Arg, Class, Kind, LabelId, Nanos, ProcessId, TextId, TrackId};
use trace_ringbuf::Obstacle;

struct Process {
    subject: Subject,
    /// It was forked, and has not run a program of its own.
    is_copy: bool,
    /// Its parent's agent is in it, whether or not that has spoken.
    inherits_agent: bool,
    threads: Threads,
    /// How many threads the kernel says that it has.
    thread_count: u32,
    space: AddressSpace,
    agent: Option<Agent>,
    evidence: Evidence,
}

pub struct Processes {
    living: FxHashMap<u32, Process>,
    /// Whether perf events tell of forks, execs, exits and mappings.
    followed: bool,
    switches: bool,
    /// After a loss, a count of threads may be wrong.
    perf_is_whole: bool,
    /// The obstacle in the program that a pid is about to run.
    obstacles: FxHashMap<u32, (Obstacle, PathBuf)>,
    host: TextId,
    sample_label: LabelId,
    scheduler: Scheduler,
    pub stacks: Option<Stacks>,
    pub diagnosis: Diagnosis,
    buffer: Vec<u64>,
    last_perf_record: Nanos,
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Processes {
    pub fn new(
        followed: bool,
        switches: bool,
        stacks: Option<Stacks>,
        diagnosis: Diagnosis,
        timeline: &mut Timeline,
    ) -> Self {
        Self {
            living: FxHashMap::default(),
            followed,
            switches: switches && followed,
            perf_is_whole: true,
            obstacles: FxHashMap::default(),
            host: timeline.text(&crate::facts::host()),
            sample_label: timeline.writer.catalog.label("sample", "", Class::PLAIN, &[]),
            scheduler: Scheduler::default(),
            stacks,
            diagnosis,
            buffer: Vec::new(),
            last_perf_record: Nanos(0),
        }
    }

    fn begin(&mut self, pid: u32, parent: ProcessId, start: Nanos, timeline: &mut Timeline) -> &mut Process {
        self.end(pid, start, Change::Exit, timeline);
        let id = timeline.writer.catalog.add_process(format::Process {
            start,
            pid,
            parent,
            host: self.host,
            ..Default::default()
        });
        self.living.entry(pid).or_insert(Process {
            subject: Subject { id, pid, name: String::new(), path: PathBuf::new() },
            is_copy: false,
            inherits_agent: false,
            threads: Threads::new(id, pid, TextId::NONE, self.followed),
            thread_count: 1,
            space: AddressSpace::default(),
            agent: None,
            evidence: Evidence::default(),
        })
    }

    /// The process that the recorder launched, which is about to run the program at `path`.
    pub fn launched(
        &mut self,
        pid: u32,
        path: &Path,
        obstacle: Option<Obstacle>,
        at: Nanos,
        timeline: &mut Timeline,
    ) {
        let followed = self.followed;
        let process = self.begin(pid, ProcessId::NONE, at, timeline);
        process.is_copy = followed;
        process.describe(&file_name(path), path, timeline);
        self.obstacles.extend(obstacle.map(|obstacle| (pid, (obstacle, path.into()))));
    }

    /// The process of `pid`, begun now if the record of its fork was lost.
    fn process(&mut self, pid: u32, at: Nanos, timeline: &mut Timeline) -> &mut Process {
        if !self.living.contains_key(&pid) {
            self.begin(pid, ProcessId::NONE, at, timeline).inherits_agent = true;
        }
        self.living.get_mut(&pid).expect("it has just been begun")
    }

    pub fn greet(&mut self, Greeting { pid, path, news }: Greeting, at: Nanos, timeline: &mut Timeline) {
        let known = self.living.get(&pid).map(|process| (process.subject.id, process.agent.is_some()));
        match news {
            News::Untraced(obstacle) => {
                // A process with an agent goes on being recorded, since its exec may yet fail.
                if !self.followed && known.is_none_or(|(_, has_agent)| !has_agent) {
                    let process = self.begin(pid, known.unwrap_or_default().0, at, timeline);
                    process.describe(&file_name(&path), &path, timeline);
                }
                self.obstacles.insert(pid, (obstacle, path));
            }
            News::Arena(memory) => {
                // A second arena means an exec that we were not told of.
                if let Some((earlier, true)) = known {
                    self.begin(pid, earlier, at, timeline);
                }
                self.obstacles.remove(&pid);
                let process = self.process(pid, at, timeline);
                // The kernel's name for a program is cut at 15 bytes, and a descriptor's number is no name.
                let name = Some(file_name(&path)).filter(|name| name.starts_with(&process.subject.name));
                process.describe(&name.unwrap_or(process.subject.name.clone()), &path, timeline);
                match memory {
                    Ok(memory) => {
                        let introduction = memory.arena().introduction();
                        process.threads.set_inner_pid(introduction.pid);
                        process.is_copy = introduction.forked;
                        process.agent = Some(Agent::new(memory));
                    }
                    Err(error) => process.evidence.arena_error = Some(error.to_string()),
                }
            }
        }
    }

    pub fn apply(&mut self, happening: Happening, at: Nanos, timeline: &mut Timeline) {
        let since = std::mem::replace(&mut self.last_perf_record, at);
        match happening {
            Happening::Sample { task, addresses } => self.sample(task, &addresses, at, timeline),
            Happening::Switch { task, cpu, to } => {
                // A thread is switched out once more after its exit.
                let Some(process) = self.living.get_mut(&task.pid) else { return };
                let (thread, owner) = process.threads.get(task.tid, timeline);
                if thread.ended.is_none() {
                    self.scheduler.change(
                        &mut thread.schedule,
                        owner,
                        Change::Switch { to, cpu },
                        at,
                        timeline,
                    );
                }
            }
            Happening::Fork { task, parent } => self.fork(task, parent, at, timeline),
            Happening::Exit { task } => {
                let Some(process) = self.living.get_mut(&task.pid) else { return };
                let (thread, owner) = process.threads.get(task.tid, timeline);
                thread.ended = Some(at);
                self.scheduler.change(&mut thread.schedule, owner, Change::Exit, at, timeline);
                process.thread_count = process.thread_count.saturating_sub(1);
                if process.thread_count == 0 && self.perf_is_whole {
                    self.end(task.pid, at, Change::Exit, timeline);
                }
            }
            Happening::Name { task, name, is_exec: true } => self.exec(task.pid, &name, at, timeline),
            Happening::Name { task, name, .. } => {
                let name = timeline.text(&name);
                self.process(task.pid, at, timeline).threads.name_by_kernel(task.tid, name, timeline);
            }
            Happening::Map { pid, mapped } => {
                let Some(process) = self.living.get_mut(&pid) else { return };
                // The first thing that an exec maps is the program.
                if process.subject.path.as_os_str().is_empty() {
                    process.describe(&process.subject.name.clone(), &mapped.path, timeline);
                }
                process.evidence.mapped(&mapped);
                if let Some(stacks) = &mut self.stacks {
                    stacks.map(pid, &mapped, &mut process.space, timeline);
                }
            }
            Happening::Overflow => self.perf_is_whole = false,
            Happening::Throttled => timeline.lose(Owner::default(), CPU, Missing::Throttled, 1, (at, at)),
            Happening::Lost { count } => {
                self.perf_is_whole = false;
                let threads = self.living.values_mut().flat_map(|process| process.threads.all());
                threads.for_each(|(thread, _)| thread.schedule.forget());
                timeline.lose(Owner::default(), CPU, Missing::Kernel, count, (since, at));
            }
        }
    }

    fn sample(&mut self, task: Task, addresses: &[u64], at: Nanos, timeline: &mut Timeline) {
        let (Some(stacks), Some(process)) = (&mut self.stacks, self.living.get_mut(&task.pid)) else {
            return;
        };
        let stack = stacks.intern(addresses, &process.space, timeline);
        let (thread, owner) = process.threads.get(task.tid, timeline);
        if thread.samples == TrackId::NONE {
            thread.samples = timeline.add_track(owner, Kind::SAMPLE, CPU, "");
        }
        timeline.writer.instant(thread.samples, self.sample_label, at, &[Arg::stack(stack)]);
        timeline.tally.samples += 1;
    }

    fn fork(&mut self, task: Task, parent: Task, at: Nanos, timeline: &mut Timeline) {
        let source = self.process(parent.pid, at, timeline);
        let name = source.threads.get(parent.tid, timeline).0.name;
        if task.pid == parent.pid {
            source.thread_count += 1;
            return source.threads.begin(task.tid, at, name, timeline);
        }
        let (subject, space) = (source.subject.clone(), source.space.clone());
        let inherits_agent = source.inherits_agent || source.agent.is_some();
        let child = self.begin(task.pid, subject.id, at, timeline);
        (child.is_copy, child.inherits_agent, child.space) = (true, inherits_agent, space);
        child.describe(&subject.name, &subject.path, timeline);
        child.threads.begin(task.tid, at, name, timeline);
    }

    fn exec(&mut self, pid: u32, name: &str, at: Nanos, timeline: &mut Timeline) {
        let (switches, obstacle) = (self.switches, self.obstacles.remove(&pid));
        let earlier = self.process(pid, at, timeline);
        let (earlier_id, goes_on) = (earlier.subject.id, earlier.is_copy && earlier.agent.is_none());
        let process = if goes_on { earlier } else { self.begin(pid, earlier_id, at, timeline) };
        (process.is_copy, process.inherits_agent, process.space) = (false, false, AddressSpace::default());
        process.describe(name, Path::new(""), timeline);
        process.threads.name_by_kernel(pid, process.threads.default_name, timeline);
        let (thread, _) = process.threads.get(pid, timeline);
        if switches && !thread.schedule.is_known() {
            thread.schedule = Schedule::running_since(at);
        }
        self.obstacles.extend(obstacle.map(|obstacle| (pid, obstacle)));
    }

    /// Ends a process, if it has not ended already.
    pub fn end(&mut self, pid: u32, at: Nanos, change: Change, timeline: &mut Timeline) {
        let Some(mut process) = self.living.remove(&pid) else { return };
        let (threads, evidence, obstacle) =
            (&mut process.threads, &mut process.evidence, self.obstacles.remove(&pid));
        let had_agent = process.agent.is_some();
        let end = process.agent.take().map_or(at, |agent| {
            agent.finish(&mut Context { timeline, threads, evidence }, &mut self.buffer, at)
        });
        for (thread, owner) in process.threads.all() {
            self.scheduler.change(&mut thread.schedule, owner, change, at, timeline);
        }
        let reach = match obstacle {
            // Perf events stop at the exec of a setuid program, so that is never seen to begin.
            Some((obstacle, path)) => {
                if had_agent {
                    self.diagnosis
                        .blocked(&Subject { name: file_name(&path), path, ..process.subject }, obstacle);
                    Reach::Traced
                } else {
                    process.describe(&file_name(&path), &path, timeline);
                    Reach::Blocked(obstacle)
                }
            }
            None if had_agent || process.inherits_agent => Reach::Traced,
            None => launch::program::obstacle(&process.subject.path).map_or(Reach::Absent, Reach::Blocked),
        };
        let untraced = timeline.text(self.diagnosis.examine(&process.subject, reach, process.evidence));
        timeline
            .writer
            .catalog
            .update_process(process.subject.id, |stored| (stored.end, stored.untraced) = (end, untraced));
    }

    pub fn end_all(&mut self, at: Nanos, timeline: &mut Timeline) {
        for pid in self.living.keys().copied().collect::<Vec<_>>() {
            self.end(pid, at, Change::EndOfRecording, timeline);
        }
    }

    /// Gives every ring a turn. Returns the largest backlog, in words.
    pub fn drain(&mut self, timeline: &mut Timeline) -> usize {
        let backlogs = self.living.values_mut().filter_map(|Process { agent, threads, evidence, .. }| {
            Some(agent.as_mut()?.drain(&mut Context { timeline, threads, evidence }, &mut self.buffer, false))
        });
        backlogs.max().unwrap_or(0)
    }

    /// The processes that have ended without our hearing of it.
    pub fn vanished(&self) -> Vec<u32> {
        self.living.keys().copied().filter(|&pid| launch::is_gone(pid)).collect()
    }

    pub fn tidy(&mut self, now: Nanos, timeline: &mut Timeline) {
        self.living.values_mut().for_each(|process| process.threads.tidy(now, timeline));
    }

    /// Looks at what each process has mapped, unless perf events tell us. A forked child's libraries were
    /// hooked, or not, in its parent.
    pub fn read_maps(&mut self) {
        for (&pid, process) in
            self.living.iter_mut().filter(|(_, process)| !self.followed && !process.is_copy)
        {
            maps::read_from_proc(pid).iter().for_each(|mapped| process.evidence.mapped(mapped));
        }
    }
}

impl Process {
    fn describe(&mut self, name: &str, path: &Path, timeline: &mut Timeline) {
        (self.subject.name, self.subject.path) = (name.into(), path.into());
        let (name, path) = (timeline.text(name), timeline.text(&path.to_string_lossy()));
        self.threads.default_name = name;
        timeline
            .writer
            .catalog
            .update_process(self.subject.id, |stored| (stored.name, stored.path) = (name, path));
    }
}
