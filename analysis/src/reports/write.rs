//! Makes the reports that were asked for, and writes them to one place, to a file each, or for a page.

use super::{Data, Query, Recipe, Report, summary};
use crate::render::{self, Format};
use crate::scan::scan;
use crate::table::Table;
use crate::{Input, Selection, text};
use std::io::{self, Write};
use trace_format::Kind;

/// When no report is named, a table shows this many rows of each.
const OVERVIEW_ROWS: usize = 15;

/// False when it has nothing to say.
fn has_content(table: &mut Table) -> bool {
    let mut rows = std::mem::replace(&mut table.rows, Box::new(std::iter::empty())).peekable();
    let has_rows = rows.peek().is_some();
    table.rows = Box::new(rows);
    has_rows || table.note.is_some()
}

impl Report {
    /// `None` for a summary in a format in which it has a shape of its own.
    fn rows<'a>(&self, data: Data<'a>, format: Format) -> Option<Table<'a>> {
        (!matches!(self.recipe, Recipe::Summary) || matches!(format, Format::Csv | Format::Tsv))
            .then(|| self.table(data))
    }

    fn write(
        &self,
        table: Option<Table>,
        data: Data,
        format: Format,
        most: usize,
        out: &mut dyn Write,
        remarks: &mut dyn Write,
    ) -> io::Result<()> {
        match table {
            Some(table) => {
                if let Some(note) = table.note.as_ref().filter(|_| format != Format::Table) {
                    writeln!(remarks, "{}: {}", self.name, text::inert(note))?;
                }
                render::write(table, format, most, out)
            }
            None if format == Format::Json => writeln!(out, "{}", summary::Summary::new(data).json()),
            None => summary::Summary::new(data).write_readable(out),
        }
    }
}

/// Writes each report alone, to wherever `open` says for its name. With none named, that is each that has rows.
pub fn write_reports_apart<W: Write>(
    inputs: &[Input],
    query: &Query,
    remarks: &mut dyn Write,
    mut open: impl FnMut(&str) -> io::Result<W>,
) -> io::Result<()> {
    let reports = query.chosen();
    let totals = scan(inputs, &query.selection, &|kind| reports.iter().any(|report| report.scans(kind)));
    let data = query.data(inputs, &totals);
    for report in reports {
        let mut table = report.rows(data, query.format);
        if query.reports.is_empty() && !table.as_mut().is_none_or(has_content) {
            continue;
        }
        let mut out = open(report.name)?;
        report.write(table, data, query.format, usize::MAX, &mut out, remarks)?;
        out.flush()?;
    }
    Ok(())
}

/// Every report that has rows, for a page.
pub fn readable(inputs: &[Input], selection: &Selection, most_rows: usize) -> serde_json::Value {
    let totals = scan(inputs, selection, &|kind| kind != Kind::CPU);
    let data = Data { inputs, totals: &totals, selection, frame_budget_ns: None, source: None };
    let shown = Report::usual()
        .filter(|report| !matches!(report.recipe, Recipe::Summary) && !report.is_repeat(&totals));
    let tables = shown.filter_map(|report| {
        let mut table = render::readable(report.table(data), most_rows)?;
        (table["name"], table["title"]) = (report.name.into(), report.title.into());
        Some(table)
    });
    tables.collect()
}

/// Writes reports on all the inputs together. Warnings that `out` has no place for go to `remarks`.
pub fn write_reports(
    inputs: &[Input],
    query: &Query,
    out: &mut dyn Write,
    remarks: &mut dyn Write,
) -> io::Result<()> {
    let (format, overview) = (query.format, query.reports.is_empty());
    let reports = query.chosen();
    let totals = scan(inputs, &query.selection, &|kind| reports.iter().any(|report| report.scans(kind)));
    let data = query.data(inputs, &totals);
    let (alone, mut first) = (reports.len() == 1, true);
    for report in &reports {
        let is_summary = matches!(report.recipe, Recipe::Summary);
        let mut table = report.rows(data, format);
        if overview && !table.as_mut().is_none_or(has_content) {
            continue;
        }
        let gap = if std::mem::take(&mut first) { "" } else { "\n" };
        match format {
            Format::Table if is_summary => write!(out, "{gap}")?,
            Format::Table if overview && report.is_repeat(&totals) => {
                writeln!(out, "{gap}{} ({}) is all of it.", report.title, report.name)?;
                continue;
            }
            Format::Table => writeln!(out, "{gap}{} ({})\n", report.title, report.name)?,
            _ if alone => {}
            Format::Json => write!(out, "{}\"{}\": ", if gap.is_empty() { "{" } else { "," }, report.name)?,
            Format::Csv | Format::Tsv | Format::Markdown => writeln!(out, "{gap}# {}", report.name)?,
        }
        report.write(table, data, format, if overview { OVERVIEW_ROWS } else { usize::MAX }, out, remarks)?;
    }
    if format == Format::Json && !alone {
        writeln!(out, "}}")?;
    }
    out.flush()?;
    if !reports.iter().any(|report| matches!(report.recipe, Recipe::Summary)) {
        for warning in inputs.iter().flat_map(Input::warnings) {
            writeln!(remarks, "{}", text::warning(&warning.code, &warning.message))?;
        }
    }
    Ok(())
}
