//! `trace import`.

use crate::failure::Failure;
use crate::inputs::{Content, PlainFile};
use crate::{booleans, inputs, output};
use std::path::PathBuf;
use trace_analysis::{import_chrome, import_sqlite};

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The JSON that torch.profiler wrote, any other Chrome trace, the database that `nsys export --type sqlite` wrote, or - for standard input. It may be compressed with gzip or zstd
    file: PathBuf,

    /// The trace to write [default: FILE, ending in .trace, or imported.trace for a pipe]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Replace OUT if it exists
    #[arg(short, long)]
    force_overwrite: bool,
}

pub fn run(Arguments { file, output, force_overwrite }: Arguments) -> Result<u8, Failure> {
    let refuse = |why: String| Failure::usage(format!("cannot import {}: {why}", file.display()));
    let plain = PlainFile::to_import(&file).map_err(refuse)?;
    if plain.is_cut {
        return Err(refuse("its compressed data is cut short; copy it again".into()));
    }
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let path = output::trace(
        output.or_else(|| inputs::stem(&file)).unwrap_or("imported".into()),
        force_overwrite,
        std::slice::from_ref(&file),
        |sink| {
            let bar = crate::progress::bar("importing", 1);
            let progress = |done, total| bar.update(|state| _ = (state.set_len(total), state.set_pos(done)));
            let import = if plain.content == Content::Json { import_chrome } else { import_sqlite };
            import(&plain.path, &name, sink, &progress).map_err(refuse)
        },
    )?;
    inputs::repeat_warnings(&[inputs::open(&path)?]);
    Ok(0)
}
