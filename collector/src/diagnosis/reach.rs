//! Works out whether the agent got into a process, and which of its libraries it followed there.

use crate::agents::{Evidence, MAX_EVIDENCE};
use crate::processes::AgentHistory;
use std::ops::Range;
use std::path::PathBuf;
use trace_protocol::Obstacle;
use trace_vocabulary::Api;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Traced,
    Blocked(Obstacle),
    /// Nothing in the program's file kept the agent out, and yet it never reached the recorder.
    Absent,
    /// It is no descendant of the launched program.
    NotLaunched,
}

/// The libraries that were mapped and that the agent does not follow.
pub fn unhooked<'a>(
    history: &'a AgentHistory,
    evidence: &'a Evidence,
) -> impl Iterator<Item = (Api, &'a PathBuf)> {
    // Changing a page's protection makes the kernel report just that part of a library again.
    let is_hooked = |addresses: &Range<u64>| {
        let mut wholes = history
            .libraries
            .iter()
            .map(|library| &library.2)
            .filter(|whole| whole.contains(&addresses.start));
        wholes.any(|whole| evidence.hooked.iter().any(|(_, address, _)| whole.contains(address)))
    };
    let is_complete = evidence.hooked.len() < MAX_EVIDENCE;
    let unhooked =
        history.libraries.iter().filter(move |(_, _, addresses)| is_complete && !is_hooked(addresses));
    unhooked.map(|(api, path, _)| (*api, path))
}
