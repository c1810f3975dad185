//! Options of Nsight Systems that trace accepts and ignores. A script that uses one gets a notice, and keeps working.

use clap::{Arg, ArgMatches, Command, Error};
use trace_vocabulary::Api;

/// Values of its `-t` that may not be in our table of APIs.
const APIS: [&str; 25] = [
    "cublas",
    "cublas-verbose",
    "cudla",
    "cudla-verbose",
    "cudnn",
    "cusolver",
    "cusolver-verbose",
    "cusparse",
    "cusparse-verbose",
    "cuda-hw",
    "cuda-sw",
    "gds",
    "mpi",
    "nccl",
    "nvmedia",
    "nvvideo",
    "openacc",
    "opengl-annotations",
    "openmp",
    "openxr",
    "oshmem",
    "syscall",
    "tegra-accelerators",
    "ucx",
    "vulkan-annotations",
];

/// Those that are not. A name stops being ignored as soon as the table has a row for it.
pub fn unsupported_apis() -> impl Iterator<Item = &'static str> {
    APIS.into_iter().filter(|name| Api::from_name(name).is_none())
}

/// Each flag's long name, its short name, and the value that matches what trace does anyway. That value gets no notice.
const FLAGS: [(&str, Option<char>, &str); 29] = [
    ("show-output", Some('w'), "true"),
    ("stop-on-exit", Some('x'), "true"),
    ("inherit-environment", Some('n'), "true"),
    ("trace-fork-before-exec", None, "true"),
    ("resolve-symbols", None, "true"),
    ("discard-environment", None, "true"),
    ("cuda-event-trace", None, "false"),
    ("cuda-flush-interval", None, ""),
    ("cuda-memory-usage", None, "false"),
    ("cuda-trace-all-apis", None, ""),
    ("cuda-um-cpu-page-faults", None, "false"),
    ("cuda-um-gpu-page-faults", None, "false"),
    ("cudabacktrace", None, "none"),
    ("event-sample", None, "none"),
    ("export", None, "none"),
    ("flush-on-cudaprofilerstop", None, ""),
    ("gpu-metrics-device", None, "none"),
    ("gpu-metrics-devices", None, "none"),
    ("gpu-metrics-frequency", None, ""),
    ("gpu-metrics-set", None, ""),
    ("gpuctxsw", None, "false"),
    ("mpi-impl", None, ""),
    ("nic-metrics", None, "false"),
    ("opengl-gpu-workload", None, "true"),
    ("osrt-backtrace-depth", None, ""),
    ("osrt-backtrace-threshold", None, "80000"),
    ("samples-per-backtrace", None, "1"),
    ("sampling-period", None, ""),
    ("vulkan-gpu-workload", None, "true"),
];

/// The ignored flags that were given, each as `--name=value`.
pub struct Ignored(pub Vec<String>);

impl clap::Args for Ignored {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(|(name, letter, _)| Arg::new(name).long(name).short(letter).hide(true)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Ignored {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let given = FLAGS.iter().filter_map(|&(name, _, usual)| {
            matches
                .get_one::<String>(name)
                .filter(|value| *value != usual)
                .map(|value| format!("--{name}={value}"))
        });
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|fresh| *self = fresh)
    }
}
