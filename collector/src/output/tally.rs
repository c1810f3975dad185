//! The count of a recording's events, and of those that are missing, by cause.

use std::collections::BTreeMap;
use trace_vocabulary::{Api, ApiKind, LossCause, Source};

#[derive(Clone, Default)]
pub struct Tally {
    /// Calls, ranges and marks, by API.
    pub api: [u64; Api::COUNT],
    pub gpu: u64,
    pub frames: u64,
    pub samples: u64,
    /// The CPU time that those stand for.
    pub sampled_ns: u64,
    /// Spans of threads' states.
    pub switches: u64,
    pub counters: u64,
    /// Those of them that the program sampled through each API.
    pub own_counters: [u64; Api::COUNT],
    /// Stacks at which threads blocked, from the kernel.
    pub blocked: u64,
    /// By cause and source.
    pub missing: BTreeMap<(LossCause, Source), u64>,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        for (own, other) in
            self.api.iter_mut().zip(other.api).chain(self.own_counters.iter_mut().zip(other.own_counters))
        {
            *own += other;
        }
        self.gpu += other.gpu;
        self.blocked += other.blocked;
        self.frames += other.frames;
        self.samples += other.samples;
        self.sampled_ns += other.sampled_ns;
        self.switches += other.switches;
        self.counters += other.counters;
        for (&(cause, source), &count) in &other.missing {
            self.add_missing(cause, source, count);
        }
    }

    pub fn add_missing(&mut self, cause: LossCause, source: Source, count: u64) {
        let total = self.missing.entry((cause, source)).or_default();
        *total = total.saturating_add(count);
    }

    pub fn by_source(&self) -> BTreeMap<Source, u64> {
        let apis = Api::ALL.map(|api| (Source::Api(api), self.api[api as usize]));
        let others = [
            (Source::Gpu, self.gpu),
            (Source::Frames, self.frames),
            (Source::Samples, self.samples),
            (Source::Switches, self.switches),
            (Source::Counters, self.counters),
            (Source::Blocked, self.blocked),
        ];
        apis.into_iter().chain(others).filter(|&(_, count)| count > 0).collect()
    }

    pub fn non_blocking_api_events(&self) -> u64 {
        let apis = Api::ALL.into_iter().filter(|api| api.kind() != ApiKind::Blocking);
        apis.map(|api| self.api[api as usize]).sum()
    }

    /// How many events of the `wanted` sources were lost.
    pub fn lost(&self, wanted: impl Fn(Source) -> bool) -> u64 {
        let losses =
            self.missing.iter().filter(|((cause, source), _)| cause.loses_events() && wanted(*source));
        losses.fold(0, |sum, (_, &count)| count.saturating_add(sum))
    }
}
