//! `trace diff`.

use crate::failure::{Failure, finish_writing, say};
use crate::{booleans, inputs};
use std::io;
use std::path::PathBuf;
use trace_analysis::{self as analysis, Diff, Selection};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    #[value(alias = "md")]
    Markdown,
}

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The trace before the change
    old: PathBuf,

    /// The trace after the change
    new: PathBuf,

    /// table and markdown show the changes that matter; json and csv have every item, in nanoseconds
    #[arg(short, long, default_value = "table")]
    format: Format,

    /// Exit 1 on a regression: an item that is new, or slower by more than PERCENT and by more than noise. It must also
    /// add over 5% to the old run's length
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    fail_over: Option<f64>,

    /// Compare a Python program's native functions, the interpreter's among them, in place of its Python functions
    #[arg(long)]
    interpreter_frames: bool,
}

fn share(text: &str) -> Result<f64, String> {
    let percent = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    percent
        .filter(|percent| percent.is_finite() && *percent >= 0.0)
        .map(|percent| percent / 100.0)
        .ok_or("give a percentage, such as 10%".into())
}

pub fn run(Arguments { old, new, format, fail_over, interpreter_frames }: Arguments) -> Result<u8, Failure> {
    let inputs = inputs::open_all(&[old, new])?;
    let selection = Selection { interpreter_frames, ..Selection::ALL };
    let diff = Diff::of([&inputs[0], &inputs[1]], &selection, fail_over);
    let format = match format {
        Format::Table => analysis::Format::Table,
        Format::Json => analysis::Format::Json,
        Format::Csv => analysis::Format::Csv,
        Format::Markdown => analysis::Format::Markdown,
    };
    finish_writing(diff.write(format, &mut io::stdout().lock(), &mut io::stderr()), "the changes")?;
    inputs::repeat_warnings(&inputs);
    if let count @ 1.. = diff.regressions() {
        say(&format!("trace: failing for --fail-over: {count} item(s) regressed"));
    }
    Ok((diff.regressions() > 0).into())
}
