//! What a trace is made of. The types that derive `Archive` are stored as they stand, so their fields are
//! frozen: the format grows by new codes, argument keys and frame kinds.

use rkyv::{Archive, Deserialize, Serialize};

/// A moment, in nanoseconds from the start of the recording.
#[derive(
    Archive, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash,
)]
pub struct Nanos(pub u64);

impl Nanos {
    /// The latest moment that a trace can hold: 146 years.
    pub const MAX: Self = Self((1 << 62) - 1);

    /// The nanoseconds from `earlier` to this moment, or 0 when that is later.
    #[inline]
    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    #[inline]
    pub(crate) fn later_by(self, nanoseconds: u64) -> Self {
        Self(self.0.saturating_add(nanoseconds)).min(Self::MAX)
    }
}

/// A stretch of time, both ends included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub from: Nanos,
    pub to: Nanos,
}

impl Window {
    pub const ALL: Self = Self { from: Nanos(0), to: Nanos::MAX };

    /// Whether any of `start..=end` lies inside.
    #[inline]
    pub fn touches(self, start: Nanos, end: Nanos) -> bool {
        start <= self.to && end >= self.from
    }

    /// How many nanoseconds of `start..end` lie inside.
    #[inline]
    pub fn overlap(self, start: Nanos, end: Nanos) -> u64 {
        end.min(self.to).since(start.max(self.from))
    }
}

macro_rules! ids {
    ($($id:ident: $what:literal),*) => {$(
        #[doc = concat!("Names ", $what, " throughout one file. The default, 0, is none.")]
        #[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(pub u32);

        impl $id {
            pub const NONE: Self = Self(0);
        }
    )*};
}

ids!(
    TextId: "a string", ProcessId: "a [`Process`]", ThreadId: "a [`Thread`]", DeviceId: "a [`Device`]",
    TrackId: "a [`Track`]", LabelId: "a [`Label`]", ModuleId: "a [`Module`]", LocationId: "a [`Location`]",
    StackId: "a [`Stack`]", WarningId: "a [`Warning`]"
);

macro_rules! codes {
    ($(#[$doc:meta])* $type:ident { $($(#[$note:meta])* $name:ident = $code:literal $text:literal,)* }) => {
        $(#[$doc])*
        /// A later version may add codes.
        #[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(pub u8);

        impl $type {
            $($(#[$note])* pub const $name: Self = Self($code);)*

            /// False for a code from a later version. Skip what has one, or show it as unknown.
            #[inline]
            pub fn is_known(self) -> bool {
                [$($code),*].contains(&self.0)
            }

            /// It is `unknown` for a code from a later version.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                    _ => "unknown",
                }
            }
        }
    };
}

codes! {
    /// What all the events of a [`Track`] are.
    Kind {
        /// A stretch that the program marked out.
        RANGE = 1 "range",
        MARK = 2 "mark",
        CALL = 3 "call",
        GPU = 4 "gpu",
        FRAME = 5 "frame",
        SAMPLE = 6 "sample",
        /// The time between two context switches.
        SWITCH = 7 "switch",
        COUNTER = 8 "counter",
        /// Stands for events that were lost. Its `lost` argument says how many.
        GAP = 9 "gap",
        /// A thread's turn on the CPU that the track is numbered for. It repeats a running `SWITCH`.
        CPU = 10 "cpu",
    }
}

codes! {
    /// A finer division of a [`Kind`], which a [`Label`] carries.
    Class {
        PLAIN = 0 "plain",
        PUSH_POP = 1 "PushPop",
        START_END = 2 "StartEnd",
        KERNEL = 3 "kernel",
        COPY = 4 "copy",
        FILL = 5 "fill",
        MAP = 6 "map",
        RUNNING = 7 "running",
        BLOCKED = 8 "blocked",
        PREEMPTED = 9 "preempted",
        /// Several pieces of GPU work, timed as one.
        GRAPH = 10 "graph",
        WAIT = 11 "wait",
        /// All the GPU work between two presents.
        FRAME = 12 "frame",
        /// The GPU work inside a debug group.
        GROUP = 13 "group",
        DRAW = 14 "draw",
        PASS = 15 "pass",
        SUBMIT = 16 "submit",
        /// Woken, and waiting for a CPU.
        RUNNABLE = 17 "runnable",
    }
}

codes! {
    /// How to read the bits of an [`Arg`].
    ArgType {
        UNSIGNED = 1 "unsigned",
        SIGNED = 2 "signed",
        FLOAT = 3 "float",
        TEXT = 4 "text",
        STACK = 5 "stack",
        /// The same on a call and the GPU work that it launched, and unique within a process.
        CORRELATION = 6 "correlation",
        LAUNCH_THREAD = 7 "launch thread",
        LAUNCH_LABEL = 8 "launch label",
        /// Nanoseconds from the start of the launching call to the start of this event.
        LAUNCH_LEAD = 9 "launch lead",
        LAUNCH_DURATION = 10 "launch duration",
        /// On a blocked span, the thread that woke it. On a CPU's, the thread that ran.
        THREAD = 11 "thread",
        /// This and the next three hold a [`Link`](crate::Link).
        LINK_OUT = 12 "link out",
        LINK_IN = 13 "link in",
        JOB_LINK_OUT = 14 "job link out",
        JOB_LINK_IN = 15 "job link in",
    }
}

/// The value of a named argument.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Text(TextId),
}

/// A named value on an event or a label, or an attribute. An event's stack, launch and links are arguments too.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arg {
    pub bits: u64,
    pub key: TextId,
    pub kind: ArgType,
    /// 0 for a lone value, or the value's place in a list, from 1.
    pub item: u8,
}

impl Arg {
    /// A lone value.
    pub fn new(key: TextId, value: Value) -> Self {
        let (kind, bits) = match value {
            Value::Unsigned(value) => (ArgType::UNSIGNED, value),
            Value::Signed(value) => (ArgType::SIGNED, value as u64),
            Value::Float(value) => (ArgType::FLOAT, value.to_bits()),
            Value::Text(text) => (ArgType::TEXT, text.0.into()),
        };
        Self { bits, key, kind, item: 0 }
    }

    /// An event's call stack.
    pub fn stack(stack: StackId) -> Self {
        Self::unnamed(ArgType::STACK, stack.0.into())
    }

    /// The thread that woke a blocked span, or that had a CPU's turn.
    pub fn thread(thread: ThreadId) -> Self {
        Self::unnamed(ArgType::THREAD, thread.0.into())
    }

    /// Put the same id on a call and on the GPU work that the call launched.
    pub fn correlation(id: u64) -> Self {
        Self::unnamed(ArgType::CORRELATION, id)
    }

    fn unnamed(kind: ArgType, bits: u64) -> Self {
        Self { bits, kind, ..Self::default() }
    }

    /// Whether its bits are the id of something in the catalog.
    pub(crate) fn is_id(&self) -> bool {
        use ArgType as Type;
        matches!(
            self.kind,
            Type::TEXT | Type::STACK | Type::LAUNCH_THREAD | Type::LAUNCH_LABEL | Type::THREAD
        )
    }

    /// Whether it ties GPU work to its launch.
    #[doc(hidden)]
    pub fn is_launch(&self) -> bool {
        (ArgType::CORRELATION..=ArgType::LAUNCH_DURATION).contains(&self.kind)
    }

    /// `None` for a stack, a launch, a link, or a type from a later version.
    pub fn value(&self) -> Option<Value> {
        match self.kind {
            ArgType::UNSIGNED => Some(Value::Unsigned(self.bits)),
            ArgType::SIGNED => Some(Value::Signed(self.bits as i64)),
            ArgType::FLOAT => Some(Value::Float(f64::from_bits(self.bits))),
            ArgType::TEXT => Some(Value::Text(TextId(self.bits as u32))),
            _ => None,
        }
    }
}

/// The call that launched a piece of GPU work. The work stores all of this, so a reader need not look for the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    pub thread: ThreadId,
    pub label: LabelId,
    pub start: Nanos,
    pub end: Nanos,
}

impl Launch {
    /// A call named `label`, which `thread` was in from `start` to `end`.
    #[inline]
    pub fn new(thread: ThreadId, label: LabelId, start: Nanos, end: Nanos) -> Self {
        Self { thread, label, start, end }
    }

    /// The arguments that link work starting at `work_start` to this call.
    pub fn args(&self, work_start: Nanos) -> [Arg; 4] {
        [
            Arg::unnamed(ArgType::LAUNCH_THREAD, self.thread.0.into()),
            Arg::unnamed(ArgType::LAUNCH_LABEL, self.label.0.into()),
            Arg::unnamed(ArgType::LAUNCH_LEAD, work_start.since(self.start)),
            Arg::unnamed(ArgType::LAUNCH_DURATION, self.end.since(self.start)),
        ]
    }
}

/// One program image in one process. A pid can repeat, so it is only an attribute.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Process {
    pub start: Nanos,
    /// 0 until it has ended.
    pub end: Nanos,
    pub pid: u32,
    pub parent: ProcessId,
    pub name: TextId,
    /// The program's path.
    pub path: TextId,
    pub host: TextId,
    /// Its rank in a parallel job, in decimal.
    pub rank: TextId,
    /// Why its API calls are not in the trace, or `NONE` when they are.
    pub untraced: TextId,
}

/// A thread of one [`Process`].
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Thread {
    pub process: ProcessId,
    pub tid: u32,
    pub name: TextId,
}

/// A GPU, which is the same in every process that uses it.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// The number that reports show.
    pub number: u32,
    pub name: TextId,
    pub uuid: TextId,
}

/// A series of events of one kind, from one source, that belong to a thread, a GPU queue or a process.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Track {
    /// A queue's, a surface's or a CPU's number.
    pub number: u64,
    pub process: ProcessId,
    pub thread: ThreadId,
    pub device: DeviceId,
    /// Such as `nvtx`, `opencl` or `cpu`.
    pub source: TextId,
    pub name: TextId,
    pub kind: Kind,
}

/// What an event is called, with whatever else all events of that name share.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label {
    pub name: TextId,
    pub domain: TextId,
    pub args: Vec<Arg>,
    pub class: Class,
}

/// A file of code.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub path: TextId,
    /// In hexadecimal.
    pub build_id: TextId,
}

/// A function, and where in its source.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
pub struct Symbol {
    pub function: TextId,
    pub file: TextId,
    pub line: u32,
}

/// An instruction.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Location {
    /// As the module's own symbol tables would give it or, when there is no file, as it was in memory.
    pub address: u64,
    /// The address at which its function starts, or `address` again when that is not known.
    pub function: u64,
    pub module: ModuleId,
    /// The innermost function first, then each function that it was inlined into. Empty when it has no name.
    pub symbols: Vec<Symbol>,
}

/// A call stack: its leaf, and the stack that called it, which has a lower id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    pub location: LocationId,
    pub caller: StackId,
}

/// Something that the recorder wants the reader to know.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Warning {
    pub code: TextId,
    /// What happened on the first line; why, and what to do, on the others.
    pub message: TextId,
    pub process: ProcessId,
}

/// A fact about the recording, such as its command or host.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Fact {
    pub key: TextId,
    pub value: TextId,
}

/// One moment on three clocks.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
pub struct Anchor {
    pub at: Nanos,
    pub monotonic_ns: u64,
    /// Since 1970.
    pub utc_ns: u64,
}
