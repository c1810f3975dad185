//! Makes the reports that were asked for, and writes them to one stream, to a file each, or for the viewer.

use super::list::all_reports;
use super::operator_times::Totals;
use super::report::{Data, Report, WriteDocument};
use crate::input::Input;
use crate::render::{self, Format};
use crate::scan::Scan;
use crate::selection::Selection;
use crate::table::Table;
use crate::text;
use std::io::{self, Write};
use std::sync::OnceLock;

/// When no report is named, a table shows this many rows of each.
const OVERVIEW_ROWS: usize = 15;

/// What to report.
pub struct Query {
    /// Names from [`report_names`](crate::report_names). When empty: the summary, then every report that has rows.
    pub reports: Vec<String>,
    pub selection: Selection,
    pub format: Format,
    /// A frame that takes longer is a hitch. By default, that is twice the median.
    pub frame_budget: Option<std::time::Duration>,
}

/// The results of the passes over the traces that several reports share.
struct Passes<'a> {
    scan: Scan<'a>,
    operator_times: OnceLock<Totals>,
}

impl Query {
    fn chosen(&self, inputs: &[Input]) -> Vec<Report> {
        let mut all = all_reports(inputs);
        if self.reports.is_empty() {
            all.retain(|report| report.is_default);
            return all;
        }
        self.reports
            .iter()
            .filter_map(|name| all.iter().find(|report| report.name == *name))
            .cloned()
            .collect()
    }

    fn scan<'a>(&self, inputs: &'a [Input], reports: &[Report]) -> Passes<'a> {
        let accumulators = reports.iter().flat_map(|report| &report.accumulators).copied();
        Passes { scan: Scan::run(inputs, &self.selection, accumulators), operator_times: OnceLock::new() }
    }

    fn data<'a>(&'a self, inputs: &'a [Input], passes: &'a Passes<'a>) -> Data<'a> {
        let frame_budget_ns = self.frame_budget.map(|budget| budget.as_nanos() as u64);
        Data {
            inputs,
            scan: &passes.scan,
            operator_times: &passes.operator_times,
            selection: &self.selection,
            frame_budget_ns,
            is_for_people: matches!(self.format, Format::Table | Format::Markdown),
            api: None,
            gpu_api: None,
        }
    }
}

/// A report that is ready to be written in one format.
struct Prepared<'a> {
    report: &'a Report,
    data: Data<'a>,
    format: Format,
    body: Body<'a>,
}

enum Body<'a> {
    Table(Table<'a>),
    Document(WriteDocument),
}

impl<'a> Prepared<'a> {
    /// `None` for a report that was not asked for by name, and has nothing to say.
    fn new(report: &'a Report, data: Data<'a>, query: &Query) -> Option<Self> {
        let body = match report.write_document {
            Some(write) if !matches!(query.format, Format::Csv | Format::Tsv) => Body::Document(write),
            _ => {
                let table = report.table(data);
                let mut rows = table.rows.peekable();
                if query.reports.is_empty() && rows.peek().is_none() && table.note.is_none() {
                    return None;
                }
                let hint = report.when_empty.filter(|_| rows.peek().is_none()).map(String::from);
                Body::Table(Table { rows: Box::new(rows), note: table.note.or(hint), ..table })
            }
        };
        Some(Self { report, data, format: query.format, body })
    }

    fn write(self, max_rows: usize, out: &mut dyn Write, remarks: &mut dyn Write) -> io::Result<()> {
        match self.body {
            Body::Table(table) => {
                if let Some(note) = table.note.as_ref().filter(|_| self.format != Format::Table) {
                    writeln!(remarks, "{}: {}", self.report.name, text::inert(note))?;
                }
                render::write(table, self.format, max_rows, out)
            }
            Body::Document(write) => write(self.data, self.format, out),
        }
    }
}

/// Writes each report by itself, to the stream that `open` gives for its name.
pub fn write_reports_apart<W: Write>(
    inputs: &[Input],
    query: &Query,
    remarks: &mut dyn Write,
    mut open: impl FnMut(&str) -> io::Result<W>,
) -> io::Result<()> {
    let reports = query.chosen(inputs);
    let passes = query.scan(inputs, &reports);
    for report in &reports {
        if let Some(prepared) = Prepared::new(report, query.data(inputs, &passes), query) {
            let mut out = open(&report.name)?;
            prepared.write(usize::MAX, &mut out, remarks)?;
            out.flush()?;
        }
    }
    Ok(())
}

/// Every table that has rows, as JSON for the viewer.
pub fn tables_for_viewer(inputs: &[Input], selection: Selection, max_rows: usize) -> serde_json::Value {
    let query = Query { reports: Vec::new(), selection, format: Format::Table, frame_budget: None };
    let mut reports = query.chosen(inputs);
    reports.retain(|report| report.write_document.is_none());
    let passes = query.scan(inputs, &reports);
    let data = query.data(inputs, &passes);
    let tables = reports.iter().filter(|report| !report.is_repeat(data)).filter_map(|report| {
        let mut table = render::for_viewer(report.table(data), max_rows)?;
        table["name"] = report.name.as_str().into();
        table["title"] = report.title.as_str().into();
        Some(table)
    });
    tables.collect()
}

/// Writes reports on all the inputs together. Notes and warnings that have no place in `out` go to `remarks`.
pub fn write_reports(
    inputs: &[Input],
    query: &Query,
    out: &mut dyn Write,
    remarks: &mut dyn Write,
) -> io::Result<()> {
    let (format, is_overview) = (query.format, query.reports.is_empty());
    let reports = query.chosen(inputs);
    let passes = query.scan(inputs, &reports);
    let data = query.data(inputs, &passes);
    let (is_alone, mut is_first) = (reports.len() == 1, true);
    for report in &reports {
        if is_overview && format == Format::Table && report.is_repeat(data) {
            continue;
        }
        let Some(prepared) = Prepared::new(report, data, query) else { continue };
        let gap = if is_first { "" } else { "\n" };
        match format {
            Format::Table if report.write_document.is_some() => write!(out, "{gap}")?,
            Format::Table => writeln!(out, "{gap}{} ({})\n", report.title, report.name)?,
            _ if is_alone => {}
            Format::Json => write!(out, "{}\"{}\": ", if is_first { "{" } else { "," }, report.name)?,
            Format::Csv | Format::Tsv | Format::Markdown => writeln!(out, "{gap}# {}", report.name)?,
        }
        is_first = false;
        prepared.write(if is_overview { OVERVIEW_ROWS } else { usize::MAX }, out, remarks)?;
    }
    if format == Format::Json && !is_alone {
        writeln!(out, "}}")?;
    }
    out.flush()?;
    // The summary, which is the only document, lists the warnings itself.
    if reports.iter().all(|report| report.write_document.is_none()) {
        for warning in inputs.iter().flat_map(Input::warnings) {
            writeln!(remarks, "{}", text::warning(&warning.code, &warning.message))?;
        }
    }
    Ok(())
}
