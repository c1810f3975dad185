//! Writes a comparison for people, or for programs.

use super::change::{Change, Verdict};
use super::comparison::Diff;
use super::items::{Item, ItemKind, Metric};
use crate::render::{self, Format};
use crate::table::{Cell, Table};
use crate::text;
use std::io::{self, Write};

/// For people, a change of less than this share of the old run is left out.
const MIN_SHOWN: f64 = 0.002;
const MAX_SHOWN: usize = 30;

impl Diff {
    fn table<'a>(&'a self, changes: impl Iterator<Item = &'a Change> + 'a) -> Table<'a> {
        let rows = changes.map(|change @ Change { kind, name, old, new, effect, noise, .. }| {
            let mean = |item: &Item| {
                if item.count == 0 || *kind == ItemKind::Function {
                    Cell::Empty
                } else {
                    Cell::FineNanos(item.mean())
                }
            };
            let word = |word: Option<&'static str>| word.map_or(Cell::Empty, |word| Cell::Text(word.into()));
            vec![
                Cell::Delta(*effect),
                Cell::Percent(100.0 * effect / self.lengths[0].max(1.0)),
                Cell::Nanos(*noise as u64),
                word(Some(change.verdict().name())),
                word(change.reason()),
                Cell::Count(old.count),
                Cell::Count(new.count),
                mean(old),
                mean(new),
                Cell::Flag(self.is_regression(change)),
                word(Some(kind.name())),
                Cell::Function(name.into()),
            ]
        });
        let figures = ["Old Count", "New Count", "Old Avg (ns)", "New Avg (ns)"];
        Table::new(
            &[
                &["Effect (ns)", "Of Run (%)", "Noise (ns)", "Change", "By"],
                &figures,
                &["Regression", "Kind", "Name"],
            ],
            rows,
        )
    }

    /// How the whole run and each GPU changed.
    fn opening_lines(&self, is_all_noise: bool) -> Vec<String> {
        const MAX_GPUS: usize = 8;
        let ([old, new], [old_wall, new_wall]) =
            (self.lengths.map(text::duration), self.wall_lengths.map(text::duration));
        let subject = match self.run_counts {
            [0, _] => return Vec::new(),
            [1, 1] => "The run".into(),
            [old, new] => format!("The middle one of {old} old and of {new} new runs"),
        };
        let mut first = match self.metric {
            Metric::Wall => format!("{subject} went from {old} to {new}."),
            Metric::WallWithoutWaits => format!(
                "{subject} went from {old_wall} to {new_wall}, or from {old} to {new} without waits for a CPU."
            ),
            Metric::Cpu => format!("{subject} went from {old} to {new} of CPU time."),
        };
        first.extend(is_all_noise.then_some(" Nothing changed by more than noise."));
        let gpus = self.gpus.iter().take(MAX_GPUS).map(|(number, shares)| {
            let [old, new] = shares.map(|share| format!("{:.0}%", 100.0 * share));
            format!("GPU {number} went from {old} to {new} busy in its steady state.")
        });
        std::iter::once(first).chain(gpus).collect()
    }

    /// What to say first, and a table of every item that changed by more than noise.
    pub(crate) fn for_viewer(&self) -> (Vec<String>, Table<'_>) {
        let changes = || self.changes.iter().filter(|change| change.verdict() != Verdict::Noise);
        let lines = self.opening_lines(changes().next().is_none());
        ([lines, self.notes.clone()].concat(), self.table(changes()))
    }

    /// A table or Markdown has the changes that matter. The other formats have every item, with notes in `remarks`.
    pub fn write(&self, format: Format, out: &mut dyn Write, remarks: &mut dyn Write) -> io::Result<()> {
        if !matches!(format, Format::Table | Format::Markdown) {
            render::write(self.table(self.changes.iter()), format, usize::MAX, out)?;
            self.budgets.iter().try_for_each(|budget| writeln!(remarks, "{}", text::inert(&budget.line)))?;
            return self.notes.iter().try_for_each(|note| writeln!(remarks, "note: {}", text::inert(note)));
        }
        let plain = |line: &str| {
            if format == Format::Markdown { render::markdown(line) } else { text::inert(line).into() }
        };
        let is_shown = |change: &&Change| {
            change.verdict() != Verdict::Noise && change.effect.abs() >= MIN_SHOWN * self.lengths[0]
        };
        let shown: Vec<_> = self.changes.iter().filter(is_shown).collect();
        let mut lines = self.opening_lines(shown.is_empty());
        lines.extend(self.budgets.iter().map(|budget| plain(&budget.line)));
        let between = if format == Format::Markdown { "\n\n" } else { "\n" };
        writeln!(out, "{}{}", lines.join(between), if shown.is_empty() { "" } else { "\n" })?;
        if !shown.is_empty() {
            let first = shown
                .iter()
                .copied()
                .enumerate()
                .filter(|(place, change)| *place < MAX_SHOWN || self.is_regression(change));
            render::write(self.table(first.map(|(_, change)| change)), format, usize::MAX, out)?;
        }
        let more = (shown.len() > MAX_SHOWN).then(|| {
            format!("{} smaller changes are left out; -f json has every item", shown.len() - MAX_SHOWN)
        });
        self.notes.iter().chain(&more).try_for_each(|note| writeln!(out, "\nnote: {}", plain(note)))
    }
}
