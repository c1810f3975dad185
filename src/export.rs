//! `trace export`.

use crate::booleans;
use crate::destination::Destination;
use crate::{Failure, finish_writing, inputs, say};
use std::io::{self, BufWriter};
use std::path::PathBuf;
use trace_analysis::{text, write_jsonl};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One JSON object a line, in order of `end_ns`
    Jsonl,
}

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The trace to read
    file: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(short, long)]
    force_overwrite: bool,
    #[command(flatten)]
    span: inputs::Span,
}

pub fn run(
    Arguments { file, format: Format::Jsonl, output, force_overwrite, span }: Arguments,
) -> Result<u8, Failure> {
    let (window, input) = (span.window()?, inputs::open(&file)?);
    let status = match output.filter(|path| path.as_os_str() != "-") {
        None => finish_writing(
            write_jsonl(&input.trace, window, &mut BufWriter::new(io::stdout().lock())),
            "the events",
        )?,
        Some(path) if path.canonicalize().ok() == file.canonicalize().ok() => {
            return Err(Failure::usage(format!(
                "{} is the trace itself; choose another name with -o",
                path.display()
            )));
        }
        Some(path) => {
            let (destination, file) =
                Destination::create(path.clone(), force_overwrite).map_err(Failure::usage)?;
            finish_writing(
                write_jsonl(&input.trace, window, &mut BufWriter::new(file)),
                &path.display().to_string(),
            )?;
            destination.commit().map_err(Failure::usage).map(|_| 0)?
        }
    };
    input.warnings().iter().for_each(|warning| say(&text::warning(&warning.code, &warning.message)));
    Ok(status)
}
