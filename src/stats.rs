//! `trace stats`.

use crate::{Failure, booleans, finish_writing, inputs, say, units};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::Duration;
use trace_analysis::{Format, Input, Query, Report, text, write_reports, write_reports_apart};
use trace_collector::Destination;

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// Several traces are added together
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The reports to print [default: the summary, then every report that has rows]
    #[arg(short, long = "report", value_name = "REPORT", value_delimiter = ',', value_parser = report_parser())]
    reports: Vec<&'static Report>,
    /// A table has readable units; the others have nanoseconds [default: table, or csv with -o]
    #[arg(short, long, value_parser = format_parser())]
    format: Option<Format>,
    /// Write each report to BASE_REPORT.EXT. A BASE of `.` is the first trace's name
    #[arg(short, long, value_name = "BASE")]
    output: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    force_overwrite: bool,
    /// Count a frame as a hitch when it takes longer than this, such as 16.7ms [default: twice the median]
    #[arg(long, value_name = "TIME", value_parser = frame_budget)]
    frame_budget: Option<Duration>,
    #[command(flatten)]
    filters: inputs::Filters,
}

fn frame_budget(text: &str) -> Result<Duration, String> {
    match units::duration(text)? {
        budget if units::is_bare(text) && budget.as_secs() > 0 => {
            Err(format!("that would be seconds; write {0}ms, or {0}s", text.trim()))
        }
        budget => Ok(budget),
    }
}

fn report_parser() -> impl TypedValueParser<Value = &'static Report> {
    PossibleValuesParser::new(
        Report::ALL.iter().map(|report| PossibleValue::new(report.name).help(report.title)),
    )
    .try_map(|name| Report::ALL.iter().find(|report| report.name == name).ok_or("there is no such report"))
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["table", "csv", "tsv", "json"]).map(|name| match name.as_str() {
        "csv" => Format::Csv,
        "tsv" => Format::Tsv,
        "json" => Format::Json,
        _ => Format::Table,
    })
}

pub fn run(
    Arguments { files, mut reports, format, output, force_overwrite, frame_budget, filters }: Arguments,
) -> Result<u8, Failure> {
    let mut seen = std::collections::BTreeSet::new();
    reports.retain(|report| seen.insert(report.name));
    let inputs = inputs::open_all(&files)?;
    let base = output.filter(|base| base.as_os_str() != "-");
    let format = format.unwrap_or(if base.is_some() { Format::Csv } else { Format::Table });
    let query = Query { reports, selection: filters.selection(&inputs)?, format, frame_budget };
    match base {
        Some(base) if base.as_os_str() == "." => {
            save(&inputs, &query, &files[0].with_extension(""), force_overwrite)
        }
        Some(base) => save(&inputs, &query, &base, force_overwrite),
        None => print(&inputs, &query),
    }
}

/// No file is kept unless all can be.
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
