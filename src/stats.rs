//! `trace stats`.

use crate::{Failure, finish_writing, inputs};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use std::io::{self, BufWriter};
use std::path::PathBuf;
use trace_analysis::{Format, Input, Query, Report, write_reports};

#[derive(clap::Args)]
pub struct Arguments {
    /// Several traces are added together
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The reports to print [default: the summary, then every report that has rows]
    #[arg(short, long = "report", value_name = "REPORT", value_delimiter = ',', value_parser = report_parser())]
    reports: Vec<&'static Report>,
    /// A table has readable units; the others have nanoseconds
    #[arg(short, long, default_value = "table", value_parser = format_parser())]
    format: Format,
    /// Count a frame as a hitch when it takes longer than this [default: twice the median]
    #[arg(long, value_name = "TIME", value_parser = crate::units::duration)]
    frame_budget: Option<std::time::Duration>,
    #[command(flatten)]
    filters: inputs::Filters,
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
    Arguments { files, mut reports, format, frame_budget, filters }: Arguments,
) -> Result<u8, Failure> {
    let mut seen = std::collections::BTreeSet::new();
    reports.retain(|report| seen.insert(report.name));
    let inputs = files.iter().map(|path| inputs::open(path)).collect::<Result<Vec<_>, _>>()?;
    print(&inputs, &Query { reports, selection: filters.selection(&inputs)?, format, frame_budget })
}

pub fn print(inputs: &[Input], query: &Query) -> Result<u8, Failure> {
    finish_writing(
        write_reports(inputs, query, &mut BufWriter::new(io::stdout().lock()), &mut io::stderr()),
        "the reports",
    )
}
