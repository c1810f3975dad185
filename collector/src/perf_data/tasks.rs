//! The processes and threads of a perf.data file, and their states. One is defined only when it has an event.

use linux_perf_event_reader::ForkOrExitRecord;
use rustc_hash::FxHashMap;
use std::io::Write;
use trace_format::*;
use trace_vocabulary::{ArgKey, Source, UntracedReason};

#[derive(Default)]
struct Task {
    name: TextId,
    thread: ThreadId,
    /// These three are kept by a process's main thread.
    process: ProcessId,
    parent: ProcessId,
    start: Nanos,
    has_ended: bool,
    states: TrackId,
    /// With its CPU and its start.
    state: Option<(Class, Option<u32>, Nanos)>,
}

pub struct Tasks {
    host: TextId,
    by_tid: FxHashMap<i32, Task>,
}

impl Tasks {
    pub fn new(host: TextId) -> Self {
        Self { host, by_tid: FxHashMap::default() }
    }

    pub fn name(&mut self, pid: i32, tid: i32, name: &str, catalog: &mut CatalogWriter) {
        let (task, name) = (self.by_tid.entry(tid).or_default(), catalog.text(name));
        task.name = name;
        if task.thread != ThreadId::NONE {
            catalog.update_thread(task.thread, |thread| thread.name = name);
        }
        if pid == tid && task.process != ProcessId::NONE {
            catalog.update_process(task.process, |process| process.name = name);
        }
    }

    pub fn fork(&mut self, fork: &ForkOrExitRecord, start: Nanos) {
        let name = self.by_tid.get(&fork.ptid).map_or(TextId::NONE, |parent| parent.name);
        let parent = self.by_tid.get(&fork.ppid).map_or(ProcessId::NONE, |parent| parent.process);
        self.by_tid.insert(fork.tid, Task { name, parent, start, ..Task::default() });
    }

    pub fn track(
        &mut self,
        pid: i32,
        tid: i32,
        kind: Kind,
        now: Nanos,
        catalog: &mut CatalogWriter,
    ) -> TrackId {
        let main = self.by_tid.entry(pid).or_default();
        if main.process == ProcessId::NONE {
            let (name, untraced) = (
                if pid == 0 { catalog.text("swapper") } else { main.name },
                catalog.text(UntracedReason::NotAsked.name()),
            );
            let (start, parent) = (main.start.min(now), main.parent);
            main.process = catalog.add_process(Process {
                pid: pid as u32,
                name,
                start,
                parent,
                host: self.host,
                untraced,
                ..Process::default()
            });
        }
        let process = main.process;
        let task = self.by_tid.entry(tid).or_default();
        if task.thread == ThreadId::NONE {
            task.thread = catalog.add_thread(Thread { process, tid: tid as u32, name: task.name });
        }
        let source = catalog.text(Source::Cpu.name());
        catalog.add_or_share_track(Track { process, thread: task.thread, source, kind, ..Track::default() })
    }

    /// Writes the state that a thread has been in, up to `now`.
    fn end_state<W: Write>(task: &mut Task, (now, open): (Nanos, bool), writer: &mut Writer<FileSink<W>>) {
        let Some((class, cpu, since)) = task.state.take() else { return };
        let key = writer.catalog.text(ArgKey::Cpu.name());
        let cpu =
            cpu.filter(|_| class == Class::RUNNING).map(|cpu| Arg::new(key, Value::Unsigned(cpu.into())));
        let label = writer.catalog.label(class.name(), "", class, cpu.as_slice());
        writer.span(task.states, label, since, now, open, &[]);
    }

    pub fn switch<W: Write>(
        &mut self,
        (pid, tid): (i32, i32),
        (class, cpu): (Class, Option<u32>),
        now: Nanos,
        writer: &mut Writer<FileSink<W>>,
    ) {
        let track = self.track(pid, tid, Kind::SWITCH, now, &mut writer.catalog);
        let task = self.by_tid.entry(tid).or_default();
        Self::end_state(task, (now, false), writer);
        // A thread is switched out once more after its exit.
        (task.states, task.state) = (track, Some((class, cpu, now)).filter(|_| !task.has_ended));
    }

    pub fn exit<W: Write>(&mut self, pid: i32, tid: i32, now: Nanos, writer: &mut Writer<FileSink<W>>) {
        let Some(task) = self.by_tid.get_mut(&tid) else { return };
        Self::end_state(task, (now, false), writer);
        task.has_ended = true;
        if let Some(main) =
            self.by_tid.get(&pid).filter(|main| main.has_ended && main.process != ProcessId::NONE)
        {
            writer.catalog.update_process(main.process, |process| process.end = now);
        }
    }

    pub fn end_all<W: Write>(self, now: Nanos, writer: &mut Writer<FileSink<W>>) {
        for mut task in self.by_tid.into_values() {
            Self::end_state(&mut task, (now, true), writer);
        }
    }
}
