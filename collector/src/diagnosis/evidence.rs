//! What was seen of one process.

use crate::procfs::Mapped;
use std::ops::Range;
use std::path::PathBuf;
use trace_format::ProcessId;
use trace_ringbuf::{Api, Obstacle, Status};

/// More of any one thing than this adds nothing, and a process may send them without end.
const MOST: usize = 256;

#[derive(Clone)]
pub struct Subject {
    pub id: ProcessId,
    pub pid: u32,
    pub name: String,
    pub path: PathBuf,
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} (pid {})", self.name, self.pid)
    }
}

/// Whether the agent got into a process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Traced,
    Blocked(Obstacle),
    /// Nothing in the program's file kept the agent out, and yet it never spoke.
    Absent,
    /// It is no descendant of the launched program.
    NotLaunched,
}

#[derive(Default)]
pub struct Evidence {
    /// The libraries of GPU APIs that the process mapped.
    pub(super) libraries: Vec<(Api, PathBuf, Range<u64>)>,
    /// Those that the agent follows: an address in each, and its path.
    pub(super) hooked: Vec<(Api, u64, String)>,
    pub(super) statuses: Vec<(Api, Status, String)>,
    /// The tid of each quarantined ring, and what was wrong.
    pub corrupt_rings: Vec<(u32, &'static str)>,
    /// Why its arena could not be mapped.
    pub arena_error: Option<String>,
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if list.len() < MOST && !list.contains(&item) {
        list.push(item);
    }
}

impl Evidence {
    pub fn mapped(&mut self, mapped: &Mapped) {
        if let Some(api) = Api::of_library(mapped.path.as_os_str().as_encoded_bytes()) {
            add(&mut self.libraries, (api, mapped.path.clone(), mapped.addresses.clone()));
        }
    }

    pub fn hooked(&mut self, api: Api, address: u64, path: &[u8]) {
        add(&mut self.hooked, (api, address, String::from_utf8_lossy(path).into()));
    }

    pub fn status(&mut self, api: Api, status: Status, detail: &[u8]) {
        add(&mut self.statuses, (api, status, String::from_utf8_lossy(detail).into()));
    }

    pub fn has_gpu_api(&self) -> bool {
        self.hooked.iter().any(|(api, ..)| api.is_gpu())
    }

    /// What keeps the agent out of the children that it has from now on.
    pub fn legacy(&self) -> Option<Obstacle> {
        self.statuses.iter().find_map(|(_, status, _)| match status {
            Status::Confined => Some(Obstacle::Seccomp),
            Status::OutOfReach => Some(Obstacle::AgentOutOfReach),
            _ => None,
        })
    }

    /// The libraries that were mapped and that the agent does not follow.
    pub(super) fn unhooked(&self) -> impl Iterator<Item = (Api, &PathBuf)> {
        // Changing a page's protection makes the kernel report just that part of a library again.
        let is_hooked = |addresses: &Range<u64>| {
            let mut whole = self
                .libraries
                .iter()
                .map(|library| &library.2)
                .filter(|whole| whole.contains(&addresses.start));
            whole.any(|whole| self.hooked.iter().any(|(_, address, _)| whole.contains(address)))
        };
        let unhooked = self
            .libraries
            .iter()
            .filter(move |(_, _, addresses)| self.hooked.len() < MOST && !is_hooked(addresses));
        unhooked.map(|(api, path, _)| (*api, path))
    }
}
