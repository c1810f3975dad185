//! An open trace, and its warnings.

use crate::{parallel, text};
use std::path::PathBuf;
use trace_format::{Damaged, OpenError, Trace};
use trace_vocabulary::WarningCode;

/// A trace, and what the user called its file.
pub struct Input {
    pub name: String,
    pub trace: Trace,
}

/// Something that the reader of a trace should know.
#[derive(Clone)]
pub struct Warning {
    pub code: String,
    /// What happened on the first line; why, and what to do, on the others.
    pub message: String,
    pub pid: Option<u32>,
}

impl Input {
    /// Opens the files in parallel. They share the names that they have in common.
    pub fn open_all(paths: &[PathBuf]) -> Vec<Result<Self, OpenError>> {
        /// Each has its own copy of the names until its batch is done.
        const BATCH: usize = 4;
        let traces = paths.chunks(BATCH).flat_map(|batch| parallel::map(batch, Trace::open));
        let traces = if paths.len() > 1 { Trace::sharing_names(traces) } else { traces.collect() };
        let named = |(path, trace): (&PathBuf, Result<_, _>)| {
            Ok(Self { name: path.display().to_string(), trace: trace? })
        };
        paths.iter().zip(traces).map(named).collect()
    }

    /// Whether it, or a trace that it was merged from, has a warning whose code passes `test`. Unknown codes never do.
    pub(crate) fn has_warning(&self, test: impl Fn(WarningCode) -> bool) -> bool {
        self.warnings().iter().filter_map(|warning| WarningCode::from_name(&warning.code)).any(test)
    }

    /// Whether it, or a trace that it was merged from, lacks its end.
    pub(crate) fn is_truncated(&self) -> bool {
        self.has_warning(|code| code == WarningCode::Truncated)
    }

    /// The recorder's warnings, and those about the file itself. Damage is found as the file is read, so call this last.
    pub fn warnings(&self) -> Vec<Warning> {
        let (name, catalog) = (self.name.replace('\n', "\\n"), self.trace.catalog());
        let stored = catalog.warnings().map(|(_, warning)| Warning {
            code: catalog[warning.code].into(),
            message: catalog[warning.message].into(),
            pid: Some(catalog[warning.process].pid).filter(|&pid| pid != 0),
        });
        let truncated = self.trace.is_truncated().then(|| Warning {
            code: WarningCode::Truncated.name().into(),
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
            code: WarningCode::Damaged.name().into(),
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
