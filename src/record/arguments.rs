//! The flags of `trace record`.

use super::capture::CaptureFlags;
use super::nsight;
use super::python::PythonFlags;
use crate::inputs::lists::{List, ListOf};
use crate::{booleans, units};
use clap::builder::{PossibleValue, PossibleValuesParser, StringValueParser};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use trace_collector::Api;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ScopeFlag {
    #[value(alias = "cpu")]
    ProcessTree,
    SystemWide,
    None,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum WhenFull {
    Drop,
    Wait,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Codec {
    Zstd,
    None,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum GraphDetail {
    Graph,
    Node,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum GpuDetailFlag {
    Frames,
    Passes,
    Commands,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum BacktraceFlag {
    Auto,
    Dwarf,
    Fp,
    None,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum WaitFor {
    All,
    Primary,
}

pub type Variables = Vec<(String, String)>;

pub const SIGTERM: i32 = 15;

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The trace's name, with %p (pid), %h (host), %q{VARIABLE} and %% expanded [default: reportN.trace]
    #[arg(short, long, value_name = "NAME")]
    pub output: Option<OsString>,
    /// Replace the trace if it exists
    #[arg(short, long)]
    pub force_overwrite: bool,
    /// The APIs to trace [default: all but pytorch]
    #[arg(short, long, value_name = "LIST", ignore_case = true)]
    #[arg(value_parser = ListOf(api_names()))]
    pub trace: Vec<List<String>>,
    /// Attach to a running process and record its CPU stacks and scheduling. With -t, load the agent into it and record
    /// those APIs too
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=i32::MAX as i64))]
    pub pid: Option<u32>,
    /// Record on another machine, through ssh, and write the trace here
    #[arg(long, value_name = "USER@MACHINE")]
    pub host: Option<String>,
    /// With --host: the build of trace to run there [default: this one, if it fits that machine]
    #[arg(long, value_name = "FILE", requires = "host")]
    pub host_binary: Option<PathBuf>,
    /// With --pid, also attach to the descendants that it has already
    #[arg(long, requires = "pid")]
    pub children: bool,
    /// With --pid or -a, take the stack of each thread that blocks. This needs root [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    pub blocked_stacks: Option<bool>,
    /// Record the CPU stacks and scheduling of every process on the machine. This usually needs root
    #[arg(short = 'a', long)]
    pub system_wide: bool,
    /// As root, run the program as this user
    #[arg(long, value_name = "USER")]
    pub run_as: Option<String>,
    /// Which processes to take CPU stack samples from
    #[arg(short, long, value_name = "SCOPE", default_value = "process-tree")]
    pub sample: ScopeFlag,
    /// Which processes to record context switches for
    #[arg(long, value_name = "SCOPE", default_value = "process-tree")]
    pub cpuctxsw: ScopeFlag,
    /// Poll counters: each process's CPU use and memory, GPUs' clocks, power and throttling, and the CPU's [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    pub counters: Option<bool>,
    /// How many samples to take for each second of CPU time [default: 1000, or 200 for a Python program]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=50_000))]
    pub sampling_frequency: Option<u32>,
    /// How to unwind stacks: dwarf uses the unwind tables that nearly every program has, and fp follows frame pointers.
    /// auto is dwarf, unless there is too little locked memory
    #[arg(short, long, value_name = "METHOD", default_value = "auto")]
    pub backtrace: BacktraceFlag,
    /// How much of the stack a sample copies for unwinding, from 1K to 64K
    #[arg(long, value_name = "SIZE", default_value = "32K", value_parser = stack_size)]
    pub stack_size: usize,
    /// A folder with debug files or unstripped copies, at any depth; may be repeated
    #[arg(long, value_name = "DIR")]
    pub symbol_path: Vec<PathBuf>,
    /// Record only the blocking calls that take at least this long: nanoseconds, or a number with a unit
    #[arg(long, value_name = "TIME", default_value = "1us", value_parser = threshold)]
    pub osrt_threshold: Duration,
    /// Stop recording after this long, and send the program the signal of --kill: seconds, or a number with a unit
    #[arg(short, long, value_name = "TIME", value_parser = units::duration)]
    pub duration: Option<Duration>,
    /// The signal to send the program and its descendants when -d or a capture range ends the recording: sigterm,
    /// sigkill, a number or none
    #[arg(long, value_name = "SIGNAL", default_value = "sigterm", value_parser = signal)]
    pub kill: i32,
    /// Record until all processes have exited, or only the primary one that trace launched
    #[arg(long, value_name = "PROCESSES", default_value = "all")]
    pub wait: WaitFor,
    /// Environment variables to set for the program. A comma that is not followed by NAME= is part of a value
    #[arg(short, long, value_name = "NAME=VALUE,...", value_parser = variables)]
    pub env_var: Vec<Variables>,
    #[command(flatten)]
    pub python: PythonFlags,
    #[command(flatten)]
    pub ignored: nsight::Ignored,
    /// What a thread does when its event buffer is full: drop events and count them, or wait for room
    #[arg(long, value_name = "ACTION", default_value = "drop")]
    pub when_full: WhenFull,
    /// The limit on each thread's event buffer, from 64K to 4G. A buffer grows only when it needs to
    #[arg(long, value_name = "SIZE", default_value = "64M", value_parser = buffer_size)]
    pub buffer_size: usize,
    /// Keep the overhead under this share of the program's CPU time, such as 3%, by no longer recording the most
    /// expensive kinds of event
    #[arg(long, value_name = "PERCENT", value_parser = units::share)]
    pub max_overhead: Option<f64>,
    /// How to compress the trace
    #[arg(long, value_name = "CODEC", default_value = "zstd")]
    pub compress: Codec,
    /// How finely to time graphics work on the GPU: whole frames and submits (frames), also render passes and debug
    /// groups (passes), or also each draw and dispatch (commands)
    #[arg(long, value_name = "DETAIL", default_value = "passes")]
    pub gpu_detail: GpuDetailFlag,
    /// Time a CUDA graph as a whole, or each of its nodes
    #[arg(long, value_name = "DETAIL", default_value = "graph")]
    pub cuda_graph_trace: GraphDetail,
    /// The CUPTI library to use, or its folder [default: search for one]
    #[arg(long, value_name = "PATH")]
    pub cupti: Option<PathBuf>,
    /// A name and value of your own to store in the trace, such as commit=1a2b3c; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = fact)]
    pub meta: Vec<(String, String)>,
    /// Print the default reports afterwards
    #[arg(long)]
    pub stats: bool,
    /// Show the trace in the viewer as it grows
    #[arg(long)]
    pub view: bool,
    /// Exit 125 if an API named with -t gave no events, or any event was lost
    #[arg(long)]
    pub strict: bool,
    /// Print how the recording was set up. Give it twice to print what was hooked in each process too
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// The program to run, and its arguments
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,

    #[command(flatten)]
    pub capture: CaptureFlags,

    /// Record only these NVTX domains. The default one is called `default`
    #[arg(long, value_name = "LIST", conflicts_with = "nvtx_domain_exclude")]
    #[arg(value_parser = ListOf(StringValueParser::new()))]
    pub nvtx_domain_include: Vec<List<String>>,

    /// Record all NVTX domains but these
    #[arg(long, value_name = "LIST", value_parser = ListOf(StringValueParser::new()))]
    pub nvtx_domain_exclude: Vec<List<String>>,
}

/// The values of `-t`: the APIs in the table, `none`, and Nsight Systems' other names, which `--help` does not list.
fn api_names() -> PossibleValuesParser {
    let own = Api::ALL.map(Api::name).into_iter().chain(["none"]).map(PossibleValue::new);
    PossibleValuesParser::new(
        own.chain(nsight::unsupported_apis().map(|name| PossibleValue::new(name).hide(true))),
    )
}

fn buffer_size(text: &str) -> Result<usize, String> {
    Some(units::size(text)?)
        .filter(|size| (64 << 10..=4 << 30).contains(size))
        .ok_or("give a size from 64K to 4G".into())
}

fn stack_size(text: &str) -> Result<usize, String> {
    /// A whole sample, with the kernel's frames, must fit in 64K.
    const MAX: usize = 63 << 10;
    let size = Some(units::size(text)?).filter(|size| (1 << 10..=64 << 10).contains(size));
    Ok(size.ok_or("give a size from 1K to 64K")?.min(MAX) / 8 * 8)
}

/// As in Nsight Systems, a bare number is in nanoseconds here.
fn threshold(text: &str) -> Result<Duration, String> {
    units::duration(&format!("{text}{}", if units::is_bare(text) { "ns" } else { "" }))
}

/// Parses `--kill`. It gives 0 for `none`.
fn signal(text: &str) -> Result<i32, String> {
    match text.to_lowercase().as_str() {
        "none" => Ok(0),
        "sigterm" => Ok(SIGTERM),
        "sigkill" => Ok(9),
        other => other
            .parse()
            .ok()
            .filter(|number| (0..=64).contains(number))
            .ok_or("give sigterm, sigkill, none, or a number up to 64".into()),
    }
}

fn fact(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as NAME=VALUE".into())
}

/// Commas and spaces before a name, and commas at the end, only separate. Any other comma is part of a value.
fn variables(text: &str) -> Result<Variables, String> {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (mut variables, mut gap) = (Variables::new(), String::new());
    for piece in text.split(',') {
        let starts_variable = piece.trim_start().split_once('=').is_some_and(|(name, _)| is_name(name));
        match variables.last_mut() {
            _ if piece.trim().is_empty() => {
                gap.extend([",", piece]);
                continue;
            }
            Some((_, value)) if !starts_variable => value.extend([&gap, ",", piece]),
            _ => variables.push(fact(piece.trim_start())?),
        }
        gap.clear();
    }
    match variables.last_mut() {
        None => return Err("write it as NAME=VALUE".into()),
        // The value is the comma itself, as in `SEPARATOR=,`.
        Some((_, value)) if value.is_empty() => *value = gap,
        Some(_) => {}
    }
    Ok(variables)
}
