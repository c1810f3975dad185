//! The facts that a trace holds about where and how it was recorded.

pub use crate::host::host;
use crate::options::Options;
use trace_format::CatalogWriter;
use trace_vocabulary::{FactKey, FactPrefix};

/// The only variables that are stored, since an environment carries secrets.
const TUNING_VARIABLES: [&str; 10] = [
    "CUDA_VISIBLE_DEVICES",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "PYTORCH_CUDA_ALLOC_CONF",
    "ROCR_VISIBLE_DEVICES",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POCL_DEVICES",
];

/// The innermost launcher's first: torchrun may run under MPI, and either under Slurm.
const RANK_VARIABLES: [&str; 5] = ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

fn rank_by(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    RANK_VARIABLES.into_iter().find_map(|name| Some(variable(name)?.trim().parse::<u32>().ok()?.to_string()))
}

pub fn rank() -> Option<String> {
    rank_by(|name| std::env::var(name).ok())
}

/// A process's own rank. This is for when the recorder started the launcher, such as `mpirun`, and so has none itself.
pub fn rank_of(pid: u32) -> Option<String> {
    let environment = crate::procfs::text(&format!("/proc/{pid}/environ"))?;
    rank_by(|name| {
        environment.split('\0').find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.into()))
    })
}

pub fn command(options: &Options) -> String {
    let mut command: Vec<_> = options.command.iter().map(|word| word.to_string_lossy()).collect();
    command.extend(options.pid.map(|pid| format!("(attached to pid {pid})").into()));
    command.extend(options.is_system_wide().then_some("(system-wide)".into()));
    command.join(" ")
}

pub fn write(catalog: &mut CatalogWriter, options: &Options) {
    let system = rustix::system::uname();
    catalog.add_fact(FactKey::Command.name(), &command(options));
    let words: Vec<_> = options.command.iter().map(|word| word.to_string_lossy()).collect();
    if let Some(quoted) = shlex::try_join(words.iter().map(AsRef::as_ref)).ok().filter(|_| !words.is_empty())
    {
        catalog.add_fact(FactKey::ShellCommand.name(), &quoted);
    }
    catalog.add_fact(FactKey::Host.name(), &host());
    if let Some(rank) = rank() {
        catalog.add_fact(FactKey::Rank.name(), &rank);
        catalog.add_fact(
            FactKey::UtcErrorNs.name(),
            &crate::clock::utc_error_ns().map_or("unknown".into(), |error| error.to_string()),
        );
    }
    if let Some(boot) = crate::procfs::text("/proc/sys/kernel/random/boot_id") {
        catalog.add_fact(FactKey::Boot.name(), boot.trim());
    }
    catalog.add_fact(FactKey::Kernel.name(), &system.release().to_string_lossy());
    catalog.add_fact(FactKey::Architecture.name(), &system.machine().to_string_lossy());
    catalog.add_fact(FactKey::Recorder.name(), concat!("trace ", env!("CARGO_PKG_VERSION")));
    catalog.add_fact(
        FactKey::Apis.name(),
        &options.traced_apis().iter().map(|api| api.name()).collect::<Vec<_>>().join(","),
    );
    for api in options.traced_apis().iter() {
        catalog.describe_api(api.description());
    }
    catalog.add_fact(
        FactKey::SamplingHz.name(),
        &options.samples.map_or(0, |_| options.sampling_hz).to_string(),
    );
    if let Ok(version) = std::fs::read_to_string("/sys/module/nvidia/version") {
        catalog.add_fact(FactKey::NvidiaDriver.name(), version.trim());
    }
    if let Ok(cpus) = std::thread::available_parallelism() {
        catalog.add_fact(FactKey::Cpus.name(), &cpus.to_string());
    }
    for name in TUNING_VARIABLES.into_iter().filter(|_| !options.command.is_empty()) {
        let given =
            options.variables.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.clone());
        if let Some(value) = given.or_else(|| std::env::var(name).ok()) {
            catalog.add_fact(&FactPrefix::Env.key(name), &value);
        }
    }
    options.facts.iter().for_each(|(key, value)| catalog.add_fact(&FactPrefix::Meta.key(key), value));
}
