//! The wording of causes and fixes.

use crate::procfs;
use std::io;
use trace_protocol::Obstacle;
use trace_ringbuf::{MAX_ASYNC_RANGES, MAX_DEPTH, MAX_DOMAINS, MAX_NAME, MAX_RINGS};
use trace_vocabulary::{Api, LossCause, Source, WarningCode};

pub const NEEDS_FOLDER: &str =
    "set TMPDIR to a writable folder that is not mounted noexec, and check `ulimit -f`";
pub const IN_MEMORY: &str = "no folder can run code, so the agent is served from the recorder's memory, and a child that outlives the recording cannot load it";
pub const SECCOMP: &str =
    "CPU events do not need the agent; switch its sandbox off for this run, or run trace inside it";
pub const NO_EVENTS: &str =
    "leave out -t to record whichever APIs the program does use, and add -vv to see what the agent found";

/// In a fix, this stands for the path of the agent's folder.
pub const FOLDER: &str = "FOLDER";

/// Why the agent never reported from a program that it could have entered, and what to do.
pub fn agent_absent(was_mapped: bool) -> [&'static str; 2] {
    if was_mapped {
        [
            "the agent was loaded into it but never reported: the program ended while its libraries were loading, or \
             TRACE_SESSION or the recorder's socket was hidden from it",
            "check that it runs untraced; in a sandbox, keep that variable and mount FOLDER",
        ]
    } else {
        [
            "its loader never loaded the agent: whatever started it removed LD_PRELOAD where the agent could not put it \
             back, as a static program or a raw system call can, or hid the agent's file",
            "have it pass on LD_PRELOAD and TRACE_SESSION (-v shows them); in a sandbox, also mount FOLDER",
        ]
    }
}

/// The warning's code, the cause and the fix.
pub fn obstacle(obstacle: Obstacle) -> (WarningCode, [&'static str; 2]) {
    match obstacle {
        Obstacle::Static => (
            WarningCode::StaticBinary,
            [
                "it is statically linked, so the agent cannot be loaded into it",
                "CPU events do not need the agent; link it dynamically to trace its API calls too",
            ],
        ),
        Obstacle::WrongArch => (
            WarningCode::WrongArch,
            [
                "it is built for another architecture than trace, such as 32-bit, so the agent cannot be loaded into it",
                "use a 64-bit build for this machine to trace its API calls",
            ],
        ),
        Obstacle::OtherLibc => (
            WarningCode::WrongArch,
            [
                "it uses another C library than glibc, such as musl, so the agent cannot be loaded into it",
                "use a glibc build to trace its API calls",
            ],
        ),
        Obstacle::OldLibc => (
            WarningCode::OldLibc,
            [
                "its glibc is older than the one that trace was built with, so the agent cannot be loaded into it",
                "build trace on the system that the program is for, or run the program with a newer glibc",
            ],
        ),
        Obstacle::Setuid => (
            WarningCode::Setuid,
            [
                "it runs with other privileges than yours, so the loader leaves the agent out",
                "run trace with those privileges instead, as in `sudo trace record PROGRAM`",
            ],
        ),
        Obstacle::Seccomp => (
            WarningCode::Seccomp,
            [
                "it started under a seccomp filter, which might kill it for a system call of the agent's, so the agent stayed out",
                SECCOMP,
            ],
        ),
        Obstacle::OtherRecorder => (
            WarningCode::AgentNotLoaded,
            [
                "another `trace record` launched it, and a process can report to only one recorder",
                "its calls and ranges are in that recorder's trace",
            ],
        ),
        Obstacle::AgentOutOfReach => (
            WarningCode::AgentOutOfReach,
            [
                "it runs as another user or under another root, from where the agent's private folder cannot be read",
                "in a sandbox, mount that folder, as with bubblewrap's `--bind FOLDER FOLDER`; for another user, use \
                 `sudo trace record --run-as USER PROGRAM`; or start trace after the change",
            ],
        ),
    }
}

/// For a command that only asks a daemon or another machine to run the real program: why, and what to do.
pub fn runs_elsewhere(command: &std::ffi::OsStr) -> Option<[String; 2]> {
    let name = std::path::Path::new(command).file_name()?.to_str()?;
    let (runner, example) = match name {
        "ssh" => ("another machine", "ssh HOST trace record PROGRAM".into()),
        "docker" | "podman" | "nerdctl" => (
            "a container",
            format!("{name} run --cap-add PERFMON -v $(which trace):/trace IMAGE /trace record PROGRAM"),
        ),
        "kubectl" => ("a cluster", "kubectl exec POD -- trace record PROGRAM".into()),
        "srun" | "sbatch" => ("a scheduler", "srun trace record -o rank%q{SLURM_PROCID} PROGRAM".into()),
        _ => return None,
    };
    Some([
        format!("{name} hands it to {runner}, where the agent cannot follow"),
        format!("run trace where the program runs, as in `{example}`"),
    ])
}

/// Why a program gave no events from an API that was asked for.
pub fn why_not_loaded(api: Api) -> String {
    match api.row().advice.not_loaded {
        "" => format!("no process loaded {}", api.row().libraries.join(" or ")),
        why => why.into(),
    }
}

pub fn fix_for_not_loaded(api: Api) -> &'static str {
    match api.row().libraries {
        [] => "check that this run of the program uses it",
        _ => "check that this run of the program uses it; `ldd PROGRAM` lists what it links",
    }
}

/// Why events went missing, and what to do.
pub fn missing(cause: LossCause, source: Source) -> String {
    let library = match source {
        Source::Api(api) => api.row().advice.profiling_library.as_ref(),
        _ => None,
    };
    match cause {
        LossCause::RingFull => "a ring filled faster than it was drained; raise --buffer-size, or use --when-full wait".into(),
        LossCause::Interrupted => {
            "a signal handler emitted them while its thread was recording another; emit them outside the handler".into()
        }
        LossCause::NoRing => format!(
            "a process had over {MAX_RINGS} threads or a low `ulimit -f` or `-v`, or a forked child could not reach the \
             recorder after changing its user or root, or a vfork child blocked before its parent thread had recorded \
             anything; raise the limit, or emit one event before the change"
        ),
        LossCause::Limit => format!(
            "ranges nested over {MAX_DEPTH} deep, or over {MAX_ASYNC_RANGES} start/end ranges were open; look for a missing pop or end"
        ),
        LossCause::NoTrack => "a trace holds about four million tracks, and each thread takes one for each domain that it uses; reuse threads, use fewer domains, or record a shorter run".into(),
        LossCause::Driver => "the driver failed these commands, or had no times for them: they were unfinished, or were where no timestamp is allowed, or in a Vulkan command buffer that was pending twice; check the program's error codes, and wait for GPU work before exiting".into(),
        LossCause::Dropped => library.map_or("the driver had no room for their records", |library| library.dropped).into(),
        LossCause::UnknownRecord => library.map_or("they are of kinds that trace did not ask for", |library| library.unknown_records).into(),
        LossCause::Unmatched => "each pop needs a push on the same thread and in the same domain, and each id ends once".into(),
        LossCause::Shortened => format!(
            "a name was over {MAX_NAME} bytes, there were over {} domains or a million registered strings, or a payload \
             was too large or of an unknown type; the events are kept",
            MAX_DOMAINS
        ),
        LossCause::NoStack => "they came faster than they could be unwound; raise --buffer-size, lower --sampling-frequency, or use `-b fp`".into(),
        LossCause::Confined => format!("their threads began after their process put itself under seccomp, or may not read the clock; {SECCOMP}"),
        LossCause::InFlight => "the program or the recording ended before this GPU work was seen to finish, or with debug groups or labels open; wait for the work and end the groups before exiting".into(),
        LossCause::Throttled => "the kernel paused sampling that many times, and each cost a sample or more; lower --sampling-frequency".into(),
        LossCause::KernelBufferFull => "the kernel's buffer filled; lower --sampling-frequency or --stack-size, use --cpuctxsw none, or raise `ulimit -l`; a process that began and ended meanwhile may be missing altogether".into(),
        LossCause::Unreadable => "each was half-written, and hid the records after it in its buffer, so more may be missing; let the program finish its GPU work and exit normally".into(),
    }
}

pub fn paranoia() -> Option<i32> {
    procfs::text("/proc/sys/kernel/perf_event_paranoid")?.trim().parse().ok()
}

/// Why every process cannot be recorded, and what to do.
pub fn system_wide_denied(error: &io::Error) -> [String; 2] {
    match (error.raw_os_error(), paranoia()) {
        (Some(libc::EACCES), Some(level @ 1..)) => [
            format!("that takes privileges while the sysctl kernel.perf_event_paranoid is {level}"),
            "run it with sudo, or `sudo sysctl kernel.perf_event_paranoid=0`; without -a, your own program needs neither".into(),
        ],
        _ => perf_denied(error),
    }
}

/// Why the kernel refused perf events, and what to do.
pub fn perf_denied(error: &io::Error) -> [String; 2] {
    let (paranoid, filtered) = (paranoia(), procfs::own_filters() > 0);
    match (error.raw_os_error(), paranoid) {
        _ if error.kind() == io::ErrorKind::OutOfMemory => [
            format!("there is no locked memory left for their buffers ({error})"),
            "raise `ulimit -l` or the sysctl kernel.perf_event_mlock_kb, or stop other profilers".into(),
        ],
        (Some(libc::EACCES), Some(level @ 3..)) => [
            format!("the sysctl kernel.perf_event_paranoid is {level}, which keeps them from ordinary users"),
            "run `sudo sysctl kernel.perf_event_paranoid=2`".into(),
        ],
        (Some(libc::EPERM | libc::EACCES | libc::ENOSYS), _) if filtered => [
            format!("a seccomp profile, such as a container's, forbids perf_event_open ({error})"),
            "start the container with `--cap-add PERFMON`, or with a profile that allows the call".into(),
        ],
        (Some(libc::EMFILE), _) => [
            "they take one descriptor for each CPU, and there are too few".into(),
            "raise `ulimit -n`".into(),
        ],
        (_, None) => [
            format!("this kernel has no perf events ({error})"),
            "use a kernel built with CONFIG_PERF_EVENTS".into(),
        ],
        (_, Some(level)) => [
            format!("perf_event_open failed with {error}, and kernel.perf_event_paranoid is {level}"),
            "check for a security policy such as SELinux, or use `-s none --cpuctxsw none`".into(),
        ],
    }
}
