//! Which windows of a run the user wants to keep.

use std::path::PathBuf;
use std::time::Duration;

/// A range of an annotation API such as NVTX, by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RangeName {
    pub name: String,
    /// `None` matches any domain. The default domain is the empty string.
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
    /// It ends the window. No more are opened after this many `windows`, and with `shut_down` the recording then ends
    /// too.
    Stop {
        windows: u32,
        shut_down: bool,
    },
}

/// One `--snapshot-on`: take a snapshot when this range runs for longer than `limit`. The name `frame` also matches a
/// graphics program's frames.
#[derive(Clone, Debug)]
pub struct SnapshotRule {
    pub range: RangeName,
    pub limit: Duration,
}

#[derive(Clone, Debug)]
pub struct CapturePlan {
    /// The path of the first trace. Later ones add a number to it.
    pub path: PathBuf,
    /// Whether the traces may overwrite existing files.
    pub replace: bool,
    pub delay: Duration,
    /// Nothing is recorded before `trace start`.
    pub start_later: bool,
    pub trigger: Option<Trigger>,
    pub range_end: RangeEnd,
    /// Keep only this much of the end of a window, as a flight recorder does.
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
        let wanted_domain = self.domain.as_deref();
        // Reports show a range as `domain:name`, so that is accepted too.
        let is_as_reported = wanted_domain.is_none_or(str::is_empty)
            && !domain.is_empty()
            && self.name.strip_prefix(domain).and_then(|rest| rest.strip_prefix(':')) == Some(name);
        is_as_reported || (self.name == name && wanted_domain.is_none_or(|wanted| wanted == domain))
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
