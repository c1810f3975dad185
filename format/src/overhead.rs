//! What a recording cost, and what it gave up to cost less, as its facts hold them.

use crate::{Catalog, CatalogWriter, Nanos};
use std::collections::BTreeMap;

const RECORDER: &str = "overhead.recorder_cpu_ns";
const COMPETING: &str = "overhead.competing_cpu_ns";
const PROGRAM: &str = "overhead.program_cpu_ns";
const ADDED: &str = "overhead.added_ns.";
const SHED: &str = "overhead.shed_at_ns.";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overhead {
    /// Measured, with any helper process.
    pub recorder_cpu_ns: u64,
    /// The part of that which was used while the program ran, and not at idle priority.
    pub competing_cpu_ns: u64,
    /// Measured, and so including what was added.
    pub program_cpu_ns: u64,
    /// By source: an estimate of the CPU time that recording it added to the program.
    pub added_ns: BTreeMap<String, u64>,
}

impl Overhead {
    /// It replaces what was stored before.
    pub fn store(&self, catalog: &mut CatalogWriter) {
        catalog.set_fact(RECORDER, &self.recorder_cpu_ns.to_string());
        catalog.set_fact(COMPETING, &self.competing_cpu_ns.to_string());
        catalog.set_fact(PROGRAM, &self.program_cpu_ns.to_string());
        for (source, added) in &self.added_ns {
            catalog.set_fact(&format!("{ADDED}{source}"), &added.to_string());
        }
    }

    /// `None` for a trace that does not say.
    pub fn of(catalog: &Catalog) -> Option<Self> {
        let number = |key| catalog.fact(key)?.parse().ok();
        let added = catalog
            .facts()
            .filter_map(|(key, value)| Some((key.strip_prefix(ADDED)?.to_owned(), value.parse().ok()?)));
        Some(Self {
            recorder_cpu_ns: number(RECORDER)?,
            competing_cpu_ns: number(COMPETING)?,
            program_cpu_ns: number(PROGRAM)?,
            added_ns: added.collect(),
        })
    }

    /// Adds the cost of another recording.
    pub fn join(mut self, other: Self) -> Self {
        self.recorder_cpu_ns = self.recorder_cpu_ns.saturating_add(other.recorder_cpu_ns);
        self.competing_cpu_ns = self.competing_cpu_ns.saturating_add(other.competing_cpu_ns);
        self.program_cpu_ns = self.program_cpu_ns.saturating_add(other.program_cpu_ns);
        for (source, added) in other.added_ns {
            let sum = self.added_ns.entry(source).or_default();
            *sum = sum.saturating_add(added);
        }
        self
    }
}

/// Something that a recording can give up, from some moment on, to keep under `--max-overhead`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shed {
    /// Nine samples in ten.
    Samples,
    Switches,
    BlockingCalls,
    /// Those that neither launch GPU work nor wait for it.
    ApiCalls,
    Ranges,
}

impl Shed {
    pub const ALL: [Self; 5] =
        [Self::Samples, Self::Switches, Self::BlockingCalls, Self::ApiCalls, Self::Ranges];

    /// Its name in the trace's facts.
    pub fn key(self) -> &'static str {
        match self {
            Self::Samples => "samples",
            Self::Switches => "switches",
            Self::BlockingCalls => "osrt",
            Self::ApiCalls => "api_calls",
            Self::Ranges => "nvtx",
        }
    }

    /// What gives up the events of a source, which is named as in a summary's counts.
    pub fn of_source(source: &str) -> Option<Self> {
        match source {
            "opencl" | "opengl" | "vulkan" => Some(Self::ApiCalls),
            _ => Self::ALL.into_iter().find(|what| what.key() == source),
        }
    }

    /// It replaces any time that was stored before.
    pub fn store(self, at: Nanos, catalog: &mut CatalogWriter) {
        catalog.set_fact(&format!("{SHED}{}", self.key()), &at.0.to_string());
    }

    /// When it was given up, if it was.
    pub fn time_in(self, catalog: &Catalog) -> Option<Nanos> {
        catalog.fact(&format!("{SHED}{}", self.key()))?.parse().ok().map(Nanos)
    }
}
