//! Where events come from.

use crate::Api;

/// A source of events, as a track, a summary's counts or a recording's cost names it.
///
/// A track's source is an API, [`Cpu`](Self::Cpu) or [`Blocked`](Self::Blocked). The others group events by what they are, whatever made them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Api(Api),
    /// The kernel and `/proc`, which give samples, context switches and counters.
    Cpu,
    /// The GPU work of every API.
    Gpu,
    Frames,
    Samples,
    Switches,
    Counters,
    /// Loading the agent into a process. It has a cost, but no events.
    Startup,
    /// The stacks at which threads blocked, as the kernel saw them.
    Blocked,
}

impl Source {
    /// The name of every event from [`Self::Blocked`].
    pub const BLOCKED_LABEL: &str = "[blocked]";
    const OTHERS: [Self; 8] = [
        Self::Cpu,
        Self::Gpu,
        Self::Frames,
        Self::Samples,
        Self::Switches,
        Self::Counters,
        Self::Startup,
        Self::Blocked,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Api(api) => api.name(),
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Frames => "frames",
            Self::Samples => "samples",
            Self::Switches => "switches",
            Self::Counters => "counters",
            Self::Startup => "startup",
            Self::Blocked => "blocked",
        }
    }

    /// `None` for a source that this version does not know.
    pub fn from_name(name: &str) -> Option<Self> {
        Api::ALL.map(Self::Api).into_iter().chain(Self::OTHERS).find(|source| source.name() == name)
    }
}

impl From<Api> for Source {
    fn from(api: Api) -> Self {
        Self::Api(api)
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(self.name())
    }
}
