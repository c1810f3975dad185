//! The codes of warnings. `docs/troubleshooting.md` explains each.

named! {
    WarningCode {
        NoEvents = "no-events",
        ApiNotLoaded = "api-not-loaded",
        ApiNotCalled = "api-not-called",
        ApiNotHooked = "api-not-hooked",
        GpuInitFailed = "gpu-init-failed",
        StaticBinary = "static-binary",
        WrongArch = "wrong-arch",
        OldLibc = "old-libc",
        RunsElsewhere = "runs-elsewhere",
        Setuid = "setuid",
        AgentOutOfReach = "agent-out-of-reach",
        AgentNotLoaded = "agent-not-loaded",
        PerfDenied = "perf-denied",
        CuptiMissing = "cupti-missing",
        CuptiBusy = "cupti-busy",
        TailMissing = "tail-missing",
        UnknownRecords = "unknown-records",
        NoTimestamps = "no-timestamps",
        NoSymbols = "no-symbols",
        WrongBuildId = "wrong-build-id",
        EventsLost = "events-lost",
        DetailShed = "detail-shed",
        OverheadExceeded = "overhead-exceeded",
        LimitReached = "limit-reached",
        UnmatchedEnd = "unmatched-end",
        RingCorrupt = "ring-corrupt",
        Seccomp = "seccomp",
        TriggerNeverFired = "trigger-never-fired",
        NotImported = "not-imported",
        NotMerged = "not-merged",
        DiskFull = "disk-full",
        Truncated = "truncated",
        Damaged = "damaged",
        AmbiguousNames = "ambiguous-names",
        SamplesMissing = "samples-missing",
        DebuginfodFailed = "debuginfod-failed",
        NoPythonFrames = "no-python-frames",
        ImportedWarning = "imported-warning",
    }
}

impl WarningCode {
    /// Whether it says that events are missing, and that nobody knows how many.
    pub fn is_uncounted_loss(self) -> bool {
        matches!(
            self,
            Self::Truncated | Self::Damaged | Self::RingCorrupt | Self::TailMissing | Self::DiskFull
        )
    }
}

/// Why a process's API calls are not in the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UntracedReason {
    /// It does not descend from the launched program.
    NotLaunched,
    /// No API was to be traced.
    NotAsked,
    RingsNotMapped,
    /// The reason that a warning with this code gives.
    Warning(WarningCode),
}

impl UntracedReason {
    pub const fn name(self) -> &'static str {
        match self {
            Self::NotLaunched => "not-launched",
            Self::NotAsked => "not-asked",
            Self::RingsNotMapped => "rings-not-mapped",
            Self::Warning(code) => code.name(),
        }
    }
}
