//! `trace merge`.

use crate::failure::{Failure, say};
use crate::{booleans, inputs, output};
use std::path::PathBuf;
use trace_analysis::{Alignment, merge, text};

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The traces to merge. They are not changed
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The trace to write
    #[arg(short, long, value_name = "OUT", default_value = "merged.trace")]
    output: PathBuf,

    /// Replace OUT if it exists
    #[arg(short, long)]
    force_overwrite: bool,
}

pub fn run(Arguments { files, output, force_overwrite }: Arguments) -> Result<u8, Failure> {
    let inputs = inputs::open_all(&files)?;
    let alignment = Alignment::of(&inputs).map_err(Failure::usage)?;
    let mut warnings = Vec::new();
    output::trace(output, force_overwrite, &files, |sink| {
        let bar = crate::progress::bar("merging", inputs.len() as u64);
        let merged;
        (merged, warnings) = merge(&inputs, &alignment, sink, &|done| bar.set_position(done));
        Ok(merged)
    })?;
    say(&text::inert(&format!("trace: {}", alignment.accuracy)));
    inputs::repeat_warnings(&inputs);
    for warning in warnings {
        say(&text::warning(&warning.code, &warning.message));
    }
    Ok(0)
}
