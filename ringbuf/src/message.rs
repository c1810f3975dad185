//! The records that are longer than a word or two.

use crate::record::{Fields, put_bytes};
use crate::{Args, CallStart, Corrupt, Exchange, Record, Ticks};
use trace_vocabulary::Api;

/// Something that can be part of a message.
trait Field<'a>: Sized {
    fn put(&self, put: &mut (impl FnMut(u64) + ?Sized));
    fn read(fields: &mut Fields<'a>) -> Result<Self, Corrupt>;
}

macro_rules! word_fields {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl Field<'_> for $type {
            #[inline]
            fn put(&self, put: &mut (impl FnMut(u64) + ?Sized)) {
                put($to(*self));
            }

            #[inline]
            fn read(fields: &mut Fields) -> Result<Self, Corrupt> {
                $from(fields.word()?).ok_or(Corrupt("a field is out of range"))
            }
        }
    )*};
}

word_fields! {
    u64: |value| value, Some;
    u32: u64::from, |word| u32::try_from(word).ok();
    u16: u64::from, |word| u16::try_from(word).ok();
    bool: u64::from, |word| Some(word != 0);
    Ticks: |ticks: Ticks| ticks.0, |word| Some(Ticks(word));
    CallStart: |start: CallStart| start.0, |word| Some(CallStart(word));
    Api: |api| api as u64, |word| Api::ALL.get(word as usize).copied();
    OperatorLink: OperatorLink::to_word, OperatorLink::from_word;
    Work: |work| work as u64, |word| Work::ALL.get(word as usize).copied();
    Status: |status| status as u64, |word| Status::ALL.get(word as usize).copied();
}

impl<'a> Field<'a> for &'a [u8] {
    fn put(&self, put: &mut (impl FnMut(u64) + ?Sized)) {
        put_bytes(self, put);
    }

    fn read(fields: &mut Fields<'a>) -> Result<Self, Corrupt> {
        fields.bytes()
    }
}

impl<'a> Field<'a> for &'a [u64] {
    fn put(&self, put: &mut (impl FnMut(u64) + ?Sized)) {
        put(self.len() as u64);
        self.iter().for_each(|&word| put(word));
    }

    fn read(fields: &mut Fields<'a>) -> Result<Self, Corrupt> {
        let count = fields.word()? as usize;
        fields.words(count)
    }
}

impl<'a> Field<'a> for Args<'a> {
    fn put(&self, put: &mut (impl FnMut(u64) + ?Sized)) {
        self.0.put(put);
    }

    fn read(fields: &mut Fields<'a>) -> Result<Self, Corrupt> {
        Field::read(fields).map(Args)
    }
}

impl Field<'_> for Exchange {
    fn put(&self, put: &mut (impl FnMut(u64) + ?Sized)) {
        self.pack().into_iter().for_each(put);
    }

    fn read(fields: &mut Fields) -> Result<Self, Corrupt> {
        Self::unpack([fields.word()?, fields.word()?, fields.word()?])
            .ok_or(Corrupt("a field is out of range"))
    }
}

/// What a GPU command does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Kernel,
    Copy,
    Fill,
    Map,
    /// Several pieces of work, timed as one.
    Graph,
    /// A synchronisation, which is on no queue.
    Wait,
    /// All that a context did between two presents.
    Frame,
    /// What the program marked out with a debug group.
    Group,
    Draw,
    Pass,
    /// One batch of command buffers.
    Submit,
}

impl Work {
    pub const ALL: [Self; 11] = [
        Self::Kernel,
        Self::Copy,
        Self::Fill,
        Self::Map,
        Self::Graph,
        Self::Wait,
        Self::Frame,
        Self::Group,
        Self::Draw,
        Self::Pass,
        Self::Submit,
    ];
}

/// An operator's end of an autograd link, with the link's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperatorLink {
    None,
    Forward(u64),
    Backward(u64),
}

impl OperatorLink {
    #[inline]
    fn to_word(self) -> u64 {
        match self {
            Self::None => 0,
            Self::Forward(id) => id << 2 | 1,
            Self::Backward(id) => id << 2 | 2,
        }
    }

    fn from_word(word: u64) -> Option<Self> {
        [Self::None, Self::Forward(word >> 2), Self::Backward(word >> 2)].get(word as usize % 4).copied()
    }
}

/// What the agent can tell the recorder about an API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The program asked for a driver or a device and got none.
    InitFailed,
    /// The agent cannot follow a library, or a part of the API.
    NotHooked,
    /// The program did get a device, so any `InitFailed` was only a probe.
    InitSucceeded,
    /// The process has put itself under seccomp.
    Confined,
    /// It has changed its user or root, and its children cannot reach the recorder.
    OutOfReach,
    /// The API's profiling library, such as CUPTI, cannot be found or used.
    Missing,
    /// Another tool has the profiling library.
    Busy,
    /// From now on the driver holds events for a while, until `Flushed`.
    Buffering,
    Flushed,
    NoTimestamps,
    /// The profiling library needs privileges that the process lacks.
    Denied,
}

impl Status {
    const ALL: [Self; 11] = [
        Self::InitFailed,
        Self::NotHooked,
        Self::InitSucceeded,
        Self::Confined,
        Self::OutOfReach,
        Self::Missing,
        Self::Busy,
        Self::Buffering,
        Self::Flushed,
        Self::NoTimestamps,
        Self::Denied,
    ];
}

macro_rules! messages {
    ($($(#[$doc:meta])* $kind:literal $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        /// A record of several fields.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Message<'a> {
            $($(#[$doc])* $name { $($field: $type),* },)*
        }

        impl<'a> Message<'a> {
            #[inline]
            fn put_body(&self, put: &mut (impl FnMut(u64) + ?Sized)) {
                match self {
                    $(Self::$name { $($field),* } => { $($field.put(put);)* })*
                }
            }

            #[inline(always)]
            fn kind(&self) -> u16 {
                match self {
                    $(Self::$name { .. } => $kind,)*
                }
            }

            pub(crate) fn read(kind: u16, mut fields: Fields<'a>) -> Result<Self, Corrupt> {
                match kind {
                    $($kind => Ok(Self::$name { $($field: Field::read(&mut fields)?),* }),)*
                    _ => Err(Corrupt("a message is of an unknown kind")),
                }
            }
        }
    };
}

messages! {
    /// The ring has a new owner.
    0 ThreadStart { tid: u32, at: Ticks }
    1 ThreadName { tid: u32, name: &'a [u8] }
    /// Fills a name slot. Ranges of this name are from `api` and go in `lane`, and all its events share `args`.
    2 Name { api: Api, slot: u16, lane: u16, domain: &'a [u8], text: &'a [u8], args: Args<'a> }
    /// The arguments of the next record, which is published with them.
    3 Args { args: Args<'a> }
    /// The stack of the next record, a call, from `sp` upwards.
    20 Stack { pc: u64, sp: u64, fp: u64, words: &'a [u64] }
    /// Stands for the stack of the next record, which matched an entry of the [`KnownStacks`](crate::KnownStacks).
    21 KnownStack { id: u32 }
    /// The start of a range that any thread may stop.
    4 Start { id: u64, slot: u16, at: Ticks }
    5 Stop { id: u64, at: Ticks }
    /// Describes a GPU queue, before this ring first mentions it. `clock` names the clock of its stamps.
    6 Queue { api: Api, id: u64, clock: u64, name: &'a [u8], device: u32, device_name: &'a [u8], uuid: &'a [u8] }
    /// A finished GPU command, with the call that launched it. `queued`, `start` and `end` are nanoseconds
    /// on the device's clock; `queued` was read no earlier than the launch, and `end` no later than `seen`.
    7 Gpu {
        api: Api, queue: u64, work: Work, slot: u16, queued: u64, start: u64, end: u64, seen: Ticks,
        launch: CallStart, launched: Ticks, tid: u32, args: Args<'a>,
    }
    /// The agent is following the library that holds `address`, or 0 when the API has no library.
    8 Hooked { api: Api, address: u64, path: &'a [u8] }
    9 Status { api: Api, status: Status, detail: &'a [u8] }
    /// Names a device whose queues were, or will be, described without its name.
    10 Device { api: Api, number: u32, name: &'a [u8], uuid: &'a [u8] }
    /// A call of any thread, as the driver reports it afterwards, in nanoseconds of CLOCK_MONOTONIC.
    11 ReportedCall { api: Api, slot: u16, tid: u32, start: u64, end: u64, correlation: u64, error: u32 }
    /// Likewise GPU work, whose call may be reported before it, after it, or never.
    12 ReportedWork { api: Api, queue: u64, work: Work, slot: u16, start: u64, end: u64, correlation: u64, args: Args<'a> }
    /// A present. Its frame began with the surface's last one or, for the first, at `began`.
    13 Present { api: Api, surface: u64, began: Ticks, at: Ticks }
    /// A whole range on this thread.
    14 Range { api: Api, slot: u16, start: Ticks, end: Ticks }
    /// `cudaProfilerStart` or `cudaProfilerStop`.
    15 Profiler { starts: bool, at: Ticks }
    /// Fills one of the ring's slots for places in Python source.
    16 PythonPlace { slot: u16, line: u32, first_line: u32, function: &'a [u8], file: &'a [u8] }
    /// The thread's Python stack keeps its outer `kept` frames, and gains these, from the outermost. Each is a place's slot
    /// and a marker. Unless `call` is 0, that is the stack of this call, whose record comes next.
    17 PythonFrames { call: CallStart, kept: u32, is_truncated: bool, frames: &'a [u64] }
    /// The Python stack is that of a call that the driver will report.
    18 PythonLaunch { correlation: u64 }
    /// The beginning of a nested range that is a framework's operator.
    19 Operator { slot: u16, at: Ticks, link: OperatorLink, has_python_stack: bool }
    /// A string that the program registered, which this ring's arguments may refer to from now on.
    22 Text { id: u32, text: &'a [u8] }
    /// An attribute of a device that has been named. `key` is the name of an `AttributeKey`.
    23 DeviceAttribute { api: Api, number: u32, key: &'a [u8], value: u64 }
    /// A sample of one of the program's counters, or of a group of them. The values of a group have names.
    24 Counter { api: Api, at: Ticks, domain: &'a [u8], name: &'a [u8], unit: &'a [u8], values: Args<'a> }
    /// One thing that a call, whose record comes later, did with other ranks.
    25 Exchange { call: CallStart, exchange: Exchange }
    /// Such a call completed something that an earlier call began, at this time.
    29 Posted { call: CallStart, at: Ticks }
    /// `count` more polls, from `from` to `to`, in the loop that began with `first`. If the last of them succeeded, it is `last`.
    26 Polls { first: CallStart, from: CallStart, to: Ticks, count: u32, last: CallStart }
    /// A call, whose record comes later, is part of a parallel region. For the region itself, `address` is in its code.
    27 Team { call: CallStart, team: u64, address: u64 }
    /// A thread waited at the end of a parallel region. It is the thread that began the region that knows for how long.
    28 TeamWait { call: CallStart, end: Ticks, tid: u32, team: u64 }
}

impl Message<'_> {
    /// The words of an `Exchange`, for a hot path.
    #[inline(always)]
    pub fn exchange(call: CallStart, exchange: Exchange) -> [u64; 5] {
        let [first, second, third] = exchange.pack();
        [Record::message_head(Self::Exchange { call, exchange }.kind(), 4), call.0, first, second, third]
    }

    /// How many words [`put`](Self::put) gives.
    #[inline]
    pub fn words(&self) -> usize {
        let mut words = 1;
        self.put_body(&mut |_| words += 1);
        words
    }

    /// Writes it at the front of `buffer` in one pass. `None` when it does not fit.
    #[inline(always)]
    pub fn encode<'b>(&self, buffer: &'b mut [u64]) -> Option<&'b [u64]> {
        let mut length = 1;
        self.put_body(&mut |word| {
            buffer.get_mut(length).into_iter().for_each(|cell| *cell = word);
            length += 1;
        });
        *buffer.first_mut()? = Record::message_head(self.kind(), length - 1);
        buffer.get(..length)
    }

    #[inline]
    pub fn put(&self, put: &mut (impl FnMut(u64) + ?Sized)) {
        put(Record::message_head(self.kind(), self.words() - 1));
        self.put_body(put);
    }
}
