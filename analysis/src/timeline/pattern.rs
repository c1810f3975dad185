//! Whether the text of a search fits an event, a function or a row.

use super::functions::Function;
use super::layout::{Row, RowKind};
use super::matches::MODULE_WORD;
use super::model::OneTrace;
use super::titles::strip_key;
use crate::names::{full_name, is_called, name_for_people};
use trace_format::{Arg, Catalog, Label, TrackId, Value};
use trace_vocabulary::ArgKey;

/// From the strictest.
#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    Whole,
    Part,
    /// Its words come in the name in order, as those of a shortened name do.
    Words,
}

pub struct Pattern<'a> {
    text: &'a str,
    pub lowered: String,
    likeness: Likeness,
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str, likeness: Likeness) -> Self {
        Self { text, lowered: text.to_lowercase(), likeness }
    }

    fn matches(&self, name: &str) -> bool {
        match self.likeness {
            Likeness::Whole => name == self.text,
            Likeness::Part => name.to_lowercase().contains(&self.lowered),
            Likeness::Words => {
                let words = || {
                    self.text
                        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                        .filter(|word| !word.is_empty())
                };
                // Names that shorten alike are numbered.
                let mut words_in_name = words().filter(|word| !self.text.ends_with(&format!("#{word}")));
                words().count() > 1
                    && words_in_name.try_fold(name, |rest, word| Some(rest.split_once(word)?.1)).is_some()
            }
        }
    }

    pub fn matches_label(&self, catalog: &Catalog, label: &Label) -> bool {
        if let Some(class) = self.text.strip_prefix(MODULE_WORD) {
            let modules = label.args.iter().filter(|arg| &catalog[arg.key] == ArgKey::Module.name());
            return modules
                .filter_map(Arg::value)
                .any(|value| matches!(value, Value::Text(name) if &catalog[name] == class));
        }
        if self.likeness == Likeness::Whole {
            return is_called(catalog, label, self.text);
        }
        // PyTorch's ids are not part of a name, but `ProfilerStep#12` or `op_id = 9` still finds its event.
        let name = if self.text.contains(['#', '=']) { full_name } else { name_for_people };
        self.matches(&name(catalog, label))
    }

    /// A module's whole name stands for all its functions.
    pub fn matches_function(&self, function: &Function) -> bool {
        match self.likeness {
            Likeness::Whole => function.is_called(self.text) || function.module == self.text,
            _ => self.matches(&function.name),
        }
    }

    /// The number in `pid 12` if `word` is `pid`, or in a bare `12`.
    fn number_after(&self, word: &str) -> Option<u64> {
        self.lowered.strip_prefix(word).unwrap_or(&self.lowered).trim().parse().ok()
    }

    pub fn matches_row(&self, one: &OneTrace, row: &Row) -> bool {
        let (catalog, tracks) = (one.catalog, one.layout.tracks(row));
        let RowKind::Thread(thread) = row.kind else {
            let is_named = |&id: &TrackId| {
                self.matches(&catalog[catalog[id].name]) || self.matches(&strip_key(catalog, &catalog[id]).1)
            };
            return self.matches(&one.row_name(row).0)
                || (row.kind == RowKind::Counters && tracks.iter().any(is_named));
        };
        let (thread, process) = (&catalog[thread], &catalog[catalog[thread].process]);
        let is_process = || {
            self.number_after("pid") == Some(process.pid.into())
                || self.lowered.strip_prefix("rank ").is_some_and(|rank| rank == &catalog[process.rank])
                || self.matches(&catalog[process.name])
        };
        self.number_after("tid") == Some(thread.tid.into())
            || self.matches(&catalog[thread.name])
            || (thread.tid == process.pid && is_process())
    }
}

/// `solve` for `solve (app.c:12)`, and `app.py` for `app.py:12`. That is how findings name a line.
pub fn without_line(text: &str) -> Option<&str> {
    let (place, _) =
        text.trim_end_matches(')').rsplit_once(':').filter(|(_, line)| line.parse::<u32>().is_ok())?;
    Some(place.rsplit_once(" (").map_or(place, |(function, _)| function)).filter(|rest| !rest.is_empty())
}
