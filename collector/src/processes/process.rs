//! One program in one pid.

use super::Threads;
use super::usage::Usage;
use crate::agents::{Agent, Context};
use crate::diagnosis::{Evidence, Subject};
use crate::procfs::{self, Mapped};
use crate::stacks::{Capture, Spaces, Stacks, Unstacked};
use crate::timeline::Timeline;
use std::path::Path;
use trace_format::Nanos;
use trace_ringbuf::Obstacle;

/// How a process came to be in the recording. Its descendants share it.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Launched,
    Attached,
    /// It was only seen, by system-wide events.
    Stranger,
}

pub struct Process {
    pub subject: Subject,
    pub origin: Origin,
    /// It was forked, and has not run a program of its own.
    pub is_copy: bool,
    /// Its parent's agent is in it, whether or not that has spoken.
    pub inherits_agent: bool,
    /// What an ancestor did that keeps the agent out.
    pub born_under: Option<Obstacle>,
    pub threads: Threads,
    /// How many threads the kernel says that it has. `None` when we did not see it begin.
    pub thread_count: Option<u32>,
    pub spaces: Spaces,
    /// It may have mapped code that we have not heard of.
    pub maps_are_stale: bool,
    pub agent: Option<Agent>,
    pub had_agent: bool,
    /// Its agent has sent more than blocking calls.
    pub has_own_events: bool,
    /// Blocking calls, held for a round so that the mappings which came before them are known.
    pub blocked: Vec<(Unstacked, Capture)>,
    pub evidence: Evidence,
    pub usage: Usage,
}

impl Process {
    pub fn new(subject: Subject, origin: Origin, threads: Threads, start: Nanos) -> Self {
        Self {
            subject,
            origin,
            is_copy: false,
            inherits_agent: false,
            born_under: None,
            threads,
            thread_count: Some(1),
            spaces: Spaces::default(),
            maps_are_stale: false,
            agent: None,
            had_agent: false,
            has_own_events: false,
            blocked: Vec::new(),
            evidence: Evidence::default(),
            usage: Usage::new(start),
        }
    }

    pub fn describe(&mut self, name: &str, path: &Path, timeline: &mut Timeline) {
        (self.subject.name, self.subject.path) = (name.into(), path.into());
        let (name, path) = (timeline.text(name), timeline.text(&path.to_string_lossy()));
        self.threads.default_name = name;
        timeline
            .writer
            .catalog
            .update_process(self.subject.id, |stored| (stored.name, stored.path) = (name, path));
    }

    pub fn map(&mut self, mapped: &Mapped, stacks: Option<&mut Stacks>, at: Nanos, timeline: &mut Timeline) {
        // A forked child's libraries were hooked, or not, in its parent.
        if !self.is_copy {
            self.evidence.mapped(mapped);
        }
        if let Some(stacks) = stacks {
            stacks.modules.map(self.subject.pid, mapped, &mut self.spaces, at, timeline);
        }
    }

    /// Looks at what it has mapped now, for when perf events have not told us.
    pub fn read_maps(&mut self, mut stacks: Option<&mut Stacks>, timeline: &mut Timeline) {
        let now = timeline.clock.now();
        procfs::mappings(self.subject.pid)
            .iter()
            .for_each(|mapped| self.map(mapped, stacks.as_deref_mut(), now, timeline));
        self.maps_are_stale = false;
    }

    /// Runs `work` with what draining its rings needs.
    pub fn with_context<T>(&mut self, timeline: &mut Timeline, work: impl FnOnce(&mut Context) -> T) -> T {
        let before = timeline.tally.marked();
        let Self { threads, evidence, blocked, .. } = self;
        let result = work(&mut Context { timeline, threads, evidence, blocked });
        self.has_own_events |= timeline.tally.marked() != before;
        result
    }

    /// Gives each of its rings a turn. Returns the largest backlog, in words.
    pub fn drain(&mut self, buffer: &mut Vec<u64>, timeline: &mut Timeline) -> usize {
        let Some(mut agent) = self.agent.take() else { return 0 };
        let backlog = self.with_context(timeline, |context| agent.drain(context, buffer, false));
        self.agent = Some(agent);
        backlog
    }

    pub fn legacy(&self) -> Option<Obstacle> {
        self.born_under.or(self.evidence.legacy())
    }

    /// Sends its blocking calls off for their stacks.
    pub fn unwind_blocked(&mut self, stacks: Option<&mut Stacks>, timeline: &mut Timeline) {
        let Some(stacks) = stacks else { return self.blocked.clear() };
        self.blocked
            .drain(..)
            .for_each(|(event, capture)| stacks.add(event, capture, &self.spaces, timeline));
    }
}
