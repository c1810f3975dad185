//! The processes of a recording: when each begins and ends, and which events are whose.
//!
//! A process here is one program in one pid, so an exec ends one and begins another. The exception is the
//! short life between a fork and an exec, which counts as the start of the new program.

mod happenings;
mod process;
mod threads;
mod usage;

pub use process::Origin;
pub use threads::Threads;

use crate::agents::{Agent, Greeting, News};
use crate::cpu::{Change, Scheduler};
use crate::diagnosis::{Diagnosis, Reach, Subject};
use crate::stacks::{Spaces, Stacks};
use crate::timeline::Timeline;
use crate::{Options, Scope, launch, procfs};
use process::Process;
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use trace_format::{self as format, Class, LabelId, Nanos, ProcessId, TextId};
use trace_ringbuf::{LibcNeed, Obstacle};

/// How long after its end a process or a mapping may still be mentioned.
const MEMORY_NS: u64 = 3_000_000_000;

pub struct Processes {
    living: FxHashMap<u32, Process>,
    lately_ended: FxHashMap<u32, Nanos>,
    /// The pid of each thread that is off its CPU, since a wake-up gives only the tid.
    awake_soon: FxHashMap<u32, u32>,
    /// Whether perf events tell of forks, execs, exits and mappings.
    followed: bool,
    samples: Option<Scope>,
    switches: Option<Scope>,
    /// After a loss, a count of threads may be wrong.
    perf_is_whole: bool,
    /// The obstacle in the program that a pid is about to run.
    obstacles: FxHashMap<u32, (Obstacle, PathBuf)>,
    libc: LibcNeed,
    host: TextId,
    rank: TextId,
    sample_label: LabelId,
    scheduler: Scheduler,
    pub stacks: Option<Stacks>,
    pub diagnosis: Diagnosis,
    /// No window can want them, so they are not unwound.
    pub ignores_samples: bool,
    buffer: Vec<u64>,
    /// When a buffer was last found full.
    full_at: Option<Nanos>,
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Processes {
    pub fn new(options: &Options, followed: bool, stacks: Option<Stacks>, timeline: &mut Timeline) -> Self {
        Self {
            living: FxHashMap::default(),
            lately_ended: FxHashMap::default(),
            awake_soon: FxHashMap::default(),
            followed,
            samples: options.samples,
            switches: options.switches,
            perf_is_whole: true,
            obstacles: FxHashMap::default(),
            libc: launch::program::libc_need(options.agent),
            host: timeline.text(&crate::facts::host()),
            rank: timeline.text(&crate::facts::rank().unwrap_or_default()),
            sample_label: timeline.writer.catalog.label("sample", "", Class::PLAIN, &[]),
            scheduler: Scheduler::default(),
            stacks,
            diagnosis: Diagnosis::new(options, followed),
            ignores_samples: false,
            buffer: Vec::new(),
            full_at: None,
        }
    }

    /// Whether threads' times have to come from /proc.
    pub fn polls_threads(&self) -> bool {
        self.switches.is_some() && !self.followed
    }

    fn begin(
        &mut self,
        pid: u32,
        parent: ProcessId,
        origin: Origin,
        start: Nanos,
        timeline: &mut Timeline,
    ) -> &mut Process {
        let goes_on = self.living.contains_key(&pid);
        self.end(pid, start, Change::Exit, timeline);
        self.lately_ended.remove(&pid);
        let id = timeline.writer.catalog.add_process(format::Process {
            start,
            pid,
            parent,
            host: self.host,
            rank: self.rank,
            ..Default::default()
        });
        let subject = Subject { id, pid, name: String::new(), path: PathBuf::new() };
        let mut process =
            Process::new(subject, origin, Threads::new(id, pid, TextId::NONE, self.followed), start);
        if goes_on {
            process.usage.skip_past(pid, self.polls_threads());
        }
        self.living.entry(pid).or_insert(process)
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
        let process = self.begin(pid, ProcessId::NONE, Origin::Launched, at, timeline);
        process.is_copy = followed;
        process.describe(&file_name(path), path, timeline);
        self.obstacles.extend(obstacle.map(|obstacle| (pid, (obstacle, path.into()))));
    }

    /// Takes in a process that was running before we heard of it.
    pub fn adopt(&mut self, pid: u32, origin: Origin, at: Nanos, timeline: &mut Timeline) {
        let (stat, polls_threads) = (procfs::stat(pid, pid), self.polls_threads());
        let parent =
            stat.as_ref().and_then(|stat| self.living.get(&stat.parent)).map(|parent| parent.subject.id);
        let sees_switches = self.switches.is_some() && self.followed && origin == Origin::Attached;
        let mut stacks = self.stacks.take();
        let process = self.begin(pid, parent.unwrap_or_default(), origin, at, timeline);
        let path = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        process.describe(stat.as_ref().map_or("[ended]", |stat| &stat.name), &path, timeline);
        process.thread_count = None;
        process.usage.skip_past(pid, polls_threads);
        process.read_maps(stacks.as_mut(), timeline);
        process.threads.were_running = true;
        if sees_switches {
            process.threads.read_states(at, timeline);
        }
        self.awake_soon.extend(procfs::tids(pid).into_iter().filter(|_| sees_switches).map(|tid| (tid, pid)));
        self.stacks = stacks;
    }

    /// The process of `pid`, begun now if we missed its beginning.
    fn process(&mut self, pid: u32, at: Nanos, timeline: &mut Timeline) -> &mut Process {
        if !self.living.contains_key(&pid) {
            if [self.samples, self.switches].contains(&Some(Scope::SystemWide)) {
                self.adopt(pid, Origin::Stranger, at, timeline);
            } else {
                let process = self.begin(pid, ProcessId::NONE, Origin::Launched, at, timeline);
                (process.inherits_agent, process.maps_are_stale) = (true, true);
            }
        }
        self.living.get_mut(&pid).expect("it has just been begun")
    }

    pub fn greet(&mut self, Greeting { pid, path, news }: Greeting, at: Nanos, timeline: &mut Timeline) {
        let known = self.living.get(&pid).map(|process| (process.subject.id, process.agent.is_some()));
        match news {
            News::Untraced(obstacle) => {
                // A process with an agent goes on being recorded, since its exec may yet fail.
                if !self.followed && known.is_none_or(|(_, has_agent)| !has_agent) {
                    let process =
                        self.begin(pid, known.unwrap_or_default().0, Origin::Launched, at, timeline);
                    process.describe(&file_name(&path), &path, timeline);
                }
                self.obstacles.insert(pid, (obstacle, path));
            }
            News::Arena(memory) => {
                // A second arena means an exec that we were not told of.
                if let Some((earlier, true)) = known {
                    self.finish_agent(pid, at, timeline);
                    let process = self.process(pid, at, timeline);
                    if process.is_copy && !process.has_own_events {
                        (process.subject.name, process.spaces) = (String::new(), Spaces::default());
                    } else {
                        self.begin(pid, earlier, Origin::Launched, at, timeline);
                    }
                }
                self.obstacles.remove(&pid);
                let followed = self.followed;
                let process = self.process(pid, at, timeline);
                // The kernel's name for a program is cut at 15 bytes, and a descriptor's number is no name.
                let name = Some(file_name(&path)).filter(|name| name.starts_with(&process.subject.name));
                process.describe(&name.unwrap_or(process.subject.name.clone()), &path, timeline);
                process.origin = Origin::Launched;
                if let Some(rank) = crate::facts::rank_of(pid).map(|rank| timeline.text(&rank)) {
                    timeline.writer.catalog.update_process(process.subject.id, |stored| stored.rank = rank);
                }
                process.maps_are_stale |= !followed;
                match memory {
                    Ok(memory) => {
                        let introduction = memory.arena().introduction();
                        process.threads.set_inner_pid(introduction.pid);
                        process.is_copy = introduction.forked;
                        (process.agent, process.had_agent) = (Some(Agent::new(memory)), true);
                    }
                    Err(error) => process.evidence.arena_error = Some(error.to_string()),
                }
            }
        }
    }

    /// Takes all that a process's agent has left. Gives `at`, or the time of its last event if that is later.
    fn finish_agent(&mut self, pid: u32, at: Nanos, timeline: &mut Timeline) -> Nanos {
        let Some(process) = self.living.get_mut(&pid) else { return at };
        let Some(agent) = process.agent.take() else { return at };
        let end = process.with_context(timeline, |context| agent.finish(context, &mut self.buffer, at));
        process.unwind_blocked(self.stacks.as_mut(), timeline);
        end
    }

    /// Ends a process, if it has not ended already.
    pub fn end(&mut self, pid: u32, at: Nanos, change: Change, timeline: &mut Timeline) {
        let end = self.finish_agent(pid, at, timeline);
        let Some(mut process) = self.living.remove(&pid) else { return };
        self.lately_ended.insert(pid, at);
        process.threads.all().for_each(|runner| self.scheduler.change(runner, change, at, timeline));
        let reach = match self.obstacles.remove(&pid) {
            _ if process.origin != Origin::Launched => Reach::NotLaunched,
            // Perf events stop at the exec of a setuid program, so that is never seen to begin.
            Some((obstacle, path)) if process.had_agent && (process.has_own_events || !process.is_copy) => {
                self.diagnosis
                    .blocked(&Subject { name: file_name(&path), path, ..process.subject }, obstacle);
                Reach::Traced
            }
            Some((obstacle, path)) => {
                process.describe(&file_name(&path), &path, timeline);
                Reach::Blocked(obstacle)
            }
            None if process.had_agent => Reach::Traced,
            None if process.inherits_agent => process.born_under.map_or(Reach::Traced, Reach::Blocked),
            None => {
                let obstacle = process
                    .born_under
                    .or_else(|| launch::program::examine(&process.subject.path, self.libc).1);
                obstacle.map_or(Reach::Absent, Reach::Blocked)
            }
        };
        let untraced = timeline.text(self.diagnosis.examine(&process.subject, reach, process.evidence));
        timeline
            .writer
            .catalog
            .update_process(process.subject.id, |stored| (stored.end, stored.untraced) = (end, untraced));
    }

    pub fn end_all(&mut self, at: Nanos, timeline: &mut Timeline) {
        self.look_inside(0, timeline);
        for pid in self.living.keys().copied().collect::<Vec<_>>() {
            self.end(pid, at, Change::EndOfRecording, timeline);
        }
    }

    /// Gives every ring a turn. Returns the largest backlog, in words.
    pub fn drain(&mut self, timeline: &mut Timeline) -> usize {
        let mut largest = 0;
        for process in self.living.values_mut() {
            process.unwind_blocked(self.stacks.as_mut(), timeline);
            largest = largest.max(process.drain(&mut self.buffer, timeline));
            if process.maps_are_stale && (self.followed || !process.blocked.is_empty()) {
                process.read_maps(self.stacks.as_mut(), timeline);
            }
        }
        self.stacks.iter_mut().for_each(|stacks| stacks.exchange(timeline, false));
        largest
    }

    /// Call it after a drain.
    pub fn set_paused(&self, paused: bool) {
        self.living.values().flat_map(|process| &process.agent).for_each(|agent| agent.set_paused(paused));
    }

    pub fn in_flight(&self) -> u64 {
        self.living.values().flat_map(|process| &process.agent).map(Agent::in_flight).sum()
    }

    pub fn has_gpu_api(&self) -> bool {
        self.living.values().any(|process| process.evidence.has_gpu_api())
    }

    /// Writes whatever is unfinished as open, and goes on following it. Gives the moment of that, and the count of
    /// [`Stacks::take_stock`].
    pub fn glimpse(&mut self, timeline: &mut Timeline) -> (Nanos, u64) {
        self.look_inside(0, timeline);
        let at = timeline.clock.now();
        for process in self.living.values_mut() {
            process.threads.all().for_each(|runner| self.scheduler.glimpse(runner, at, timeline));
            if let Some(mut agent) = process.agent.take() {
                process.with_context(timeline, |context| agent.glimpse(at, context));
                process.agent = Some(agent);
            }
            process.unwind_blocked(self.stacks.as_mut(), timeline);
        }
        (at, self.stacks.as_mut().map_or(0, Stacks::take_stock))
    }

    /// The processes that have ended without our hearing of it.
    pub fn vanished(&self) -> Vec<u32> {
        self.living.keys().copied().filter(|&pid| procfs::is_gone(pid)).collect()
    }

    pub fn tidy(&mut self, now: Nanos, timeline: &mut Timeline) {
        let long_ago = Nanos(now.0.saturating_sub(MEMORY_NS));
        self.lately_ended.retain(|_, ended| *ended >= long_ago);
        for process in self.living.values_mut() {
            process.threads.tidy(long_ago, timeline);
            process.spaces.forget_before(long_ago);
        }
        self.awake_soon
            .retain(|&tid, pid| self.living.get(pid).is_some_and(|process| process.threads.knows(tid)));
        self.stacks.iter_mut().for_each(|stacks| stacks.tidy(now, timeline));
    }

    /// Asks the kernel what it does not report: counters, the stacks of calls that have been blocked for
    /// `blocked_ns`, and without perf events, mappings.
    pub fn look_inside(&mut self, blocked_ns: u64, timeline: &mut Timeline) {
        let polls_threads = self.polls_threads();
        for (&pid, process) in &mut self.living {
            if self.samples.or(self.switches).is_some() {
                process.usage.read(pid, &mut process.threads, polls_threads, timeline);
            }
            if let Some(agent) = process.agent.as_mut().filter(|_| self.stacks.is_some()) {
                agent.copy_blocked_stacks(pid, blocked_ns, &mut self.buffer, timeline);
            }
            if !self.followed {
                process.read_maps(self.stacks.as_mut(), timeline);
                process.maps_are_stale = true;
            }
        }
    }
}
