//! The things that a thread can be doing.

use trace_format::{DeviceId, Event, LabelId, Nanos, StackId, TextId, ThreadId, Track};

/// A call's or a range's label, with the API that it came from. Two APIs may use the same label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ApiLabel {
    pub label: LabelId,
    pub source: TextId,
}

impl ApiLabel {
    pub const NONE: Self = Self { label: LabelId::NONE, source: TextId::NONE };

    pub fn of(track: &Track, event: &Event) -> Self {
        Self { label: event.label, source: track.source }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Activity {
    /// Without context switches in the trace, this is any time outside a call.
    Running,
    /// Blocked in this call, if that is known, with this stack.
    Blocked(ApiLabel, StackId),
    WaitingForGil,
    /// Blocked, spinning or preempted in a library such as MPI, as this call shows, or else this stack.
    WaitingForRanks(ApiLabel, StackId),
    Preempted,
    /// Inside a call of an API, or on a CPU inside one that can block.
    Api(ApiLabel),
    /// Only as the cause of a wait: this GPU was running this work.
    Gpu(DeviceId, LabelId),
    /// The thread had launched the work, and the GPU had not yet started it.
    Queued,
    /// The work's launch is not in the trace.
    LaunchNotTraced,
    /// The work is a migration of managed memory, which a page fault starts.
    PageMigration,
    /// The trace was cut short before this state of the thread's had ended, so it was never written.
    Unwritten,
    /// The thread was in a state from a later version.
    UnknownState,
}

impl Activity {
    pub fn call(self) -> Option<ApiLabel> {
        match self {
            Self::Api(call) | Self::Blocked(call, _) if call != ApiLabel::NONE => Some(call),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Whose {
    /// The slice's cause or, if it has none, the thread that was asked about.
    Doer,
    /// Another thread of its process, or of a child of that.
    Bystander,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub stack: StackId,
    pub weight_ns: u64,
    pub whose: Whose,
}

/// Some time in one activity, or a sample of it.
#[derive(Clone, Copy)]
pub struct ActivitySlice {
    pub activity: Activity,
    pub time: u64,
    /// For a wait that could be followed: the last thread of the chain, which is none for a GPU, and what it was doing.
    pub cause: Option<(ThreadId, Activity)>,
    pub sample: Option<Sample>,
    /// The innermost of the program's own ranges.
    pub range: ApiLabel,
    pub waker: ThreadId,
    /// When the blocking call that it is in ends. A thread may be woken several times in one call.
    pub call_end: Option<Nanos>,
}

impl ActivitySlice {
    pub fn of(activity: Activity, time: u64) -> Self {
        Self {
            activity,
            time,
            cause: None,
            sample: None,
            range: ApiLabel::NONE,
            waker: ThreadId::NONE,
            call_end: None,
        }
    }
}
