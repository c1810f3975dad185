//! `trace export`.

use crate::booleans;
use crate::destination::Destination;
use crate::{Failure, finish_writing, inputs, say};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use trace_analysis::{
    Weight, text, write_chrome, write_flame_graph, write_folded, write_jsonl, write_perfetto,
};
use trace_format::{Kind, Nanos, Trace};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One JSON object a line, in order of `end_ns`
    Jsonl,
    /// For ui.perfetto.dev and its trace processor
    Perfetto,
    /// Chrome's JSON, which many viewers read
    Chrome,
    /// A line for each distinct stack, for flamegraph.pl, inferno or speedscope
    Folded,
    /// A flame graph, as SVG
    Flamegraph,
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
    /// Weigh stacks by the time in blocking calls, and not by CPU samples
    #[arg(long)]
    blocked: bool,
    #[command(flatten)]
    filters: inputs::Filters,
}

fn check_stacks(trace: &Trace, weight: Weight, name: &str) -> Result<(), Failure> {
    let catalog = trace.catalog();
    let has = |kind, source| {
        catalog.tracks().any(|(_, track)| track.kind == kind && &catalog[track.source] == source)
    };
    match weight {
        Weight::OnCpu if !has(Kind::SAMPLE, "cpu") => {
            Err("CPU samples; record a longer run with sampling on, or try --blocked")
        }
        Weight::Blocked if !has(Kind::CALL, "osrt") => {
            Err("blocking calls; launch the program with osrt among the APIs of -t")
        }
        _ => Ok(()),
    }
    .map_err(|lack| Failure::usage(format!("{name} has no {lack}")))
}

pub fn run(
    Arguments { file, format, output, force_overwrite, blocked, filters }: Arguments,
) -> Result<u8, Failure> {
    let input = inputs::open(&file)?;
    let (trace, selection) = (&input.trace, filters.selection(std::slice::from_ref(&input))?);
    let weight = if blocked { Weight::Blocked } else { Weight::OnCpu };
    if matches!(format, Format::Folded | Format::Flamegraph) {
        check_stacks(trace, weight, &input.name)?;
    } else if blocked {
        return Err(Failure::usage("--blocked is for --format folded and flamegraph; leave it out".into()));
    }
    let output = output.filter(|path| path.as_os_str() != "-");
    let is_on_screen = output.is_none() && io::stdout().is_terminal();
    if is_on_screen && matches!(format, Format::Perfetto) {
        return Err(Failure::usage("a Perfetto trace is not text; name a file with -o".into()));
    }
    let write = |out: &mut dyn Write| {
        let from = selection.window.from;
        let bar = if is_on_screen {
            ProgressBar::hidden()
        } else {
            ProgressBar::new(selection.window.overlap(from, trace.duration()))
        };
        let style = ProgressStyle::with_template("trace: exporting {wide_bar} {percent}%");
        let bar = bar
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_finish(ProgressFinish::AndClear);
        let progress = |at: Nanos| bar.set_position(at.since(from));
        match format {
            Format::Jsonl => write_jsonl(trace, &selection, &progress, out),
            Format::Perfetto => write_perfetto(trace, &selection, &progress, out),
            Format::Chrome => write_chrome(trace, &selection, &progress, out),
            Format::Folded => write_folded(trace, &selection, weight, out),
            Format::Flamegraph => write_flame_graph(trace, &selection, weight, out),
        }
    };
    let status = match output {
        None => finish_writing(write(&mut BufWriter::new(io::stdout().lock())), "the events")?,
        Some(path) if path.canonicalize().ok() == file.canonicalize().ok() => {
            return Err(Failure::usage(format!(
                "{} is the trace itself; choose another name with -o",
                path.display()
            )));
        }
        Some(path) => {
            let (destination, file) =
                Destination::create(path.clone(), force_overwrite).map_err(Failure::usage)?;
            finish_writing(write(&mut BufWriter::new(file)), &path.display().to_string())?;
            destination.commit().map_err(Failure::usage).map(|_| 0)?
        }
    };
    input.warnings().iter().for_each(|warning| say(&text::warning(&warning.code, &warning.message)));
    Ok(status)
}
