//! Every way in which a recording can fall short of what the program did.

named! {
    /// Why something was not recorded as it happened.
    LossCause {
        RingFull = "ring-full",
        /// A signal handler emitted it while its thread was writing to the ring.
        Interrupted = "interrupted",
        /// Its thread found no ring, or its process could not reach the recorder.
        NoRing = "no-ring",
        /// Too deeply nested, or one open range or domain too many.
        Limit = "limit",
        /// The driver failed the command, or gave no times for it.
        Driver = "not-timed",
        /// The driver had no room for its record.
        Dropped = "dropped",
        /// The driver sent a record of a kind that we did not ask for. No event of ours is lost.
        UnknownRecord = "unknown-record",
        /// An end that matches no beginning. No event is lost.
        Unmatched = "unmatched-end",
        /// A name or payload was cut to its limit. No event is lost.
        Shortened = "shortened",
        /// A slow call was kept without its stack. No event is lost.
        NoStack = "no-stack",
        /// Its thread had no ring, or no clock, when its process put itself under seccomp.
        Confined = "seccomp",
        /// GPU work that was launched and never seen to finish.
        InFlight = "unfinished",
        /// The kernel's buffer was full.
        KernelBufferFull = "kernel-buffer-full",
        /// The kernel paused sampling.
        Throttled = "throttled",
        /// The trace had too many tracks to give its range one.
        NoTrack = "no-track",
        /// The driver gave a half-written record, which cannot be stepped over. It is counted as one event.
        Unreadable = "unreadable",
    }
}

impl LossCause {
    /// What its gaps are called on a timeline.
    pub const fn title(self) -> &'static str {
        match self {
            Self::RingFull => "ring full",
            Self::Interrupted => "emitted from a signal handler",
            Self::NoRing => "no ring",
            Self::Limit => "past a limit",
            Self::Driver => "not timed by the driver",
            Self::Dropped => "dropped by the driver",
            Self::UnknownRecord => "unknown record",
            Self::Unmatched => "unmatched end",
            Self::Shortened => "shortened",
            Self::NoStack => "no stack",
            Self::Confined => "under seccomp",
            Self::InFlight => "not seen to finish",
            Self::KernelBufferFull => "perf buffer full",
            Self::Throttled => "sampling throttled",
            Self::NoTrack => "too many tracks",
            Self::Unreadable => "half-written by the driver",
        }
    }

    /// Whether whole events are missing, and not only a part of each.
    pub fn loses_events(self) -> bool {
        !matches!(self, Self::Unmatched | Self::Shortened | Self::UnknownRecord | Self::NoStack)
    }
}
