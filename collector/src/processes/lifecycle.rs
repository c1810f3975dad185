//! What launches, forks, execs, exits and the agents' hellos do to the table.

use super::process::{AgentStatus, Origin, Process, file_name};
use super::table::{ProcessChange, ProcessTable};
use crate::kernel::{Task, TaskRecord};
use crate::modules::ProcessMaps;
use std::path::{Path, PathBuf};
use trace_format::{Nanos, ProcessId};
use trace_protocol::Obstacle;
use trace_ringbuf::Introduction;

impl ProcessTable {
    /// The process that the recorder launched, which is about to run the program at `path`.
    pub fn launched(&mut self, pid: u32, path: &Path, obstacle: Option<Obstacle>, at: Nanos) {
        let (will_see_exec, catalog) = (self.settings.has_task_records, self.catalog.clone());
        let process = self.begin(pid, ProcessId::NONE, Origin::Launched, at, false);
        (process.history.is_fork, process.is_launching) = (will_see_exec, will_see_exec);
        process.describe(&file_name(path), path, &catalog);
        if let Some(obstacle) = obstacle {
            self.obstacles.insert(pid, (obstacle, path.into()));
        }
    }

    /// Call it before applying the process's fork, exec or hello, since their effect depends on this status.
    pub fn set_agent_status(&mut self, pid: u32, status: AgentStatus) {
        if let Some(process) = self.living.get_mut(&pid) {
            process.agent_status = status;
        }
    }

    pub fn apply(&mut self, record: TaskRecord, at: Nanos) {
        match record {
            // The launched program is known already.
            TaskRecord::Fork { task, parent }
                if parent.pid == self.settings.recorder_pid && task.pid != parent.pid => {}
            // It is in a pid namespace outside ours.
            TaskRecord::Fork { task, .. }
            | TaskRecord::Exec { task, .. }
            | TaskRecord::Rename { task, .. }
                if task.pid == 0 => {}
            TaskRecord::Fork { task, parent } => self.fork(task, parent, at),
            TaskRecord::Exit { task } => self.exit(task, at),
            TaskRecord::Exec { task, name } => self.exec(task.pid, &name, at),
            TaskRecord::Rename { task, name } => self.rename(task, &name, at),
            TaskRecord::Map { pid, mapped } => {
                let Some(process) = self.living.get_mut(&pid) else { return };
                // The first thing that an exec maps is the program.
                if process.subject.path.as_os_str().is_empty() {
                    process.describe(&process.subject.name.clone(), &mapped.path, &self.catalog);
                }
                process.map(&mapped, true, at, self.loader.as_ref());
            }
        }
    }

    fn fork(&mut self, task: Task, parent: Task, at: Nanos) {
        let (catalog, loader) = (self.catalog.clone(), self.loader.clone());
        let source = self.get_or_begin(parent.pid, at);
        let name = source.threads.get(parent.tid).name;
        if task.pid == parent.pid {
            source.thread_count = source.thread_count.map(|count| count + 1);
            source.threads.begin(task.tid, at, name);
            return;
        }
        let (subject, origin) = (source.subject.clone(), source.history.origin);
        let (maps, obstacle) = (source.maps.fork(task.pid, loader.as_ref()), source.obstacle_for_children());
        let inherits_agent = source.history.inherits_agent || source.has_agent;
        let child = self.begin(task.pid, subject.id, origin, at, false);
        (child.history.is_fork, child.history.inherits_agent) = (true, inherits_agent);
        (child.maps, child.history.inherited_obstacle) = (maps, obstacle);
        child.describe(&subject.name, &subject.path, &catalog);
        child.threads.begin(task.tid, at, name);
    }

    fn exit(&mut self, task: Task, at: Nanos) {
        let Some(process) = self.living.get_mut(&task.pid) else { return };
        process.threads.end(task.tid, at);
        process.thread_count = process.thread_count.map(|count| count.saturating_sub(1));
        self.changes.push(ProcessChange::ThreadEnded { task, at });
        if process.thread_count == Some(0) && !self.has_missed_records {
            self.end(task.pid, at);
        }
    }

    fn rename(&mut self, task: Task, name: &str, at: Nanos) {
        let name = self.catalog.passing_text(name);
        let threads = &self.get_or_begin(task.pid, at).threads;
        threads.name_by_kernel(task.tid, name);
        let name = threads.get(task.tid).name;
        self.changes.push(ProcessChange::ThreadRenamed { tid: task.tid, name });
    }

    /// Handles a change of program in `pid`. Returns the process for the new program, which has no mappings yet.
    fn replace_program(&mut self, pid: u32, origin: Origin, at: Nanos) -> &mut Process {
        self.end_agent(pid, at);
        let earlier = self.get_or_begin(pid, at);
        if !earlier.is_bare_fork() {
            let parent = earlier.subject.id;
            return self.begin(pid, parent, origin, at, false);
        }
        let process = self.get_or_begin(pid, at);
        (process.maps, process.is_launching) = (ProcessMaps::default(), false);
        process.subject.name.clear();
        // The thread that called exec has taken over the main tid, and the kernel sends no exit record for its old one.
        let threads = process.threads.clone();
        for tid in threads.tids().into_iter().filter(|&tid| tid != pid && threads.get(tid).ended.is_none()) {
            threads.end(tid, at);
            self.changes.push(ProcessChange::ThreadEnded { task: Task { pid, tid }, at });
        }
        threads.begin(pid, at, threads.get(pid).name);
        self.get_or_begin(pid, at)
    }

    fn exec(&mut self, pid: u32, name: &str, at: Nanos) {
        let (catalog, next_program) = (self.catalog.clone(), self.obstacles.remove(&pid));
        let earlier = self.get_or_begin(pid, at);
        let (origin, obstacle) = (earlier.history.origin, earlier.obstacle_for_children());
        let process = self.replace_program(pid, origin, at);
        let history = &mut process.history;
        (history.is_fork, history.inherits_agent, history.had_agent) = (false, false, false);
        history.has_mapped_agent = false;
        (history.inherited_obstacle, process.thread_count) = (obstacle, Some(1));
        process.describe(name, Path::new(""), &catalog);
        let process = process.subject.id;
        if origin == Origin::Launched {
            self.changes.push(ProcessChange::Executed { process, pid, name: name.into() });
        }
        self.rename(Task { pid, tid: pid }, name, at);
        if let Some(next_program) = next_program {
            self.obstacles.insert(pid, next_program);
        }
    }

    /// Called when an agent reports that `pid` is about to exec `path`, into which the agent cannot be loaded.
    /// The pid is 0 for a child that has ended in another pid namespace.
    pub fn will_be_untraced(&mut self, pid: u32, path: PathBuf, obstacle: Obstacle, at: Nanos) {
        let (known, catalog) = (self.living.get(&pid), self.catalog.clone());
        // A process with an agent goes on being recorded, since its exec may yet fail.
        if !self.settings.has_task_records && known.is_none_or(|process| !process.has_agent) {
            let parent = known.map_or(ProcessId::NONE, |process| process.subject.id);
            self.begin(pid, parent, Origin::Launched, at, false).describe(&file_name(&path), &path, &catalog);
        }
        self.obstacles.insert(pid, (obstacle, path));
        if pid == 0 {
            self.end(pid, at);
        }
    }

    /// Called when an agent has started in `pid`, which is running the program at `path`. `arena` is the header of the
    /// agent's shared memory, or the reason why that could not be mapped.
    pub fn agent_started(
        &mut self,
        pid: u32,
        path: &Path,
        arena: Result<Introduction, String>,
        rank: Option<&str>,
        at: Nanos,
    ) -> &Process {
        // A second arena means an exec that we were not told of.
        if self.living.get(&pid).is_some_and(|process| process.has_agent) {
            self.replace_program(pid, Origin::Launched, at);
        }
        self.obstacles.remove(&pid);
        let (is_polled, catalog) = (!self.settings.has_task_records, self.catalog.clone());
        let process = self.get_or_begin(pid, at);
        // The kernel cuts a program's name to 15 bytes, so the file's name is used if it starts the same way. It may
        // not, as for `/dev/fd/3`.
        let name = Some(file_name(path)).filter(|name| name.starts_with(&process.subject.name));
        process.describe(&name.unwrap_or(process.subject.name.clone()), path, &catalog);
        process.is_launching = false;
        if process.history.origin != Origin::Attached {
            process.history.origin = Origin::Launched;
        }
        process.are_maps_stale |= is_polled;
        if let Some(rank) = rank.map(|rank| catalog.text(rank)) {
            catalog.with(|catalog| catalog.update_process(process.subject.id, |stored| stored.rank = rank));
        }
        match arena {
            Ok(introduction) => {
                process.threads.set_inner_pid(introduction.pid);
                process.history.is_fork = introduction.forked;
                (process.has_agent, process.history.had_agent) = (true, true);
                process.history.inherited_obstacle.take_if(|found| *found == Obstacle::AgentOutOfReach);
            }
            Err(error) => process.history.arena_error = Some(error),
        }
        process
    }
}
