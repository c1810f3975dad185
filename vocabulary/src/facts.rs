//! The keys of the facts that a trace holds about its recording.

named! {
    FactKey {
        Command = "command",
        /// The launched program and its arguments, quoted for a shell.
        ShellCommand = "shell_command",
        Host = "host",
        /// The kernel's boot id. Traces with the same one share a clock.
        Boot = "boot",
        Rank = "rank",
        Kernel = "kernel",
        Architecture = "architecture",
        Cpus = "cpus",
        NvidiaDriver = "nvidia_driver",
        /// The version of `trace` that recorded it.
        Recorder = "recorder",
        /// The names of the APIs that were traced, with commas between them.
        Apis = "apis",
        /// How stacks were sampled. It is absent when they were not.
        Sampling = "sampling",
        SamplingHz = "sampling_hz",
        /// Present when wake-ups were recorded.
        Wakeups = "wakeups",
        /// How many times a thread was found running though the kernel had reported no switch to it. Absent for none.
        UnreportedSwitches = "unreported_switches",
        RecorderCpuNs = "overhead.recorder_cpu_ns",
        CompetingCpuNs = "overhead.competing_cpu_ns",
        ProgramCpuNs = "overhead.program_cpu_ns",
        /// Why a capture window was written.
        Window = "window",
        /// For a snapshot that a slow range caused, the name of that range.
        WindowRange = "window_range",
        /// The pids of the processes that were running already, with commas between them.
        Attached = "attached",
        WindowStartNs = "window_start_ns",
        /// How far the host's UTC may be wrong.
        UtcErrorNs = "utc_error_ns",
        /// How the clocks of a merged trace were lined up.
        Clocks = "clocks",
        /// The inputs of a merged trace.
        Merged = "merged",
        /// Where an imported trace came from.
        Imported = "imported",
        /// The time before which an imported trace has nothing.
        StartNs = "start_ns",
    }
}

named! {
    /// The start of a family of keys, such as `env.` in `env.OMP_NUM_THREADS`.
    FactPrefix {
        /// An environment variable.
        Env = "env.",
        /// A fact that the user gave with `--meta`.
        Meta = "meta.",
        /// By number, a message of the profiler that made an imported capture.
        Diagnostic = "diagnostic.",
        /// By source, the CPU time that recording it added to the program.
        AddedNs = "overhead.added_ns.",
        /// When `--max-overhead` stopped recording something.
        ShedAtNs = "overhead.shed_at_ns.",
    }
}

impl FactPrefix {
    /// The key of one member of the family.
    pub fn key(self, member: &str) -> String {
        format!("{self}{member}")
    }

    /// The member that `key` names, if it is in this family.
    pub fn member(self, key: &str) -> Option<&str> {
        key.strip_prefix(self.name())
    }
}
