//! `trace record`.

mod console;
mod name;

use crate::booleans;
use crate::destination::Destination;
use crate::{Failure, inputs, stats, units};
use clap::builder::PossibleValuesParser;
use console::Console;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use trace_analysis::{Format, Query, text};
use trace_collector::{Api, ApiState, Apis, GpuDetail, Observer, Options, Outcome, Recorder, StartError};
use trace_format::{Compression, Window};

pub const RECORDER_FAILED: u8 = 125;
const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

static AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libtrace_agent.so"));

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Scope {
    #[value(alias = "cpu")]
    ProcessTree,
    None,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum WhenFull {
    Drop,
    Wait,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Codec {
    Zstd,
    None,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum GraphDetail {
    Graph,
    Node,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Detail {
    Frames,
    Passes,
    Commands,
}

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The trace's name, with %p (pid), %h (host), %q{VARIABLE} and %% expanded [default: reportN.trace]
    #[arg(short, long, value_name = "NAME")]
    output: Option<OsString>,
    /// Replace the trace if it exists
    #[arg(short, long)]
    force_overwrite: bool,
    /// The APIs to trace [default: all]
    #[arg(short, long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Api::ALL.map(Api::name).into_iter().chain(["none"])))]
    trace: Vec<String>,
    /// Whose CPU stacks to sample
    #[arg(short, long, value_name = "SCOPE", default_value = "process-tree")]
    sample: Scope,
    /// Whose context switches to record
    #[arg(long, value_name = "SCOPE", default_value = "process-tree")]
    cpuctxsw: Scope,
    /// Samples for each second that a thread runs
    #[arg(long, value_name = "HZ", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=50_000))]
    sampling_frequency: u32,
    /// Stop after this long, and send the program SIGTERM: seconds, or a number with a unit
    #[arg(short, long, value_name = "TIME", value_parser = units::duration)]
    duration: Option<Duration>,
    /// What a thread does when its ring is full: drop events and count them, or wait for room
    #[arg(long, value_name = "ACTION", default_value = "drop")]
    when_full: WhenFull,
    /// The most that one thread's ring may hold, from 64K to 4G. A ring grows only as it needs to
    #[arg(long, value_name = "SIZE", default_value = "64M", value_parser = buffer_size)]
    buffer_size: usize,
    /// How to compress the trace
    #[arg(long, value_name = "CODEC", default_value = "zstd")]
    compress: Codec,
    /// How finely to time OpenGL and Vulkan on the GPU: frames or submits, passes and groups too, or each draw and dispatch too
    #[arg(long, value_name = "DETAIL", default_value = "passes")]
    gpu_detail: Detail,
    /// Time a CUDA graph as a whole, or each of its nodes
    #[arg(long, value_name = "DETAIL", default_value = "graph")]
    cuda_graph_trace: GraphDetail,
    /// The CUPTI library to use, or its folder [default: search for one]
    #[arg(long, value_name = "PATH", value_parser = existing)]
    cupti: Option<PathBuf>,
    /// A fact to store in the trace; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = fact)]
    meta: Vec<(String, String)>,
    /// Print the default reports afterwards
    #[arg(long)]
    stats: bool,
    /// Exit 125 if an API named with -t gave no events, or any event was lost
    #[arg(long)]
    strict: bool,
    /// Say what the recorder did; twice for what the agent did too
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// The program to run, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

fn buffer_size(text: &str) -> Result<usize, String> {
    Some(units::size(text)?)
        .filter(|size| (64 << 10..=4 << 30).contains(size))
        .ok_or("give a size from 64K to 4G".into())
}

fn existing(text: &str) -> Result<PathBuf, String> {
    std::fs::canonicalize(text)
        .map_err(|error| format!("{error}; give the path of libcupti.so, or of its folder"))
}

fn fact(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE".into())
}

fn failed(message: String) -> Failure {
    Failure { message, status: RECORDER_FAILED }
}

impl Arguments {
    fn options(&self) -> Options {
        let is_named = |api: &Api| self.trace.iter().any(|name| name.eq_ignore_ascii_case(api.name()));
        Options {
            command: self.command.clone(),
            agent: AGENT,
            apis: (!self.trace.is_empty()).then(|| Api::ALL.into_iter().filter(is_named).collect()),
            sampling_hz: (self.sample != Scope::None).then_some(self.sampling_frequency),
            switches: self.cpuctxsw != Scope::None,
            // As in Nsight Systems, 0 is no limit.
            duration: self.duration.filter(|duration| !duration.is_zero()),
            wait_when_full: self.when_full == WhenFull::Wait,
            ring_bytes: self.buffer_size,
            compression: if self.compress == Codec::Zstd { Compression::Zstd } else { Compression::None },
            graph_nodes: self.cuda_graph_trace == GraphDetail::Node,
            gpu_detail: match self.gpu_detail {
                Detail::Frames => GpuDetail::Frames,
                Detail::Passes => GpuDetail::Passes,
                Detail::Commands => GpuDetail::Commands,
            },
            cupti: self.cupti.clone(),
            facts: self.meta.clone(),
        }
    }
}

pub fn run(arguments: Arguments) -> Result<u8, Failure> {
    let (options, mut console) = (arguments.options(), Console::new(arguments.verbose));
    let named = options.apis.unwrap_or_default();
    let created = match &arguments.output {
        Some(pattern) => {
            name::expand(pattern).and_then(|path| Destination::create(path, arguments.force_overwrite))
        }
        None => Destination::first_free((1..).map(|number: u32| format!("report{number}.trace").into())),
    };
    let (destination, file) = created.map_err(failed)?;
    if let Some(duration) = options.duration {
        console.notice(&format!(
            "recording for {}, after which the program gets SIGTERM",
            text::duration(duration.as_nanos() as f64)
        ));
    }
    let recorder = Recorder::start(options, file, &mut console).map_err(|error| match error {
        StartError::ProgramNotFound(message) => Failure { message, status: NOT_FOUND },
        StartError::ProgramNotRunnable(message) => Failure { message, status: NOT_RUNNABLE },
        StartError::Recorder(message) => failed(message),
    })?;
    // The program is running, so the recording goes on even if the file cannot have its name.
    let path = destination.commit();
    let outcome = recorder.run(&mut console);
    console.clear();
    let path = path.map_err(failed)?;
    console::print_summary(&path, &outcome);
    if arguments.stats {
        let query =
            Query { reports: Vec::new(), window: Window::ALL, format: Format::Table, frame_budget: None };
        inputs::open(&path)
            .and_then(|input| stats::print(&[input], &query))
            .map_err(|failure| failed(failure.message))?;
    }
    match shortcoming(&outcome, named).filter(|_| arguments.strict) {
        Some(shortcoming) => Err(failed(format!("failing for --strict: {shortcoming}"))),
        None if outcome.write_error.is_some() => Ok(RECORDER_FAILED),
        None => Ok(outcome.status.unwrap_or(0) as u8),
    }
}

/// What `--strict` objects to.
fn shortcoming(outcome: &Outcome, named: Apis) -> Option<String> {
    let silent =
        outcome.apis.iter().find(|(api, state)| named.contains(*api) && !matches!(state, ApiState::Used(_)));
    let lost = outcome.lost > 0
        || outcome
            .warnings
            .iter()
            .any(|warning| matches!(warning.code, "events-lost" | "ring-corrupt" | "tail-missing"));
    silent
        .map(|(api, _)| format!("{} gave no events", api.title()))
        .or(lost.then(|| "events were lost".into()))
}
