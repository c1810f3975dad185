//! `trace export`.

mod html;

use crate::failure::{Failure, finish_writing};
use crate::{booleans, inputs, output, progress};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use trace_analysis::{self as analysis, Weight};
use trace_format::Nanos;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One JSON object a line, in order of `end_ns`
    Jsonl,
    /// For ui.perfetto.dev and its trace processor
    Perfetto,
    /// Chrome's JSON, which many viewers read
    Chrome,
    /// A database in Nsight Systems' schema
    Sqlite,
    /// A folder with a table for each kind of event, for DuckDB, Spark or pandas
    Parquet,
    /// A line for each distinct stack, for flamegraph.pl, inferno or speedscope
    Folded,
    /// A flame graph, as SVG
    Flamegraph,
    /// The viewer as one page, which opens with no network and no trace
    Html,
}

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The trace to read
    file: PathBuf,
    /// Catches `-f FORMAT`, which other commands take
    #[arg(hide = true, value_name = "EXTRA", value_parser = refuse_extra_word)]
    extra: Vec<String>,
    /// The format to write
    #[arg(long)]
    format: Format,
    /// The file or folder to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(short, long)]
    force_overwrite: bool,
    /// For folded and flamegraph: show the time in blocking calls instead of CPU samples
    #[arg(long)]
    blocked: bool,
    #[command(flatten)]
    filters: inputs::Filters,
}

fn refuse_extra_word(_: &str) -> Result<String, &'static str> {
    Err("export takes one trace, and its -f means --force-overwrite; choose a format with --format, \
         or join several traces with `trace merge`")
}

pub fn run(
    Arguments { file, format, output, force_overwrite, blocked, filters, .. }: Arguments,
) -> Result<u8, Failure> {
    let input = inputs::open(&file)?;
    let (trace, selection) = (&input.trace, filters.selection(std::slice::from_ref(&input))?);
    let weight = if blocked { Weight::Blocked } else { Weight::OnCpu };
    if matches!(format, Format::Folded | Format::Flamegraph) {
        if let Some(lack) = weight.lacking_in(trace.catalog()) {
            return Err(Failure::usage(format!("{} has no {lack}", input.name)));
        }
    } else if blocked {
        return Err(Failure::usage("--blocked is for --format folded and flamegraph; leave it out".into()));
    }
    let output = output.filter(|path| path.as_os_str() != "-");
    if matches!(format, Format::Html) {
        return html::run(input, &file, &selection, output, force_overwrite);
    }
    let is_on_screen = output.is_none() && io::stdout().is_terminal();
    let from = selection.window.from.max(trace.span().from);
    let bar = progress::bar("exporting", selection.window.overlap(from, trace.duration()));
    let progress = |at: Nanos| {
        if !is_on_screen {
            bar.set_position(at.since(from).max(bar.position()))
        }
    };
    let write = |out: &mut dyn Write| match format {
        Format::Perfetto => analysis::write_perfetto(trace, &selection, &progress, out),
        Format::Chrome => analysis::write_chrome(trace, &selection, &progress, out),
        Format::Folded => analysis::write_folded(trace, &selection, weight, out),
        Format::Flamegraph => analysis::write_flame_graph(trace, &selection, weight, out),
        _ => analysis::write_jsonl(trace, &selection, &progress, out),
    };
    match (format, output) {
        (Format::Perfetto, None) if is_on_screen => {
            Err(Failure::usage("a Perfetto trace is not text; name a file with -o".into()))
        }
        (Format::Sqlite | Format::Parquet, None) => {
            Err(Failure::usage("this format cannot be streamed; name a file or folder for it with -o".into()))
        }
        (_, None) => finish_writing(write(&mut BufWriter::new(io::stdout().lock())), "the events").map(drop),
        (Format::Parquet, Some(path)) => {
            let names: Vec<_> = analysis::parquet_files().collect();
            output::folder(&path, force_overwrite, &names, |folder| {
                analysis::write_parquet(trace, &selection, &progress, folder)
            })
        }
        (_, Some(path)) => output::file(&path, force_overwrite, &[file], |file, partial| {
            let written = match format {
                Format::Sqlite => analysis::write_sqlite(trace, &selection, &progress, partial),
                _ => write(&mut BufWriter::new(file)),
            };
            written.map_err(output::cannot_write(&path))
        }),
    }?;
    drop(bar);
    inputs::repeat_warnings(&[input]);
    Ok(0)
}
