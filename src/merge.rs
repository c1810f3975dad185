//! `trace merge`.

use crate::{Failure, booleans, inputs, output, say};
use std::path::PathBuf;
use trace_analysis::{Alignment, merge, text};

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The traces, which are left as they are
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
    output::trace(output, force_overwrite, &files, |sink| {
        let bar = crate::progress::bar("merging", inputs.len() as u64);
        Ok(merge(&inputs, &alignment, sink, &|done| bar.set_position(done)))
    })?;
    say(&text::inert(&format!("trace: {}", alignment.trust)));
    inputs::repeat_warnings(&inputs);
    Ok(0)
}
