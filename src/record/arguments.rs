//! The flags of `trace record`.

use super::capture::CaptureFlags;
use super::nsight;
use super::python::PythonFlags;
use crate::inputs::lists::{self, List, ListOf};
use crate::{booleans, inputs, units};
use clap::builder::{PossibleValue, PossibleValuesParser, StringValueParser};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use trace_collector::{self as collector, Api, Backtrace, DomainFilter, GpuDetail, Options, User};
use trace_format::Compression;

static AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libtrace_agent.so"));

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ScopeFlag {
    #[value(alias = "cpu")]
    ProcessTree,
    SystemWide,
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
enum GpuDetailFlag {
    Frames,
    Passes,
    Commands,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum BacktraceFlag {
    Auto,
    Dwarf,
    Fp,
    None,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum WaitFor {
    All,
    Primary,
}

type Variables = Vec<(String, String)>;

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
    trace: Vec<List<String>>,
    /// Attach to a running process and record its CPU stacks and scheduling. API calls are recorded only for a program
    /// that trace launches
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=i32::MAX as i64))]
    pid: Option<u32>,
    /// Record the CPU stacks and scheduling of every process on the machine. This usually needs root
    #[arg(short = 'a', long)]
    system_wide: bool,
    /// As root, run the program as this user
    #[arg(long, value_name = "USER")]
    run_as: Option<String>,
    /// Which processes to take CPU stack samples from
    #[arg(short, long, value_name = "SCOPE", default_value = "process-tree")]
    sample: ScopeFlag,
    /// Which processes to record context switches for
    #[arg(long, value_name = "SCOPE", default_value = "process-tree")]
    cpuctxsw: ScopeFlag,
    /// Poll counters: each process's CPU use and memory, GPUs' clocks, power and throttling, and the CPU's [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    counters: Option<bool>,
    /// How many samples to take for each second of CPU time [default: 1000, or 200 for a Python program]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=50_000))]
    sampling_frequency: Option<u32>,
    /// How to unwind stacks: dwarf uses the unwind tables that nearly every program has, and fp follows frame pointers.
    /// auto is dwarf, unless there is too little locked memory
    #[arg(short, long, value_name = "METHOD", default_value = "auto")]
    backtrace: BacktraceFlag,
    /// How much of the stack a sample copies for unwinding, from 1K to 64K
    #[arg(long, value_name = "SIZE", default_value = "32K", value_parser = stack_size)]
    stack_size: usize,
    /// A folder with debug files or unstripped copies, at any depth; may be repeated
    #[arg(long, value_name = "DIR", value_parser = inputs::existing)]
    symbol_path: Vec<PathBuf>,
    /// Record only the blocking calls that take at least this long: nanoseconds, or a number with a unit
    #[arg(long, value_name = "TIME", default_value = "1us", value_parser = threshold)]
    osrt_threshold: Duration,
    /// Stop recording after this long, and send the program the signal of --kill: seconds, or a number with a unit
    #[arg(short, long, value_name = "TIME", value_parser = units::duration)]
    duration: Option<Duration>,
    /// The signal to send the program and its descendants when -d or a capture range ends the recording: sigterm,
    /// sigkill, a number or none
    #[arg(long, value_name = "SIGNAL", default_value = "sigterm", value_parser = signal)]
    kill: i32,
    /// Record until all processes have exited, or only the primary one that trace launched
    #[arg(long, value_name = "PROCESSES", default_value = "all")]
    wait: WaitFor,
    /// Environment variables to set for the program. A comma that is not followed by NAME= is part of a value
    #[arg(short, long, value_name = "NAME=VALUE,...", value_parser = variables)]
    env_var: Vec<Variables>,
    #[command(flatten)]
    python: PythonFlags,
    #[command(flatten)]
    ignored: nsight::Ignored,
    /// What a thread does when its event buffer is full: drop events and count them, or wait for room
    #[arg(long, value_name = "ACTION", default_value = "drop")]
    when_full: WhenFull,
    /// The limit on each thread's event buffer, from 64K to 4G. A buffer grows only when it needs to
    #[arg(long, value_name = "SIZE", default_value = "64M", value_parser = buffer_size)]
    buffer_size: usize,
    /// Keep the overhead under this share of the program's CPU time, such as 3%, by no longer recording the most
    /// expensive kinds of event
    #[arg(long, value_name = "PERCENT", value_parser = units::share)]
    max_overhead: Option<f64>,
    /// How to compress the trace
    #[arg(long, value_name = "CODEC", default_value = "zstd")]
    compress: Codec,
    /// How finely to time graphics work on the GPU: whole frames and submits (frames), also render passes and debug
    /// groups (passes), or also each draw and dispatch (commands)
    #[arg(long, value_name = "DETAIL", default_value = "passes")]
    gpu_detail: GpuDetailFlag,
    /// Time a CUDA graph as a whole, or each of its nodes
    #[arg(long, value_name = "DETAIL", default_value = "graph")]
    cuda_graph_trace: GraphDetail,
    /// The CUPTI library to use, or its folder [default: search for one]
    #[arg(long, value_name = "PATH", value_parser = inputs::existing)]
    cupti: Option<PathBuf>,
    /// A name and value of your own to store in the trace, such as commit=1a2b3c; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = fact)]
    meta: Vec<(String, String)>,
    /// Print the default reports afterwards
    #[arg(long)]
    pub stats: bool,
    /// Exit 125 if an API named with -t gave no events, or any event was lost
    #[arg(long)]
    pub strict: bool,
    /// Print how the recording was set up. Give it twice to print what was hooked in each process too
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// The program to run, and its arguments
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,

    #[command(flatten)]
    pub capture: CaptureFlags,

    /// Record only these NVTX domains. The default one is called `default`
    #[arg(long, value_name = "LIST", conflicts_with = "nvtx_domain_exclude")]
    #[arg(value_parser = ListOf(StringValueParser::new()))]
    nvtx_domain_include: Vec<List<String>>,

    /// Record all NVTX domains but these
    #[arg(long, value_name = "LIST", value_parser = ListOf(StringValueParser::new()))]
    nvtx_domain_exclude: Vec<List<String>>,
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

/// The options of `trace record COMMAND`.
pub fn default_options(command: impl IntoIterator<Item = OsString>) -> Result<Options, String> {
    let words = ["record".into(), "--".into()].into_iter().chain(command);
    let matches =
        <Arguments as clap::Args>::augment_args(clap::Command::new("record")).get_matches_from(words);
    <Arguments as clap::FromArgMatches>::from_arg_matches(&matches)
        .map_err(|error| error.to_string())?
        .options()
}

impl Arguments {
    /// The Nsight Systems options that were given and are ignored.
    pub fn without_effect(&self) -> Vec<String> {
        let apis = lists::items(&self.trace)
            .into_iter()
            .filter(|name| nsight::unsupported_apis().any(|other| other.eq_ignore_ascii_case(name)));
        apis.map(|name| format!("-t {name}")).chain(self.ignored.0.iter().cloned()).collect()
    }

    /// In `-t cuda, nvtx ./app`, the shell ends the list at the space, and `nvtx` would be run as the program.
    fn check_api_list_is_whole(&self) -> Result<(), String> {
        let program = self.command.first().and_then(|word| word.to_str()).unwrap_or_default();
        let first = program.split(',').next().unwrap_or_default();
        if self.trace.last().is_some_and(|list| list.ends_in_comma)
            && Api::ALL.iter().any(|api| api.name().eq_ignore_ascii_case(first))
        {
            return Err(format!(
                "the list for -t ends at the space before '{program}'; remove it, or quote the list"
            ));
        }
        Ok(())
    }

    pub fn options(&self) -> Result<Options, String> {
        let scope = |asked| match asked {
            ScopeFlag::None => None,
            ScopeFlag::ProcessTree if !self.system_wide => Some(collector::Scope::ProcessTree),
            ScopeFlag::ProcessTree | ScopeFlag::SystemWide => Some(collector::Scope::SystemWide),
        };
        let (samples, switches) = (scope(self.sample), scope(self.cpuctxsw));
        let is_wide = self.system_wide || [self.sample, self.cpuctxsw].contains(&ScopeFlag::SystemWide);
        if self.command.is_empty() && self.pid.is_none() && !is_wide {
            return Err(
                "there is nothing to record; give a PROGRAM to run, --pid PID, or -a for every process"
                    .into(),
            );
        }
        if (self.pid.is_some() || is_wide) && samples.or(switches).is_none() {
            return Err("a running process gives only samples and context switches, and both are off; turn on --sample or --cpuctxsw".into());
        }
        self.check_api_list_is_whole()?;
        let names = [&self.nvtx_domain_include, &self.nvtx_domain_exclude].map(|flag| lists::items(flag));
        let domains = DomainFilter { names: names.concat(), only: !self.nvtx_domain_include.is_empty() };
        if domains.names.len() > DomainFilter::MAX {
            return Err(format!("at most {} NVTX domains can be named", DomainFilter::MAX));
        }
        let named = lists::items(&self.trace);
        let is_named = |api: &Api| named.iter().any(|name| name.eq_ignore_ascii_case(api.name()));
        Ok(Options {
            domains,
            capture: None,
            pid: self.pid,
            kill: Some(self.kill).filter(|&number| number != 0),
            waits_for_orphans: self.wait == WaitFor::All,
            variables: self.env_var.concat(),
            user: self.run_as.as_deref().map(User::find).transpose()?,
            command: self.command.clone(),
            agent: AGENT,
            apis: (!self.trace.is_empty()).then(|| Api::ALL.into_iter().filter(is_named).collect()),
            added_apis: self.python.added_apis(),
            removed_apis: self.python.removed_apis(),
            counters: self.counters.unwrap_or(true),
            python: self.python.options(self.sampling_frequency),
            samples,
            sampling_hz: self.sampling_frequency.unwrap_or(1000),
            backtrace: match self.backtrace {
                BacktraceFlag::Auto => Backtrace::Auto,
                BacktraceFlag::Dwarf => Backtrace::Dwarf,
                BacktraceFlag::Fp => Backtrace::FramePointers,
                BacktraceFlag::None => Backtrace::None,
            },
            stack_bytes: self.stack_size,
            symbol_folders: self.symbol_path.clone(),
            switches,
            shortest_call: self.osrt_threshold,
            // As in Nsight Systems, 0 is no limit.
            duration: self.duration.filter(|duration| !duration.is_zero()),
            wait_when_full: self.when_full == WhenFull::Wait,
            ring_bytes: self.buffer_size,
            compression: if self.compress == Codec::Zstd { Compression::Zstd } else { Compression::None },
            max_overhead: self.max_overhead,
            graph_nodes: self.cuda_graph_trace == GraphDetail::Node,
            gpu_detail: match self.gpu_detail {
                GpuDetailFlag::Frames => GpuDetail::Frames,
                GpuDetailFlag::Passes => GpuDetail::Passes,
                GpuDetailFlag::Commands => GpuDetail::Commands,
            },
            cupti: self.cupti.clone(),
            facts: self.meta.clone(),
        })
    }
}
