//! `trace stats`.

use crate::failure::{Failure, finish_writing, say};
use crate::inputs::lists::{self, List, ListOf};
use crate::{booleans, inputs, units};
use clap::builder::{PossibleValue, PossibleValuesParser, StringValueParser, TypedValueParser};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::Duration;
use trace_analysis::{
    ALL_REPORTS, Format, Input, Query, Regex, Steering, report_names, text, write_reports,
    write_reports_apart,
};
use trace_collector::Destination;

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The traces to report on. Several are added together
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The reports to print, with commas between them. A trace also has reports on any other API that it holds,
    /// and `all` is every report that has rows [default: the summary, then the first rows of the chief reports]
    #[arg(short, long = "report", value_name = "REPORT", value_parser = ListOf(ReportName))]
    reports: Vec<List<String>>,
    /// The output format. A table has readable units; the others have nanoseconds [default: table, or csv with -o]
    #[arg(short, long, value_parser = format_parser())]
    format: Option<Format>,
    /// Write each report to BASE_REPORT.EXT. A BASE of `.` is the first trace's name
    #[arg(short, long, value_name = "BASE")]
    output: Option<PathBuf>,
    /// Replace the files of -o if they exist
    #[arg(long)]
    force_overwrite: bool,
    /// Print at most this many rows of each report. A call tree keeps its heaviest
    #[arg(long, value_name = "N", value_parser = row_count)]
    top: Option<usize>,
    /// Order the rows by this column, such as `max` or `instances:asc`. Numbers go down and names go up, unless you add
    /// `:asc` or `:desc`
    #[arg(long, value_name = "COLUMN")]
    sort: Option<String>,
    /// Keep the rows whose name has a match. A call tree keeps the stacks that have one
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    name: Option<Regex>,
    /// Count a frame as a hitch when it takes longer than this, such as 16.7ms [default: twice the median]
    #[arg(long, value_name = "TIME", value_parser = frame_budget)]
    frame_budget: Option<Duration>,
    #[command(flatten)]
    filters: inputs::Filters,
}

fn row_count(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().ok().filter(|&count| count > 0).ok_or("give a number of rows, from 1 up")
}

fn pattern(text: &str) -> Result<Regex, String> {
    Regex::new(text)
        .map_err(|error| format!("{error}\nto match a bracket or another sign itself, put \\ before it"))
}

fn frame_budget(text: &str) -> Result<Duration, String> {
    match units::duration(text)? {
        budget if units::is_bare(text) && budget.as_secs() > 0 => {
            Err(format!("that would be seconds; write {0}ms, or {0}s", text.trim()))
        }
        budget => Ok(budget),
    }
}

/// Lists the built-in reports in help and completions, but takes any name, since a trace can bring reports of its own.
#[derive(Clone)]
struct ReportName;

impl TypedValueParser for ReportName {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        word: &std::ffi::OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, flag, word)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(
            report_names(&[])
                .into_iter()
                .map(|(name, title)| PossibleValue::new(name).help(title))
                .chain([PossibleValue::new(ALL_REPORTS).help("Every report that has rows")]),
        ))
    }
}

fn check_report_names(wanted: &[String], inputs: &[Input]) -> Result<(), Failure> {
    /// How alike two names must be for one to be suggested for the other, from 0 to 1.
    const SIMILAR: f64 = 0.7;
    if wanted.is_empty() {
        return Ok(());
    }
    let known: Vec<_> =
        report_names(inputs).into_iter().map(|(name, _)| name).chain([ALL_REPORTS.into()]).collect();
    let Some(unknown) = wanted.iter().find(|name| !known.contains(name)) else { return Ok(()) };
    let likeness = |name: &String| strsim::jaro(name, unknown);
    let closest = known
        .iter()
        .filter(|name| likeness(name) > SIMILAR)
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = closest.map_or(String::new(), |name| format!("; did you mean '{name}'?"));
    Err(Failure::usage(format!(
        "there is no report called '{unknown}'{hint}\nthe reports are: {}",
        known.join(", ")
    )))
}

pub fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["table", "csv", "tsv", "json"]).map(|name| match name.as_str() {
        "csv" => Format::Csv,
        "tsv" => Format::Tsv,
        "json" => Format::Json,
        _ => Format::Table,
    })
}

pub fn run(
    Arguments { files, reports, format, output, force_overwrite, top, sort, name, frame_budget, filters }: Arguments,
) -> Result<u8, Failure> {
    let (mut reports, mut seen) = (lists::items(&reports), std::collections::BTreeSet::new());
    reports.retain(|report| seen.insert(report.clone()));
    let inputs = inputs::open_all(&files)?;
    check_report_names(&reports, &inputs)?;
    let base = output.filter(|base| base.as_os_str() != "-");
    let format = format.unwrap_or(if base.is_some() { Format::Csv } else { Format::Table });
    let query = Query {
        reports,
        selection: filters.selection(&inputs)?,
        steering: Steering { name, sort, top },
        format,
        frame_budget,
    };
    match base {
        Some(base) if base.as_os_str() == "." => {
            save(&inputs, &query, &inputs::stem(&files[0]).unwrap_or("report".into()), force_overwrite)
        }
        Some(base) => save(&inputs, &query, &base, force_overwrite),
        None => print(&inputs, &query),
    }
}

/// Writes a file for each report. If any cannot be written, none is kept.
fn save(inputs: &[Input], query: &Query, base: &Path, replace: bool) -> Result<u8, Failure> {
    let ending = match query.format {
        Format::Table | Format::Markdown => "txt",
        Format::Csv => "csv",
        Format::Tsv => "tsv",
        Format::Json => "json",
    };
    let mut destinations = Vec::new();
    let written = write_reports_apart(inputs, query, &mut io::stderr(), |report| {
        let mut path = base.as_os_str().to_owned();
        path.push(format!("_{report}.{ending}"));
        let (destination, file) = Destination::create(path.into(), replace).map_err(io::Error::other)?;
        destinations.push(destination);
        Ok(BufWriter::new(file))
    });
    finish_writing(written, "the reports")?;
    for destination in destinations {
        say(&text::inert(&format!(
            "trace: wrote {}",
            destination.commit().map_err(Failure::usage)?.display()
        )));
    }
    inputs::repeat_warnings(inputs);
    Ok(0)
}

pub fn print(inputs: &[Input], query: &Query) -> Result<u8, Failure> {
    finish_writing(
        write_reports(inputs, query, &mut BufWriter::new(io::stdout().lock()), &mut io::stderr()),
        "the reports",
    )
}
