//! The count of a recording's events, and of those that are missing, by cause.

use std::collections::BTreeMap;
use trace_format::Label;
use trace_ringbuf::{Api, Cause};

/// Why events are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Missing {
    Agent(Cause),
    /// GPU work that was launched and never seen to finish.
    InFlight,
    /// The kernel's buffer was full.
    Kernel,
    Throttled,
}

impl Missing {
    /// The name of its gaps.
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent(Cause::RingFull) => "ring full",
            Self::Agent(Cause::Interrupted) => "emitted from a signal handler",
            Self::Agent(Cause::NoRing) => "no ring",
            Self::Agent(Cause::Limit) => "past a limit",
            Self::Agent(Cause::Driver) => "not timed by the driver",
            Self::Agent(Cause::Dropped) => "dropped by the driver",
            Self::Agent(Cause::UnknownRecord) => "unknown record",
            Self::Agent(Cause::Unmatched) => "unmatched end",
            Self::Agent(Cause::Shortened) => "shortened",
            Self::Agent(Cause::NoStack) => "no stack",
            Self::Agent(Cause::Confined) => "under seccomp",
            Self::InFlight => Label::UNFINISHED,
            Self::Throttled => "sampling throttled",
            Self::Kernel => "perf buffer full",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let others = [Self::InFlight, Self::Kernel, Self::Throttled];
        Cause::ALL.map(Self::Agent).into_iter().chain(others).find(|cause| cause.name() == name)
    }

    pub fn loses_events(self) -> bool {
        !matches!(
            self,
            Self::Agent(Cause::Unmatched | Cause::Shortened | Cause::UnknownRecord | Cause::NoStack)
        )
    }
}

#[derive(Clone, Default)]
pub struct Tally {
    /// Calls, ranges and marks, by API.
    pub api: [u64; Api::ALL.len()],
    pub gpu: u64,
    pub frames: u64,
    pub samples: u64,
    /// Spans of threads' states.
    pub switches: u64,
    pub counters: u64,
    /// By cause and source.
    pub missing: BTreeMap<(Missing, &'static str), u64>,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        for (own, other) in self.api.iter_mut().zip(other.api) {
            *own += other;
        }
        self.gpu += other.gpu;
        self.frames += other.frames;
        self.samples += other.samples;
        self.switches += other.switches;
        self.counters += other.counters;
        for (&(cause, source), &count) in &other.missing {
            self.add_missing(cause, source, count);
        }
    }

    pub fn add_missing(&mut self, cause: Missing, source: &'static str, count: u64) {
        let total = self.missing.entry((cause, source)).or_default();
        *total = total.saturating_add(count);
    }

    pub fn by_source(&self) -> BTreeMap<&'static str, u64> {
        let apis = Api::ALL.map(|api| (api.name(), self.api[api as usize]));
        let others = [
            ("gpu", self.gpu),
            ("frames", self.frames),
            ("samples", self.samples),
            ("switches", self.switches),
            ("counters", self.counters),
        ];
        apis.into_iter().chain(others).filter(|&(_, count)| count > 0).collect()
    }

    pub fn api_events_but_libc(&self) -> u64 {
        self.api.iter().sum::<u64>() - self.api[Api::Osrt as usize]
    }

    /// How many events of the `wanted` sources were lost.
    pub fn lost(&self, wanted: impl Fn(&str) -> bool) -> u64 {
        let losses =
            self.missing.iter().filter(|((cause, source), _)| cause.loses_events() && wanted(source));
        losses.fold(0, |sum, (_, &count)| count.saturating_add(sum))
    }
}
