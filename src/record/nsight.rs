//! What Nsight Systems can be asked for and trace does not do. A script that asks gets a notice, and goes on.

use clap::{Arg, ArgMatches, Command, Error};

/// Values of `-t`.
pub const APIS: [&str; 26] = [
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
    "python-gil",
    "syscall",
    "tegra-accelerators",
    "ucx",
    "vulkan-annotations",
];

/// Each flag takes a value. With it is the value that says what trace does anyway, and so needs no notice.
const FLAGS: [(&str, Option<char>, &str); 33] = [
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
    ("python-backtrace", None, "none"),
    ("python-sampling", None, "false"),
    ("python-sampling-frequency", None, ""),
    ("pytorch", None, "none"),
    ("samples-per-backtrace", None, "1"),
    ("sampling-period", None, ""),
    ("vulkan-gpu-workload", None, "true"),
];

/// Those that were given and will have no effect, as they might have been written.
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
