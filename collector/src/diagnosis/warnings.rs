//! A recording's warnings, which are both stored in the trace and shown at its end.

use crate::outcome::Warning;
use crate::output::Catalog;
use trace_format::{ProcessId, WarningId};
use trace_vocabulary::WarningCode;

/// A warning that has been stored.
#[derive(Clone, Copy)]
pub struct Warned(usize, WarningId);

pub struct Warnings {
    pub(super) catalog: Catalog,
    pub list: Vec<Warning>,
}

fn message_of(lines: &[&str]) -> String {
    let lines = lines.iter().filter(|line| !line.is_empty());
    lines.map(|line| line.replace('\n', "\\n")).collect::<Vec<_>>().join("\n")
}

impl Warnings {
    pub(super) fn new(catalog: Catalog) -> Self {
        Self { catalog, list: Vec::new() }
    }

    /// `lines` say what happened, then why and what to do.
    pub fn add(&mut self, code: WarningCode, process: ProcessId, lines: &[&str]) -> Warned {
        let message = message_of(lines);
        let id = self.catalog.with(|catalog| catalog.add_warning(code.name(), &message, process));
        self.list.push(Warning { code, message });
        Warned(self.list.len() - 1, id)
    }

    /// Takes a warning out of the trace. It stays in `list`, which a recording with capture windows does not show.
    pub(super) fn withdraw(&mut self, Warned(_, id): Warned) {
        self.catalog.with(|catalog| catalog.withdraw_warning(id));
    }

    pub fn reword(&mut self, Warned(place, id): Warned, lines: &[&str]) {
        self.list[place].message = message_of(lines);
        self.catalog.with(|catalog| catalog.reword_warning(id, &self.list[place].message));
    }
}
