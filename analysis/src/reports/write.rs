//! Makes the reports that were asked for, and writes them to one stream, to a file each, or for the viewer.

use super::list::all_reports;
use super::operator_times::Totals;
use super::report::{Data, Headline, Report, WriteDocument};
use super::steering::Steering;
use crate::input::Input;
use crate::job::Waits;
use crate::render::{self, Format, refusal};
use crate::scan::Scan;
use crate::selection::Selection;
use crate::table::Table;
use crate::text;
use std::io::{self, Write};
use std::sync::OnceLock;

/// With no report named, people get this many tables, of this many rows.
const HEADLINES: usize = 6;
const HEADLINE_ROWS: usize = 6;
/// They get this many rows of each with `-r all`.
const OVERVIEW_ROWS: usize = 15;
/// In place of a report's name: every report that has rows.
pub const ALL_REPORTS: &str = "all";

/// What to report.
pub struct Query {
    /// Names from [`report_names`](crate::report_names), or [`ALL_REPORTS`]. When empty: the default reports that have rows.
    pub reports: Vec<String>,
    pub selection: Selection,
    pub steering: Steering,
    pub format: Format,
    /// A frame that takes longer is a hitch. By default, that is twice the median.
    pub frame_budget: Option<std::time::Duration>,
}

/// The results of the passes over the traces that several reports share.
struct Passes<'a> {
    scan: Scan<'a>,
    operator_times: OnceLock<Totals>,
    job_waits: OnceLock<Waits<'a>>,
}

impl Query {
    /// The default reports on everything, for people.
    pub fn overview() -> Self {
        Self {
            reports: Vec::new(),
            selection: Selection::ALL,
            steering: Steering::default(),
            format: Format::Table,
            frame_budget: None,
        }
    }

    fn names_reports(&self) -> bool {
        !self.reports.is_empty() && !self.reports.iter().any(|name| name == ALL_REPORTS)
    }

    fn chosen(&self, inputs: &[Input]) -> Vec<Report> {
        let mut all = all_reports(inputs);
        if !self.names_reports() {
            let is_copy = |report: &Report| report.gpu_api.is_some();
            all.retain(|report| report.is_default || !(self.reports.is_empty() || is_copy(report)));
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
        Passes {
            scan: Scan::run(inputs, &self.selection, accumulators),
            operator_times: OnceLock::new(),
            job_waits: OnceLock::new(),
        }
    }

    fn data<'a>(&'a self, inputs: &'a [Input], passes: &'a Passes<'a>, max_rows: usize) -> Data<'a> {
        let frame_budget_ns = self.frame_budget.map(|budget| budget.as_nanos() as u64);
        Data {
            inputs,
            scan: &passes.scan,
            operator_times: &passes.operator_times,
            job_waits: &passes.job_waits,
            selection: &self.selection,
            steering: &self.steering,
            max_rows: self.steering.top.unwrap_or(max_rows),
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
    fn new(report: &'a Report, data: Data<'a>, query: &'a Query) -> io::Result<Option<Self>> {
        let body = match report.write_document {
            Some(write) if !matches!(query.format, Format::Csv | Format::Tsv) => Body::Document(write),
            _ => {
                let mut table = report.table(data);
                if !report.is_tree && report.write_document.is_none() {
                    table = query.steering.apply(table).map_err(refusal)?;
                }
                let mut rows = table.rows.peekable();
                if !query.names_reports()
                    && rows.peek().is_none()
                    && (table.note.is_none() || query.steering.name.is_some())
                {
                    return Ok(None);
                }
                let hint = if query.steering.name.is_some() {
                    Some("no row matches --name")
                } else {
                    report.when_empty
                };
                let hint = hint.filter(|_| rows.peek().is_none()).map(String::from);
                Body::Table(Table { rows: Box::new(rows), note: table.note.or(hint), ..table })
            }
        };
        Ok(Some(Self { report, data, format: query.format, body }))
    }

    /// Those of `reports` that have something to say. It fails if `--sort` fits none of them.
    fn all(
        reports: &'a [Report],
        data: Data<'a>,
        query: &'a Query,
    ) -> io::Result<Box<dyn Iterator<Item = io::Result<Self>> + 'a>> {
        let is_wanted =
            move |report: &&Report| query.names_reports() || !data.is_for_people || !report.is_repeat(data);
        let all = reports
            .iter()
            .filter(is_wanted)
            .filter_map(move |report| Self::new(report, data, query).transpose());
        let Some(wanted) = &query.steering.sort else { return Ok(Box::new(all)) };
        let all = all.collect::<io::Result<Vec<_>>>()?;
        let columns: Vec<_> = all.iter().filter_map(Self::sortable_columns).collect();
        if columns.iter().any(|columns| query.steering.can_sort(columns)) {
            return Ok(Box::new(all.into_iter().map(Ok)));
        }
        Err(refusal(match columns[..] {
            [] => "there is no table to sort: the summary and the call trees keep their order".into(),
            [only] => {
                format!("there is no column '{wanted}' to sort by; the columns are: {}", only.join(", "))
            }
            _ => format!(
                "none of these reports has a column '{wanted}' to sort by; name one with -r to see its columns"
            ),
        }))
    }

    fn sortable_columns(&self) -> Option<&[String]> {
        match &self.body {
            Body::Table(table) if !self.report.is_tree && self.report.write_document.is_none() => {
                Some(&table.columns)
            }
            _ => None,
        }
    }

    fn write(self, out: &mut dyn Write, remarks: &mut dyn Write) -> io::Result<()> {
        match self.body {
            Body::Table(table) => {
                if let Some(note) = table.note.as_ref().filter(|_| self.format != Format::Table) {
                    writeln!(remarks, "{}: {}", self.report.name, text::inert(note))?;
                }
                render::write(table, self.format, self.data.max_rows, out)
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
    for prepared in Prepared::all(&reports, query.data(inputs, &passes, usize::MAX), query)? {
        let prepared = prepared?;
        let mut out = open(&prepared.report.name)?;
        prepared.write(&mut out, remarks)?;
        out.flush()?;
    }
    Ok(())
}

/// Gives `visit` each table of the query, with its report's name and title. With no report named, those are the default
/// ones and `also`. The error is for the user.
pub fn each_table(
    inputs: &[Input],
    query: &Query,
    also: &[&str],
    mut visit: impl FnMut(&str, &str, Table),
) -> Result<(), String> {
    let mut reports = query.chosen(inputs);
    reports.extend(all_reports(inputs).into_iter().filter(|report| also.contains(&&*report.name)));
    reports.retain(|report| report.write_document.is_none());
    let passes = query.scan(inputs, &reports);
    let data = query.data(inputs, &passes, usize::MAX);
    for report in reports.iter().filter(|report| query.names_reports() || !report.is_repeat(data)) {
        // A tree picks its own branches by name, and is never cut short, since that would drop its lighter roots.
        let table = report.table(if report.is_tree { Data { max_rows: usize::MAX, ..data } } else { data });
        visit(&report.name, &report.title, if report.is_tree { table } else { query.steering.apply(table)? });
    }
    Ok(())
}

/// Writes reports on all the inputs together. Notes and warnings that have no place in `out` go to `remarks`.
pub fn write_reports(
    inputs: &[Input],
    query: &Query,
    out: &mut dyn Write,
    remarks: &mut dyn Write,
) -> io::Result<()> {
    let (format, mut reports) = (query.format, query.chosen(inputs));
    let wants_headlines = query.reports.is_empty() && format == Format::Table;
    let max_rows = match format {
        Format::Table if wants_headlines => HEADLINE_ROWS,
        Format::Table if !query.names_reports() => OVERVIEW_ROWS,
        _ => usize::MAX,
    };
    if wants_headlines {
        reports.sort_by_key(|report| (report.headline.is_none(), report.headline));
    }
    let passes = query.scan(inputs, &reports);
    let (is_alone, mut is_first, mut shown, mut left_out) =
        (reports.len() == 1, true, Vec::new(), Vec::new());
    for prepared in Prepared::all(&reports, query.data(inputs, &passes, max_rows), query)? {
        let prepared = prepared?;
        let report = prepared.report;
        let has_room = |place: &Headline| {
            shown.len() <= HEADLINES && !(*place == Headline::Code && shown.contains(place))
        };
        match report.headline.filter(has_room) {
            Some(place) => shown.push(place),
            None if wants_headlines => {
                left_out.push(&*report.name);
                continue;
            }
            None => {}
        }
        let gap = if is_first { "" } else { "\n" };
        match format {
            Format::Table if report.write_document.is_some() => write!(out, "{gap}")?,
            Format::Table => writeln!(out, "{gap}{} ({})\n", report.title, report.name)?,
            _ if is_alone => {}
            Format::Json => write!(out, "{}\"{}\": ", if is_first { "{" } else { "," }, report.name)?,
            Format::Csv | Format::Tsv | Format::Markdown => writeln!(out, "{gap}# {}", report.name)?,
        }
        is_first = false;
        prepared.write(out, remarks)?;
    }
    if !left_out.is_empty() {
        let lines: Vec<_> = left_out.chunks(6).map(|names| names.join(", ")).collect();
        writeln!(
            out,
            "\n`trace analyze` says why the time went there. `-r all` adds these reports, and `-r NAME` prints one in full:"
        )?;
        writeln!(out, "  critical_path, range_sum,\n  {}", lines.join(",\n  "))?;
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
