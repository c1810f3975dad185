//! Applies what the kernel reports to the table of processes.

use super::{Origin, Processes, Spaces};
use crate::Scope;
use crate::cpu::{Change, Happening, State, Task, Waker};
use crate::stacks::{Capture, Unstacked};
use crate::tally::Missing;
use crate::timeline::{CPU, Owner, Timeline};
use std::path::Path;
use trace_format::{Kind, Nanos, TrackId};

impl Processes {
    pub fn apply(&mut self, happening: Happening, at: Nanos, timeline: &mut Timeline) {
        match happening {
            Happening::Sample { task, cpu, capture } => {
                self.sample(task, capture, at, timeline);
                self.saw_running(task, cpu, at, timeline);
            }
            Happening::Switch { task, cpu, to } => {
                match to {
                    State::Running => self.awake_soon.remove(&task.tid),
                    _ => self.awake_soon.insert(task.tid, task.pid),
                };
                self.change(task, Change::Switch { to, cpu }, at, timeline);
            }
            Happening::Wake { tid, by } => {
                let task = Task {
                    pid: self.awake_soon.get(&tid).copied().or(by.map(|by| by.pid)).unwrap_or(0),
                    tid,
                };
                if self.living.get(&task.pid).is_some_and(|process| process.threads.knows(tid)) {
                    let waker = by.map_or(Waker::Interrupt, |by| {
                        match self.within(by.pid, self.switches, at, timeline) {
                            true => Waker::Thread(
                                self.process(by.pid, at, timeline).threads.get(by.tid, timeline).1.thread,
                            ),
                            false => Waker::Stranger,
                        }
                    });
                    self.change(task, Change::Wake(waker), at, timeline);
                }
            }
            // The launched program is known already.
            Happening::Fork { task, parent }
                if parent.pid == std::process::id() && task.pid != parent.pid => {}
            Happening::Fork { task, parent } if task.pid != 0 => self.fork(task, parent, at, timeline),
            Happening::Exit { task } => {
                self.change(task, Change::Exit, at, timeline);
                let Some(process) = self.living.get_mut(&task.pid) else { return };
                process.threads.end(task.tid, at);
                process.thread_count = process.thread_count.map(|count| count.saturating_sub(1));
                if process.thread_count == Some(0) && self.perf_is_whole {
                    self.end(task.pid, at, Change::Exit, timeline);
                }
            }
            Happening::Name { task, name, cpu, is_exec: true } if task.pid != 0 => {
                self.exec(task.pid, &name, at, timeline);
                self.saw_running(task, cpu, at, timeline);
            }
            Happening::Name { task, name, .. } if task.pid != 0 => {
                let name = timeline.text(&name);
                self.process(task.pid, at, timeline).threads.name_by_kernel(task.tid, name, timeline);
            }
            // It is in a pid namespace outside ours.
            Happening::Fork { .. } | Happening::Name { .. } => {}
            Happening::Map { pid, mapped } => {
                let Some(process) = self.living.get_mut(&pid) else { return };
                // The first thing that an exec maps is the program.
                if process.subject.path.as_os_str().is_empty() {
                    process.describe(&process.subject.name.clone(), &mapped.path, timeline);
                }
                process.map(&mapped, self.stacks.as_mut(), at, timeline);
            }
            Happening::Full => {
                (self.perf_is_whole, self.full_at) = (false, Some(at));
                let runners = self.living.values_mut().flat_map(|process| process.threads.all());
                runners.for_each(|runner| self.scheduler.change(runner, Change::Unknown, at, timeline));
            }
            Happening::Drained => {
                for process in self.living.values_mut() {
                    process.threads.all().for_each(|runner| runner.schedule.forget());
                    if self.switches.is_some() && process.origin != Origin::Stranger {
                        process.threads.read_states(at, timeline);
                    }
                    process.maps_are_stale = true;
                }
            }
            Happening::Throttled => timeline.lose(Owner::default(), CPU, Missing::Throttled, 1, (at, at)),
            Happening::Lost { count } => {
                timeline.lose(
                    Owner::default(),
                    CPU,
                    Missing::Kernel,
                    count,
                    (self.full_at.take().unwrap_or(at), at),
                );
            }
        }
    }

    /// A thread that has not been switched since we began to look has a state all the same.
    fn saw_running(&mut self, task: Task, cpu: u32, at: Nanos, timeline: &mut Timeline) {
        if task.tid as i32 > 0 && self.within(task.pid, self.switches, at, timeline) {
            let runner =
                self.living.get_mut(&task.pid).and_then(|process| process.threads.runner(task.tid, timeline));
            runner.into_iter().for_each(|runner| runner.schedule.assume(State::Running, at, cpu));
        }
    }

    /// Whether a process's events of some scope are wanted. One that is new to us is looked up.
    fn within(&mut self, pid: u32, scope: Option<Scope>, at: Nanos, timeline: &mut Timeline) -> bool {
        let is_wide = scope == Some(Scope::SystemWide);
        match self.living.get(&pid) {
            Some(process) => is_wide || (scope.is_some() && process.origin != Origin::Stranger),
            // 0 is an idle CPU. A process is switched out once more after its exit, by then perhaps as -1.
            None if !is_wide || pid as i32 <= 0 || self.lately_ended.contains_key(&pid) => false,
            None => {
                self.adopt(pid, Origin::Stranger, at, timeline);
                true
            }
        }
    }

    fn change(&mut self, task: Task, change: Change, at: Nanos, timeline: &mut Timeline) {
        let runner = (task.tid as i32 > 0 && self.within(task.pid, self.switches, at, timeline))
            .then(|| self.living.get_mut(&task.pid)?.threads.runner(task.tid, timeline))
            .flatten();
        match runner {
            Some(runner) => self.scheduler.change(runner, change, at, timeline),
            None => drop(self.awake_soon.remove(&task.tid)),
        }
    }

    fn sample(&mut self, task: Task, capture: Capture, at: Nanos, timeline: &mut Timeline) {
        if self.ignores_samples || task.tid as i32 <= 0 || !self.within(task.pid, self.samples, at, timeline)
        {
            return;
        }
        let (Some(stacks), Some(process)) = (&mut self.stacks, self.living.get_mut(&task.pid)) else {
            return;
        };
        let (thread, owner) = process.threads.get(task.tid, timeline);
        if thread.samples == TrackId::NONE {
            thread.samples = timeline.add_track(owner, Kind::SAMPLE, CPU, "");
        }
        let event =
            Unstacked { track: thread.samples, label: self.sample_label, start: at, end: None, open: false };
        stacks.add(event, capture, &process.spaces, timeline);
        timeline.tally.samples += 1;
    }

    fn fork(&mut self, task: Task, parent: Task, at: Nanos, timeline: &mut Timeline) {
        let source = self.process(parent.pid, at, timeline);
        let name = source.threads.get(parent.tid, timeline).0.name;
        if task.pid == parent.pid {
            source.thread_count = source.thread_count.map(|count| count + 1);
            return source.threads.begin(task.tid, at, name, timeline);
        }
        let (subject, mut spaces, origin) = (source.subject.clone(), source.spaces.clone(), source.origin);
        let inherits_agent = source.inherits_agent || source.agent.is_some();
        // What it said just before the fork may bear on the child.
        source.drain(&mut Vec::new(), timeline);
        let legacy = source.legacy();
        if let Some(stacks) = self.stacks.as_mut().filter(|_| spaces.now.generated.is_some()) {
            stacks.modules.add_generated(task.pid, &mut spaces, timeline);
        }
        let child = self.begin(task.pid, subject.id, origin, at, timeline);
        (child.is_copy, child.inherits_agent, child.spaces, child.born_under) =
            (true, inherits_agent, spaces, legacy);
        child.describe(&subject.name, &subject.path, timeline);
        child.threads.begin(task.tid, at, name, timeline);
    }

    fn exec(&mut self, pid: u32, name: &str, at: Nanos, timeline: &mut Timeline) {
        let obstacle = self.obstacles.remove(&pid);
        self.process(pid, at, timeline);
        self.finish_agent(pid, at, timeline);
        let earlier = self.process(pid, at, timeline);
        let (earlier_id, origin) = (earlier.subject.id, earlier.origin);
        let legacy = earlier.legacy();
        let process = match earlier.is_copy && !earlier.has_own_events {
            true => earlier,
            false => self.begin(pid, earlier_id, origin, at, timeline),
        };
        (process.is_copy, process.inherits_agent, process.had_agent, process.born_under) =
            (false, false, false, legacy);
        (process.spaces, process.thread_count) = (Spaces::default(), Some(1));
        process.describe(name, Path::new(""), timeline);
        process.threads.name_by_kernel(pid, process.threads.default_name, timeline);
        self.obstacles.extend(obstacle.map(|obstacle| (pid, obstacle)));
    }
}
