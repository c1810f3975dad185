//! `trace import`.

use crate::failure::Failure;
use crate::{booleans, inputs, output};
use std::path::PathBuf;
use trace_analysis::import_sqlite;

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The database that `nsys export --type sqlite` wrote
    file: PathBuf,

    /// The trace to write [default: FILE, ending in .trace]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Replace OUT if it exists
    #[arg(short, long)]
    force_overwrite: bool,
}

pub fn run(Arguments { file, output, force_overwrite }: Arguments) -> Result<u8, Failure> {
    let refuse = |why: String| Failure::usage(format!("cannot import {}: {why}", file.display()));
    let found = file.canonicalize().map_err(|error| refuse(format!("{error}; check the path")))?;
    if !found.is_file() {
        return Err(refuse("it is not a regular file; give the path of a .sqlite file".into()));
    }
    let path = output::trace(
        output.unwrap_or(file.with_extension("")),
        force_overwrite,
        std::slice::from_ref(&file),
        |sink| {
            let bar = crate::progress::bar("importing", 1);
            let progress = |done, total| bar.update(|state| _ = (state.set_len(total), state.set_pos(done)));
            import_sqlite(&found, sink, &progress).map_err(refuse)
        },
    )?;
    inputs::repeat_warnings(&[inputs::open(&path)?]);
    Ok(0)
}
