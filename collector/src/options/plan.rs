//! Which stretches of a run the user wants.

use std::path::PathBuf;
use std::time::Duration;

/// An NVTX range, by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RangeName {
    pub name: String,
    /// `None` for any. The default domain is the empty one.
    pub domain: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// From `cudaProfilerStart` to `cudaProfilerStop`.
    CudaProfiler,
    Range(RangeName),
}

/// What the end of a capture range does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeEnd {
    Ignore,
    /// It ends the window. After so many `windows`, the recording ends too if it is to `shut_down`.
    Stop {
        windows: u32,
        shut_down: bool,
    },
}

/// A range that calls for a snapshot by running too long. One called `frame` stands for frames too.
#[derive(Clone, Debug)]
pub struct SnapshotRule {
    pub range: RangeName,
    pub limit: Duration,
}

#[derive(Clone, Debug)]
pub struct CapturePlan {
    /// The trace. Further ones are numbered after it.
    pub path: PathBuf,
    /// Whether those may replace files.
    pub replace: bool,
    pub delay: Duration,
    /// Nothing is recorded before `trace start`.
    pub start_later: bool,
    pub trigger: Option<Trigger>,
    pub range_end: RangeEnd,
    /// Only the last so much of a window is kept.
    pub keep_last: Option<Duration>,
    /// At most [`CapturePlan::MAX_SNAPSHOT_RULES`].
    pub snapshot_rules: Vec<SnapshotRule>,
    /// The name by which other commands find the recording.
    pub session: Option<String>,
}

impl CapturePlan {
    pub const MAX_SNAPSHOT_RULES: usize = 32;
}

impl RangeName {
    pub(crate) fn matches(&self, name: &str, domain: &str) -> bool {
        self.name == name && self.domain.as_ref().is_none_or(|wanted| wanted == domain)
    }
}

impl std::fmt::Display for RangeName {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.domain.as_deref() {
            None | Some("") => f.write_str(&self.name),
            Some(domain) => write!(f, "{}@{domain}", self.name),
        }
    }
}
