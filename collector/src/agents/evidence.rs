//! What a process's agent has said of itself, and what went wrong with its rings.

use trace_protocol::Obstacle;
use trace_ringbuf::Status;
use trace_vocabulary::Api;

/// More of any one thing than this adds nothing, and a process may send them without end.
pub const MAX_EVIDENCE: usize = 256;

#[derive(Default)]
pub struct Evidence {
    /// The libraries that the agent follows: an address in each, and its path.
    pub hooked: Vec<(Api, u64, String)>,
    pub statuses: Vec<(Api, Status, String)>,
    /// The tid of each quarantined ring, and what was wrong.
    pub corrupt_rings: Vec<(u32, &'static str)>,
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if list.len() < MAX_EVIDENCE && !list.contains(&item) {
        list.push(item);
    }
}

impl Evidence {
    pub(super) fn add_hooked(&mut self, api: Api, address: u64, path: &[u8]) {
        add(&mut self.hooked, (api, address, String::from_utf8_lossy(path).into()));
    }

    pub(super) fn add_status(&mut self, api: Api, status: Status, detail: &[u8]) {
        add(&mut self.statuses, (api, status, String::from_utf8_lossy(detail).into()));
    }

    pub fn has_status(&self, api: Api, status: Status) -> bool {
        self.statuses.iter().any(|&(about, said, _)| (about, said) == (api, status))
    }

    pub(super) fn has_gpu_api(&self) -> bool {
        self.hooked.iter().any(|(api, ..)| api.is_gpu())
    }

    /// Under seccomp the agent makes no system calls.
    pub(super) fn is_confined(&self) -> bool {
        self.statuses.iter().any(|&(_, status, _)| status == Status::Confined)
    }

    /// What keeps the agent out of the children that the process has from now on.
    pub(super) fn obstacle_for_children(&self) -> Option<Obstacle> {
        self.statuses.iter().find_map(|(_, status, _)| match status {
            Status::Confined => Some(Obstacle::Seccomp),
            Status::OutOfReach => Some(Obstacle::AgentOutOfReach),
            _ => None,
        })
    }
}
