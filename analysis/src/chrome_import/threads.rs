//! Numbers a file's processes and threads. Its own `pid` and `tid` may be any number, or any text.

use rustc_hash::{FxHashMap, FxHashSet};

/// Above any id that Linux gives, and within the 24 bits that the SQLite export has for one.
const FIRST_MADE_UP_ID: u32 = 1 << 23;

/// A process or a thread.
pub struct Task {
    /// Its `pid` or `tid`, as the file has it.
    id: String,
    /// From a metadata event.
    pub name: Option<String>,
    /// Its pid or tid in the trace, once [`Threads::assign_numbers`] has run.
    pub number: u32,
}

impl Task {
    fn new(id: &str) -> Self {
        Self { id: id.into(), name: None, number: 0 }
    }

    /// An id that cannot be its number serves as its name.
    pub fn name_or<'a>(&'a self, unnamed: &'a str) -> &'a str {
        let is_telling = !self.id.is_empty() && self.id.parse::<u32>().is_err();
        self.name.as_deref().unwrap_or(if is_telling { &self.id } else { unnamed })
    }
}

#[derive(Default)]
pub struct Threads {
    pub processes: Vec<Task>,
    /// Each with its place in `processes`.
    pub threads: Vec<(u32, Task)>,
    /// By pid: the process's place, and its threads' places by tid.
    places: FxHashMap<String, (u32, FxHashMap<String, u32>)>,
}

impl Threads {
    /// The places of a process and of its thread. Each is added if it is new.
    pub fn find(&mut self, pid: &str, tid: &str) -> (u32, u32) {
        if let Some((process, threads)) = self.places.get(pid)
            && let Some(thread) = threads.get(tid)
        {
            return (*process, *thread);
        }
        let (process, threads) = self.places.entry(pid.into()).or_insert_with(|| {
            self.processes.push(Task::new(pid));
            (self.processes.len() as u32 - 1, FxHashMap::default())
        });
        let thread = self.threads.len() as u32;
        self.threads.push((*process, Task::new(tid)));
        threads.insert(tid.into(), thread);
        (*process, thread)
    }

    pub fn process_of(&self, thread: u32) -> u32 {
        self.threads[thread as usize].0
    }

    /// An id that is not a number of 32 bits gets one that no other has.
    pub fn assign_numbers(&mut self) {
        let threads = self.threads.iter_mut().map(|(_, thread)| thread);
        let tasks: Vec<_> = self.processes.iter_mut().chain(threads).collect();
        let taken: FxHashSet<u32> = tasks.iter().filter_map(|task| task.id.parse().ok()).collect();
        let mut free = (FIRST_MADE_UP_ID..u32::MAX).filter(|number| !taken.contains(number));
        for task in tasks {
            task.number = task.id.parse().ok().or_else(|| free.next()).unwrap_or(u32::MAX);
        }
    }
}
