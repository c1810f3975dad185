//! What a sweep must know of a trace's threads and calls before it starts.

use super::slice::ApiLabel;
use rustc_hash::FxHashMap;
use trace_format::{Catalog, Class, Label, ProcessId, ThreadId, Trace};
use trace_vocabulary::Role;

pub struct ThreadIndex<'a> {
    pub trace: &'a Trace,
    pub catalog: &'a Catalog,
    roles: FxHashMap<ApiLabel, Role>,
    /// By id: the id that the same thread has after its last exec.
    last_ids: Vec<ThreadId>,
    main_threads: FxHashMap<ProcessId, ThreadId>,
}

impl<'a> ThreadIndex<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let (catalog, mut roles) = (trace.catalog(), FxHashMap::default());
        for (label, Label { name, .. }) in catalog.labels().filter(|(_, label)| label.class == Class::PLAIN) {
            for (&source, api) in catalog.apis() {
                roles.extend(api.role_of(&catalog[*name]).map(|role| (ApiLabel { label, source }, role)));
            }
        }
        let highest = catalog.threads().map(|(id, _)| id.0).max().unwrap_or(0);
        let mut last_ids: Vec<_> = (0..=highest).map(ThreadId).collect();
        let mut mains: Vec<_> =
            catalog.threads().filter(|(_, thread)| thread.tid == catalog[thread.process].pid).collect();
        mains.sort_by_key(|&(id, thread)| std::cmp::Reverse((catalog[thread.process].start, id)));
        // An exec ends one process and, at the same moment, starts the next with the same pid.
        let (mut later, mut main_threads) = (FxHashMap::default(), FxHashMap::default());
        for (id, thread) in mains {
            let process = &catalog[thread.process];
            let last = later.remove(&(process.host, process.pid, process.end)).unwrap_or(id);
            later.insert((process.host, process.pid, process.start), last);
            last_ids[id.0 as usize] = last;
            main_threads.insert(thread.process, last);
        }
        Self { trace, catalog, roles, last_ids, main_threads }
    }

    #[inline]
    pub fn role(&self, call: ApiLabel) -> Option<Role> {
        self.roles.get(&call).copied()
    }

    /// A main thread gets a new id at each exec. This gives its last, and for any other thread its only one.
    #[inline]
    pub fn last_id(&self, thread: ThreadId) -> ThreadId {
        self.last_ids.get(thread.0 as usize).copied().unwrap_or_default()
    }

    /// One more than the highest id.
    pub fn thread_count(&self) -> usize {
        self.last_ids.len()
    }

    /// By its last id.
    pub fn main_thread(&self, process: ProcessId) -> Option<ThreadId> {
        self.main_threads.get(&process).copied()
    }

    pub fn is_main(&self, thread: ThreadId) -> bool {
        self.main_thread(self.catalog[thread].process) == Some(self.last_id(thread))
    }

    /// The main thread of the nearest recorded ancestor of a thread's process.
    pub fn parent_of(&self, thread: ThreadId) -> Option<ThreadId> {
        const MAX_EXECS: usize = 64;
        let process = self.catalog[thread].process;
        let ancestors = std::iter::successors(Some(process), |&process| Some(self.catalog[process].parent));
        let mut mains = ancestors.take(MAX_EXECS).map_while(|process| self.main_thread(process));
        mains.find(|&main| Some(main) != self.main_thread(process))
    }
}
