//! The threads of one process, as the kernel and the agent each tell of them.

use crate::cpu::{Runner, Schedule, State};
use crate::procfs;
use crate::timeline::{Owner, Timeline};
use rustc_hash::FxHashMap;
use trace_format::{self as format, Nanos, ProcessId, TextId, ThreadId, TrackId};

#[derive(Default)]
pub struct Thread {
    pub id: ThreadId,
    pub name: TextId,
    /// The program named it through an API, which outranks the kernel's 15 bytes.
    named_by_program: bool,
    pub schedule: Schedule,
    pub samples: TrackId,
    /// It is remembered for a while after, since its ring may be drained after its exit is seen.
    ended: Option<Nanos>,
}

pub struct Threads {
    pub process: ProcessId,
    pid: u32,
    /// A thread's name until it has one of its own.
    pub default_name: TextId,
    /// Whether the kernel tells us of threads. If not, we look in /proc.
    followed: bool,
    /// The process is older than the recording, so a thread may have been named already.
    pub were_running: bool,
    by_tid: FxHashMap<u32, Thread>,
    /// For a process in another pid namespace: our tid for each of its own.
    outer_tids: Option<FxHashMap<u32, u32>>,
}

impl Threads {
    pub fn new(process: ProcessId, pid: u32, default_name: TextId, followed: bool) -> Self {
        Self {
            process,
            pid,
            default_name,
            followed,
            were_running: false,
            by_tid: FxHashMap::default(),
            outer_tids: None,
        }
    }

    /// The agent says that its pid is `inner_pid`.
    pub fn set_inner_pid(&mut self, inner_pid: u32) {
        self.outer_tids = (inner_pid != self.pid).then(|| [(inner_pid, self.pid)].into_iter().collect());
    }

    pub fn get(&mut self, tid: u32, timeline: &mut Timeline) -> (&mut Thread, Owner) {
        let process = self.process;
        let thread = self.by_tid.entry(tid).or_insert_with(|| {
            let stat = self.were_running.then(|| procfs::stat(self.pid, tid)).flatten();
            let name = stat.map_or(self.default_name, |stat| timeline.text(&stat.name));
            let id = timeline.writer.catalog.add_thread(format::Thread { process, tid, name });
            Thread { id, name, ..Thread::default() }
        });
        let owner = Owner { process, thread: thread.id };
        (thread, owner)
    }

    /// A new thread, whose tid may be that of one that has ended.
    pub fn begin(&mut self, tid: u32, at: Nanos, name: TextId, timeline: &mut Timeline) {
        if self.by_tid.get(&tid).is_some_and(|thread| thread.ended.is_some_and(|ended| ended < at)) {
            self.by_tid.remove(&tid);
        }
        self.name_by_kernel(tid, name, timeline);
    }

    pub fn knows(&self, tid: u32) -> bool {
        self.by_tid.contains_key(&tid)
    }

    pub fn end(&mut self, tid: u32, at: Nanos) {
        self.by_tid.entry(tid).and_modify(|thread| thread.ended = Some(at));
    }

    /// `None` once it has ended, although it is switched out once more.
    pub fn runner(&mut self, tid: u32, timeline: &mut Timeline) -> Option<Runner<'_>> {
        let (thread, owner) = self.get(tid, timeline);
        thread.ended.is_none().then_some(Runner { schedule: &mut thread.schedule, owner, name: thread.name })
    }

    /// Takes the state of each thread that has none from /proc.
    pub fn read_states(&mut self, at: Nanos, timeline: &mut Timeline) {
        let pid = self.pid;
        for (tid, stat) in
            procfs::tids(pid).into_iter().filter_map(|tid| Some((tid, procfs::stat(pid, tid)?)))
        {
            let state = if stat.state == 'R' { State::Running } else { State::Blocked };
            self.runner(tid, timeline)
                .filter(|_| stat.state != 'Z')
                .into_iter()
                .for_each(|runner| runner.schedule.assume(state, at, stat.cpu));
        }
    }

    pub fn all(&mut self) -> impl Iterator<Item = Runner<'_>> {
        let process = self.process;
        self.by_tid.values_mut().map(move |Thread { id, name, schedule, .. }| Runner {
            schedule,
            owner: Owner { process, thread: *id },
            name: *name,
        })
    }

    pub fn name_by_kernel(&mut self, tid: u32, name: TextId, timeline: &mut Timeline) {
        let (thread, _) = self.get(tid, timeline);
        if !thread.named_by_program && std::mem::replace(&mut thread.name, name) != name {
            timeline.writer.catalog.update_thread(thread.id, |thread| thread.name = name);
        }
    }

    pub fn name_by_program(&mut self, inner_tid: u32, name: &str, timeline: &mut Timeline) {
        let (name, tid) = (timeline.writer.catalog.program_text(name), self.outer_tid(inner_tid));
        let (thread, _) = self.get(tid, timeline);
        thread.named_by_program = true;
        timeline.writer.catalog.update_thread(thread.id, |thread| thread.name = name);
    }

    fn outer_tid(&mut self, inner_tid: u32) -> u32 {
        let Some(known) = &mut self.outer_tids else { return inner_tid };
        if !known.contains_key(&inner_tid) {
            known.extend(
                procfs::tids(self.pid)
                    .into_iter()
                    .filter_map(|tid| Some((procfs::status(self.pid, tid, "NSpid")?, tid))),
            );
        }
        *known.entry(inner_tid).or_insert(inner_tid)
    }

    /// The thread that the agent calls `inner_tid`.
    pub fn by_inner_tid(&mut self, inner_tid: u32, timeline: &mut Timeline) -> Owner {
        let tid = self.outer_tid(inner_tid);
        self.get(tid, timeline).1
    }

    pub fn took_ring(&mut self, inner_tid: u32, timeline: &mut Timeline) -> Owner {
        let tid = self.outer_tid(inner_tid);
        if !self.followed {
            self.get(tid, timeline).0.ended = None;
            self.read_name(tid, timeline);
        }
        self.get(tid, timeline).1
    }

    pub fn left_ring(&mut self, inner_tid: u32, at: Nanos) {
        let tid = self.outer_tid(inner_tid);
        if let Some(thread) = self.by_tid.get_mut(&tid).filter(|_| !self.followed) {
            thread.ended = Some(at);
        }
    }

    fn read_name(&mut self, tid: u32, timeline: &mut Timeline) {
        if let Some(stat) = procfs::stat(self.pid, tid) {
            let name = timeline.text(&stat.name);
            self.name_by_kernel(tid, name, timeline);
        }
    }

    /// Forgets threads that ended a while ago, and looks for new names if the kernel does not send them.
    pub fn tidy(&mut self, long_ago: Nanos, timeline: &mut Timeline) {
        self.by_tid.retain(|_, thread| thread.ended.is_none_or(|ended| ended >= long_ago));
        if !self.followed {
            let living: Vec<_> = self
                .by_tid
                .iter()
                .filter(|(_, thread)| thread.ended.is_none())
                .map(|(&tid, _)| tid)
                .collect();
            living.into_iter().for_each(|tid| self.read_name(tid, timeline));
        }
    }
}
