//! What a recording cost, and what it gave up to cost less, as its facts hold them.

use crate::description::ApiDescription;
use crate::model::Nanos;
use crate::read::catalog::Catalog;
use crate::write::catalog::CatalogWriter;
use std::collections::BTreeMap;
use trace_vocabulary::{ApiKind, FactKey, FactPrefix, Source};

const RECORDER: &str = FactKey::RecorderCpuNs.name();
const COMPETING: &str = FactKey::CompetingCpuNs.name();
const PROGRAM: &str = FactKey::ProgramCpuNs.name();

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overhead {
    /// The recorder's measured CPU time, including its helper processes.
    pub recorder_cpu_ns: u64,
    /// The part of that which was used while the program ran, and not at idle priority.
    pub competing_cpu_ns: u64,
    /// The program's measured CPU time, which includes what recording added to it.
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
            catalog.set_fact(&FactPrefix::AddedNs.key(source), &added.to_string());
        }
    }

    /// `None` for a trace that does not say.
    pub fn of(catalog: &Catalog) -> Option<Self> {
        let number = |key| catalog.fact(key)?.parse().ok();
        let added = catalog.facts().filter_map(|(key, value)| {
            Some((FactPrefix::AddedNs.member(key)?.to_owned(), value.parse().ok()?))
        });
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
    /// API calls that neither launch GPU work nor wait for it.
    ApiCalls,
    Ranges,
}

impl Shed {
    pub const ALL: [Self; 5] =
        [Self::Samples, Self::Switches, Self::BlockingCalls, Self::ApiCalls, Self::Ranges];

    /// Its name in the trace's facts. Two are named after the first API of their kind, and cover all of that kind.
    pub fn key(self) -> &'static str {
        match self {
            Self::Samples => "samples",
            Self::Switches => "switches",
            Self::BlockingCalls => "osrt",
            Self::ApiCalls => "api_calls",
            Self::Ranges => "nvtx",
        }
    }

    /// What has to be shed to stop an API's events. `None` if they are always recorded.
    pub fn of_api(api: &ApiDescription) -> Option<Self> {
        (!api.never_shed).then_some(Self::of_kind(api.kind))
    }

    fn of_kind(kind: ApiKind) -> Self {
        match kind {
            ApiKind::Annotations | ApiKind::Operators | ApiKind::InterpreterLock => Self::Ranges,
            ApiKind::Blocking => Self::BlockingCalls,
            ApiKind::Gpu | ApiKind::Library => Self::ApiCalls,
        }
    }

    /// The same for a source that this version records, by its name.
    pub fn of_source(source: &str) -> Option<Self> {
        match Source::from_name(source)? {
            Source::Api(api) => (!api.description().never_shed).then_some(Self::of_kind(api.kind())),
            Source::Samples => Some(Self::Samples),
            Source::Switches => Some(Self::Switches),
            _ => None,
        }
    }

    /// It replaces any time that was stored before.
    pub fn store(self, at: Nanos, catalog: &mut CatalogWriter) {
        catalog.set_fact(&FactPrefix::ShedAtNs.key(self.key()), &at.0.to_string());
    }

    /// When it was given up, if it was.
    pub fn time_in(self, catalog: &Catalog) -> Option<Nanos> {
        catalog
            .fact(&FactPrefix::ShedAtNs.key(self.key()))?
            .parse()
            .ok()
            .map(|at| Nanos(at).later_by(catalog.delay_ns))
    }
}
