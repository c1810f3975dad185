//! Reports, findings, comparisons and exports. This crate reads files and nothing else.
//!
//! Everything streams: memory follows the number of distinct names, not the number of events.
//!
//! It is a part of the `trace` command, and not a stable interface. Programs read traces with `trace-format`.

#![forbid(unsafe_code)]

mod batches;
mod diff;
mod distribution;
mod exact_values;
mod export;
mod findings;
mod merge;
mod nsight;
mod parallel;
mod ranks;
mod recorded;
mod render;
mod reports;
mod scan;
mod selection;
mod stacks;
mod table;
pub mod text;
mod timeline;
mod tree;
mod weighted;

pub use diff::Diff;
pub use export::{
    Weight, parquet_files, write_chrome, write_flame_graph, write_folded, write_jsonl, write_parquet,
    write_perfetto,
};
pub use findings::Analysis;
pub use merge::{Alignment, merge};
pub use nsight::{import_sqlite, write_sqlite};
pub use recorded::has_track;
pub use render::Format;
pub use reports::{Query, Report, write_reports, write_reports_apart};
pub use selection::Selection;
pub use timeline::Timeline;

use std::path::PathBuf;
use trace_format::{Damaged, OpenError, Trace};

/// A trace, and what the user called its file.
pub struct Input {
    pub name: String,
    pub trace: Trace,
}

/// Something that the reader of a trace should know.
pub struct Warning {
    pub code: String,
    /// What happened on the first line; why, and what to do, on the others.
    pub message: String,
    pub pid: Option<u32>,
}

impl Warning {
    /// Whether a warning of this code means that events are missing, and nobody knows how many.
    pub fn is_uncounted_loss(code: &str) -> bool {
        matches!(code, "truncated" | "damaged" | "ring-corrupt" | "tail-missing" | "disk-full")
    }
}

impl Input {
    /// Opens them on every core.
    pub fn open_all(paths: &[PathBuf]) -> Vec<Result<Self, OpenError>> {
        parallel::map(paths, |path| Ok(Self { name: path.display().to_string(), trace: Trace::open(path)? }))
    }

    /// Whether it, or a trace that it was merged from, earned a warning whose code passes `test`.
    pub(crate) fn is_warned(&self, test: impl Fn(&str) -> bool) -> bool {
        self.warnings().iter().any(|warning| test(&warning.code))
    }

    /// The recorder's warnings, and those about the file itself. Damage is found as the file is read, so ask last.
    pub fn warnings(&self) -> Vec<Warning> {
        let (name, catalog) = (self.name.replace('\n', "\\n"), self.trace.catalog());
        let stored = catalog.warnings().map(|(_, warning)| Warning {
            code: catalog[warning.code].into(),
            message: catalog[warning.message].into(),
            pid: Some(catalog[warning.process].pid).filter(|&pid| pid != 0),
        });
        let truncated = self.trace.is_truncated().then(|| Warning {
            code: "truncated".into(),
            message: format!(
                "{name} has no end, and was read as far as {}\n\
                 its recorder is still running or was killed, the disk filled, or the copy is partial\n\
                 every whole frame was read; copy or record it again for the rest",
                text::duration(self.trace.duration().0 as f64)
            ),
            pid: None,
        });
        let damage = self.trace.damage();
        let damaged = damage.first().map(|Damaged { offset, fault, .. }| Warning {
            code: "damaged".into(),
            message: format!(
                "{name} is damaged in {} place(s), first at byte {offset}: {fault}\n\
                 the rest was read, so some events or names may be missing\n\
                 copy it again from where it was recorded",
                damage.len()
            ),
            pid: None,
        });
        stored.chain(truncated).chain(damaged).collect()
    }
}
