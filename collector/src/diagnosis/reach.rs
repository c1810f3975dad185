//! Works out whether the agent got into a process, and which of its libraries it followed there.

use super::Diagnosis;
use crate::agents::{Evidence, MAX_EVIDENCE};
use crate::launch::program;
use crate::pipeline::ProcessReport;
use crate::processes::{AgentHistory, EndedProcess, Origin, ProcessIdentity, file_name};
use std::ops::Range;
use std::path::PathBuf;
use trace_protocol::Obstacle;
use trace_vocabulary::{Api, UntracedReason};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Traced,
    Blocked(Obstacle),
    /// Nothing in the program's file kept the agent out, and yet it never spoke.
    Absent,
    /// It is no descendant of the launched program.
    NotLaunched,
}

impl Diagnosis {
    /// Takes a process that has ended, and stores why it was not traced, if it was not.
    pub fn observe(&mut self, ProcessReport { process, agent }: ProcessReport) {
        let EndedProcess { mut subject, history, next_program, .. } = process;
        let catalog = self.warnings.catalog.clone();
        let reach = match next_program {
            _ if history.origin != Origin::Launched => Reach::NotLaunched,
            // Perf events stop at the exec of a setuid program, so that is never seen to begin.
            Some((obstacle, path)) if history.had_agent && (agent.has_own_events || !history.is_fork) => {
                self.blocked(&ProcessIdentity { name: file_name(&path), path, ..subject }, obstacle);
                Reach::Traced
            }
            Some((obstacle, path)) => {
                subject.describe(&file_name(&path), &path, &catalog);
                Reach::Blocked(obstacle)
            }
            None if history.had_agent => Reach::Traced,
            None if history.inherits_agent => {
                history.inherited_obstacle.map_or(Reach::Traced, Reach::Blocked)
            }
            None => {
                let obstacle =
                    history.inherited_obstacle.or_else(|| program::examine(&subject.path, self.libc).1);
                obstacle.map_or(Reach::Absent, Reach::Blocked)
            }
        };
        let reason = self.examine(&subject, reach, &history, &agent.evidence);
        let untraced = catalog.text(reason.map_or("", UntracedReason::name));
        catalog.with(|catalog| catalog.update_process(subject.id, |stored| stored.untraced = untraced));
    }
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
