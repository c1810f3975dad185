//! What a recording cost, as its facts hold it.

use crate::{Catalog, CatalogWriter, Nanos};
use std::collections::BTreeMap;

const RECORDER: &str = "overhead.recorder_cpu_ns";
const PROGRAM: &str = "overhead.program_cpu_ns";
const ADDED: &str = "overhead.added_ns.";
const SHED: &str = "overhead.shed_at_ns.";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overhead {
    /// Measured, with any helper process.
    pub recorder_cpu_ns: u64,
    /// Measured, and so including what was added.
    pub program_cpu_ns: u64,
    /// By source: an estimate of the CPU time that recording it added to the program.
    pub added_ns: BTreeMap<String, u64>,
    /// What was given up to keep under `--max-overhead`, and when.
    pub shed: BTreeMap<String, Nanos>,
}

impl Overhead {
    /// It replaces what was stored before.
    pub fn store(&self, catalog: &mut CatalogWriter) {
        catalog.set_fact(RECORDER, &self.recorder_cpu_ns.to_string());
        catalog.set_fact(PROGRAM, &self.program_cpu_ns.to_string());
        for (source, added) in &self.added_ns {
            catalog.set_fact(&format!("{ADDED}{source}"), &added.to_string());
        }
        for (what, at) in &self.shed {
            catalog.set_fact(&format!("{SHED}{what}"), &at.0.to_string());
        }
    }

    /// `None` for a trace that does not say.
    pub fn of(catalog: &Catalog) -> Option<Self> {
        let number = |key| catalog.fact(key)?.parse().ok();
        let with_prefix = |prefix: &'static str| {
            catalog.facts().filter_map(move |(key, value)| {
                Some((key.strip_prefix(prefix)?.to_owned(), value.parse().ok()?))
            })
        };
        Some(Self {
            recorder_cpu_ns: number(RECORDER)?,
            program_cpu_ns: number(PROGRAM)?,
            added_ns: with_prefix(ADDED).collect(),
            shed: with_prefix(SHED).map(|(what, at)| (what, Nanos(at))).collect(),
        })
    }

    /// Adds the cost of another recording.
    pub fn join(mut self, other: Self) -> Self {
        self.recorder_cpu_ns = self.recorder_cpu_ns.saturating_add(other.recorder_cpu_ns);
        self.program_cpu_ns = self.program_cpu_ns.saturating_add(other.program_cpu_ns);
        for (source, added) in other.added_ns {
            let sum = self.added_ns.entry(source).or_default();
            *sum = sum.saturating_add(added);
        }
        for (what, at) in other.shed {
            let earliest = self.shed.entry(what).or_insert(at);
            *earliest = at.min(*earliest);
        }
        self
    }
}
