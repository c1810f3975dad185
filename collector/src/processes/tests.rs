//! Replays input into the process table, and compares the changes that it gives.

use super::process::*;
use super::table::*;
use crate::kernel::Task;
use crate::kernel::TaskRecord;
use crate::modules::Loader;
use crate::options::Scope;
use crate::output::Catalog;
use crate::procfs::Mapping;
use std::path::Path;
use trace_format::Nanos;
use trace_protocol::Obstacle;
use trace_ringbuf::Introduction;

/// Past the kernel's highest pid, so that the table finds none of these in /proc.
const PID_BASE: u32 = 5_000_000;

/// One line of `perf script --show-task-events --show-mmap-events`, without its time.
fn parse(line: &str) -> TaskRecord {
    let words: Vec<_> = line.split([' ', '(', ')', ':', '/', '[']).filter(|word| !word.is_empty()).collect();
    let id = |place: usize| PID_BASE + words[place].parse::<u32>().unwrap();
    let hex = |place: usize| u64::from_str_radix(words[place].trim_start_matches("0x"), 16).unwrap();
    let task = |place| Task { pid: id(place), tid: id(place + 1) };
    match words[..2] {
        ["PERF_RECORD_FORK", _] => TaskRecord::Fork { task: task(1), parent: task(3) },
        ["PERF_RECORD_EXIT", _] => TaskRecord::Exit { task: task(1) },
        ["PERF_RECORD_COMM", "exec"] => TaskRecord::Exec { task: task(3), name: words[2].into() },
        ["PERF_RECORD_MMAP2", _] => {
            let (path, inode) = (line.rsplit_once(' ').unwrap().1.into(), words[9].parse().unwrap());
            TaskRecord::Map {
                pid: id(1),
                mapped: Mapping { addresses: hex(3)..hex(3) + hex(4), offset: hex(6), inode, path },
            }
        }
        _ => panic!("{line}"),
    }
}

struct Replay {
    table: ProcessTable,
    now: Nanos,
}

impl Replay {
    fn new(has_task_records: bool, pid: u32, program: &str) -> Self {
        let catalog = Catalog::default();
        let loader = Loader::start(catalog.clone(), Vec::new()).unwrap();
        let mut table = ProcessTable::new(
            TableSettings { has_task_records, ..TableSettings::default() },
            catalog,
            Some(loader),
        );
        table.launched(PID_BASE + pid, Path::new(program), None, Nanos(0));
        Self { table, now: Nanos(0) }
    }

    fn apply(&mut self, lines: &[&str]) {
        for line in lines {
            self.now.0 += 1;
            self.table.apply(parse(line), self.now);
        }
    }

    fn hello(&mut self, pid: u32, path: &str, forked: bool) {
        let introduction = Introduction { pid: PID_BASE + pid, forked, at: Default::default() };
        self.table.agent_started(PID_BASE + pid, Path::new(path), Ok(introduction), None, self.now);
    }

    /// Processes are shown by their ids, and threads by their tids.
    fn changes(&mut self) -> Vec<String> {
        let show = |change| match change {
            ProcessChange::Began { threads, .. } => {
                Some(format!("#{} begins in {}", threads.process.0, threads.pid - PID_BASE))
            }
            ProcessChange::ThreadEnded { task, .. } => Some(format!("thread {} ends", task.tid - PID_BASE)),
            ProcessChange::AgentEnded { process, .. } => Some(format!("#{} closes its agent", process.0)),
            ProcessChange::Ended(ended) => {
                Some(format!("#{} ends as {}", ended.subject.id.0, ended.subject.path.display()))
            }
            ProcessChange::Attached { .. }
            | ProcessChange::Executed { .. }
            | ProcessChange::ThreadRenamed { .. } => None,
        };
        self.table.take_changes().into_iter().filter_map(show).collect()
    }

    /// The file at an address, in the last snapshot of a process's mappings.
    fn published_file(&self, pid: u32, address: u64) -> Option<String> {
        let snapshot = self.table.get(PID_BASE + pid)?.maps.published().latest();
        Some(file_name(&snapshot.at(self.now).find(address)?.0.path))
    }
}

/// Recorded from `env sh -c 'xz -T2 ... | wc -c; (exit 0); exec true'`, less the mappings of the loader and the vDSO.
fn shell_pipeline() -> Vec<&'static str> {
    include_str!("shell_pipeline.txt").lines().map(|line| line.split_once(": ").unwrap().1).collect()
}

#[test]
fn a_recorded_shell_pipeline_gives_one_process_for_each_program() {
    let mut replay = Replay::new(true, 24111, "/usr/bin/env");
    assert!(replay.table.in_scope(PID_BASE + 24111, Some(Scope::ProcessTree), Nanos(0)).is_none());
    replay.apply(&shell_pipeline());
    let expected = [
        "#1 begins in 24111",
        "#1 ends as /usr/bin/env",
        "#2 begins in 24111",
        "#3 begins in 24115",
        "#4 begins in 24116",
        // xz's first thread ends before its workers do.
        "thread 24115 ends",
        "thread 24116 ends",
        "#4 ends as /usr/bin/wc",
        "thread 24117 ends",
        "thread 24118 ends",
        "#3 ends as /usr/bin/xz",
        "#5 begins in 24125",
        "thread 24125 ends",
        "#5 ends as /usr/bin/dash",
        "#2 ends as /usr/bin/dash",
        "#6 begins in 24111",
        "thread 24111 ends",
        "#6 ends as /usr/bin/true",
    ];
    assert_eq!(replay.changes(), expected);
    assert_eq!(replay.table.all().count(), 0);
}

#[test]
fn a_fork_has_its_parents_mappings_until_its_exec_and_a_snapshot_never_changes() {
    const IN_SHELL: u64 = 0x55f3_75a4_2000;
    const IN_XZ: u64 = 0x562e_6974_9000;
    let (mut replay, lines) = (Replay::new(true, 24111, "/usr/bin/env"), shell_pipeline());
    let (exec, threads) = ["exec: xz", "24115:24117"]
        .map(|text| lines.iter().position(|line| line.contains(text)).unwrap())
        .into();
    replay.apply(&lines[..exec]);
    assert_eq!(replay.published_file(24115, IN_SHELL), None);
    replay.table.publish_maps(replay.now, false);
    assert_eq!(replay.published_file(24115, IN_SHELL).unwrap(), "dash");

    let before = replay.table.get(PID_BASE + 24115).unwrap().maps.published().latest();
    replay.apply(&lines[exec..threads]);
    replay.table.publish_maps(replay.now, false);
    assert_eq!(
        [IN_SHELL, IN_XZ].map(|address| replay.published_file(24115, address)),
        [None, Some("xz".into())]
    );
    assert_eq!([IN_SHELL, IN_XZ].map(|address| before.at(replay.now).find(address).is_some()), [true, false]);
}

#[test]
fn a_fork_is_a_process_of_its_own_only_if_it_had_events_before_its_exec() {
    for has_own_events in [false, true] {
        let mut replay = Replay::new(true, 1, "/bin/parent");
        replay.apply(&["PERF_RECORD_COMM exec: parent:1/1", "PERF_RECORD_FORK(2:2):(1:1)"]);
        replay.hello(2, "/bin/parent", true);
        replay.changes();
        let obstacle = Some(Obstacle::Seccomp);
        replay
            .table
            .set_agent_status(PID_BASE + 2, AgentStatus { has_own_events, obstacle_for_children: obstacle });
        replay.apply(&["PERF_RECORD_COMM exec: child:2/2"]);
        let all = ["#2 closes its agent", "#2 ends as /bin/parent", "#3 begins in 2"];
        assert_eq!(replay.changes(), all[..if has_own_events { 3 } else { 1 }]);
        let child = replay.table.get(PID_BASE + 2).unwrap();
        assert_eq!((&*child.subject.name, child.history.inherited_obstacle), ("child", obstacle));
    }
}

#[test]
fn a_second_thread_that_runs_a_program_becomes_its_first() {
    let mut replay = Replay::new(true, 1, "/bin/sh");
    replay.apply(&[
        "PERF_RECORD_COMM exec: sh:1/1",
        "PERF_RECORD_FORK(2:2):(1:1)",
        "PERF_RECORD_FORK(2:3):(2:2)",
    ]);
    replay.changes();
    replay.apply(&["PERF_RECORD_EXIT(2:2):(1:1)", "PERF_RECORD_COMM exec: child:2/2"]);
    assert_eq!(replay.changes(), ["thread 2 ends", "thread 3 ends"]);
    assert_eq!(replay.table.get(PID_BASE + 2).unwrap().threads.get(PID_BASE + 2).ended, None);
}

#[test]
fn a_reused_pid_is_a_new_process_even_when_the_exit_was_lost() {
    let mut replay = Replay::new(true, 1, "/bin/sh");
    replay.apply(&["PERF_RECORD_COMM exec: sh:1/1", "PERF_RECORD_FORK(2:2):(1:1)"]);
    replay.hello(2, "/bin/sh", true);
    replay.changes();
    replay.table.missed_records();
    replay.apply(&["PERF_RECORD_FORK(2:2):(1:1)"]);
    assert_eq!(replay.changes(), ["#2 closes its agent", "#2 ends as /bin/sh", "#3 begins in 2"]);

    // A thread's fork may have been lost too, so an exit no longer proves that the process has ended.
    replay.apply(&["PERF_RECORD_EXIT(2:2):(1:1)"]);
    assert_eq!(replay.changes(), ["thread 2 ends"]);
    assert!(replay.table.exited_unreported().contains(&(PID_BASE + 2)));
}

#[test]
fn without_the_kernels_records_hellos_alone_tell_of_execs() {
    let mut replay = Replay::new(false, 1, "/bin/sh");
    replay.hello(1, "/bin/sh", false);
    replay.hello(2, "/bin/sh", true);
    replay.hello(2, "/bin/make", false);
    replay.hello(1, "/bin/true", false);
    replay.table.will_be_untraced(PID_BASE + 3, "/bin/static".into(), Obstacle::Static, replay.now);
    [2, 3].into_iter().for_each(|pid| replay.table.end(PID_BASE + pid, Nanos(1)));
    let expected = [
        "#1 begins in 1",
        "#2 begins in 2",
        "#2 closes its agent",
        "#1 closes its agent",
        "#1 ends as /bin/sh",
        "#3 begins in 1",
        "#4 begins in 3",
        "#2 closes its agent",
        "#2 ends as /bin/make",
        "#4 ends as /bin/static",
    ];
    assert_eq!(replay.changes(), expected);
}
