//! `trace analyze`.

use crate::failure::{Failure, finish_writing};
use crate::{booleans, inputs};
use std::io;
use std::path::PathBuf;
use trace_analysis::Analysis;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "text")]
    Table,
    Json,
}

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The trace to analyze, or one for each rank of a job
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// `json` is an array of objects with rule, cost_ns, start_ns, end_ns, cause, advice and evidence
    #[arg(short, long, default_value = "table")]
    format: Format,

    #[command(flatten)]
    scope: inputs::Scope,
}

pub fn run(Arguments { files, format, scope }: Arguments) -> Result<u8, Failure> {
    let inputs = inputs::open_all(&files)?;
    let (analysis, mut out) =
        (Analysis::of(&inputs, &inputs::Filters::from(scope).selection(&inputs)?), io::stdout().lock());
    let written = match format {
        Format::Table => analysis.write_readable(&mut out),
        Format::Json => analysis.write_json(&mut out, &mut io::stderr()),
    };
    inputs::repeat_warnings(&inputs);
    finish_writing(written, "the findings")
}
