//! The names of generated code, from the `/tmp/perf-PID.map` or the jitdump that a runtime appends to.
//!
//! A runtime may free a function and put another at its address. Each time that is seen, a new **generation** of the map
//! begins. A perf map has no times in it, so the generation is taken to begin when the file was last written.

use super::jit_files::{FunctionList, Listed, Origin};
use crate::procfs;
use rustix::fs::{Mode, OFlags};
use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

/// In each generation, every sampled address takes another of the trace's locations.
const MAX_GENERATIONS: usize = 128;

pub struct Function {
    end: u64,
    pub name: String,
    /// Which read of the file found it.
    read: u64,
    /// Another function was here at some unknown time in the same generation.
    pub is_ambiguous: bool,
}

/// By start. None overlaps another.
type Functions = BTreeMap<u64, Function>;

fn find(functions: &Functions, address: u64) -> Option<(u64, &Function)> {
    let (&start, function) = functions.range(..=address).next_back()?;
    (address < function.end).then_some((start, function))
}

pub struct PerfMap {
    /// The process's own /tmp. It is held open, since in a container there may be no path to it once the process has
    /// exited.
    folder: Option<File>,
    name: String,
    user: u32,
    /// When the process started. An older map file was left by an earlier process with the same pid.
    started: SystemTime,
    /// The file that is being followed.
    list: Option<FunctionList>,
    /// A jitdump, which is followed if there is no perf map.
    dump: Option<File>,
    functions: Functions,
    /// For each generation that has ended, the functions that the next one replaced.
    replaced: Vec<Functions>,
    /// How many reads have found new lines.
    reads: u64,
    /// When we began to follow the map.
    followed_since: SystemTime,
    generation_began: SystemTime,
}

impl PerfMap {
    /// The file need not exist yet.
    pub fn of(pid: u32) -> Self {
        let folder = File::open(format!("/proc/{pid}/root/tmp/")).or_else(|_| File::open("/tmp/")).ok();
        let user = std::fs::metadata(format!("/proc/{pid}"))
            .map_or(rustix::process::getuid().as_raw(), |found| found.uid());
        let started = SystemTime::now() - procfs::age(pid).unwrap_or_default() - Duration::from_secs(2);
        let name = format!("perf-{}.map", procfs::status(pid, pid, "NSpid").unwrap_or(pid));
        let ((list, dump, functions, replaced, reads), now) = (Default::default(), SystemTime::now());
        Self {
            folder,
            name,
            user,
            started,
            list,
            dump,
            functions,
            replaced,
            reads,
            followed_since: now,
            generation_began: now,
        }
    }

    /// Anyone can make a file of that name, so it must be the process's user's.
    fn open(&self) -> Option<File> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file =
            File::from(rustix::fs::openat(self.folder.as_ref()?, &self.name, flags, Mode::empty()).ok()?);
        let found = file.metadata().ok()?;
        (found.is_file() && [0, self.user].contains(&found.uid()) && found.modified().ok()? >= self.started)
            .then_some(file)
    }

    pub fn offer_dump(&mut self, dump: File) {
        self.dump = Some(dump);
    }

    /// The next function that has been listed: its start, its end and its name.
    fn next_function(&mut self) -> Option<(u64, (u64, String))> {
        loop {
            let Listed { start, end, origin } = self.list.as_mut()?.next()?;
            let name = match origin {
                Origin::Compiled { name } => Some(name),
                Origin::Moved { from } => find(&self.functions, from).map(|(_, moved)| moved.name.clone()),
            };
            if let Some(name) = name {
                return Some((start, (end, name)));
            }
        }
    }

    pub fn is_open(&self) -> bool {
        self.list.is_some()
    }

    fn modified(&self) -> Option<SystemTime> {
        self.list.as_ref()?.modified()
    }

    /// Reads up to `max_lines` of those that have been added.
    pub fn read_new_lines(&mut self, max_lines: usize) {
        if self.list.is_none() {
            let map = self.open().map(FunctionList::perf_map);
            self.list = map.or_else(|| self.dump.take().map(FunctionList::dump));
        }
        let Some(first) = self.next_function() else { return };
        self.reads += 1;
        // What a process did before we attached to it is of no interest.
        let is_history = self.modified().is_some_and(|modified| modified < self.followed_since);
        let (mut next, mut replaced, mut lines) = (Some(first), Functions::new(), 0);
        while let Some((start, (end, name))) = next {
            let from = find(&self.functions, start).map_or(start, |(start, _)| start);
            let mut is_ambiguous = false;
            for (old_start, old) in self.functions.extract_if(from..end, |_, _| true) {
                if old.name == name {
                    is_ambiguous |= old.is_ambiguous;
                } else if old.read == self.reads || self.replaced.len() == MAX_GENERATIONS {
                    is_ambiguous |= !is_history;
                } else {
                    replaced.insert(old_start, old);
                }
            }
            self.functions.insert(start, Function { end, name, read: self.reads, is_ambiguous });
            lines += 1;
            next = if lines < max_lines { self.next_function() } else { None };
        }
        if !replaced.is_empty() {
            self.replaced.push(replaced);
            self.generation_began = self.modified().unwrap_or_else(SystemTime::now);
        }
    }

    /// The newest generation, and when it began.
    pub fn generation(&self) -> (usize, SystemTime) {
        (self.replaced.len(), self.generation_began)
    }

    pub fn function_at(&self, address: u64, generation: usize) -> Option<&Function> {
        let mut since = self.replaced[generation..].iter().chain([&self.functions]);
        since.find_map(|functions| find(functions, address)).map(|(_, function)| function)
    }
}
