//! The records in a ring's stream of words.
//!
//! ```text
//!  63                     13 12        3 2   0
//! |          stamp          |   index   | tag |   a range's begin or end, a mark, a thread's end
//! |          stamp          |   open    | tag |   a call's end, followed by its `CallStart`
//! |    words that follow    |   kind    | tag |   a `Message`
//! ```
//!
//! A name is sent once, into one of the ring's numbered slots, and used by slot until it is replaced.
//! Slots belong to the ring, so no record depends on the order in which rings are drained.

use crate::{Corrupt, Message, Stamp};
use trace_vocabulary::CallId;

/// How many names a ring knows at once.
pub const NAME_SLOTS: usize = 1 << 10;
/// How many places in Python source a ring knows at once.
pub const PYTHON_PLACES: usize = 1 << 12;
/// How many lanes a thread can have. A lane is a stack of nested ranges, and each domain has its own.
pub const LANES: usize = 512;
/// How many named domains a process can have. The other lanes are for the default domain and for those past this limit.
pub const MAX_DOMAINS: usize = 256;
/// How deeply the ranges of one lane can nest.
pub const MAX_DEPTH: usize = 4096;
/// The longest name, in bytes.
pub const MAX_NAME: usize = 16 * 1024;
/// The most bytes of a string that is sent in a message of its own, and the most such strings that a process has.
pub const MAX_KNOWN_TEXT: usize = 8 * MAX_MESSAGE - 64;
pub const KNOWN_TEXTS: usize = 1 << 20;
/// The most of a stack that goes with a slow call.
pub const STACK_WORDS: usize = 4096;
/// The most words in one message.
const MAX_MESSAGE: usize = 8 * 1024;

// No tag is 0 or 7, so that memory filled with 0x00 or 0xff reads as corrupt.
const BEGIN: u64 = 1;
const END: u64 = 2;
const MARK: u64 = 3;
const CALL: u64 = 4;
const THREAD_END: u64 = 5;
const MESSAGE: u64 = 6;

#[inline(always)]
fn short(tag: u64, index: u16, at: Stamp) -> u64 {
    at.word() | u64::from(index) << 3 | tag
}

/// Which call began, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct CallStart(pub u64);

impl CallStart {
    #[inline(always)]
    pub fn new(call: CallId, at: Stamp) -> Self {
        Self(at.word() | u64::from(call.0))
    }

    #[inline(always)]
    pub fn call(self) -> CallId {
        CallId((self.0 % CallId::LIMIT as u64) as u16)
    }

    #[inline(always)]
    pub fn at(self) -> Stamp {
        Stamp::from_word(self.0)
    }
}

/// The registers from which a call's stack can be unwound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Site {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
}

/// One record, as the collector sees it. The functions beside it make the words for the agent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record<'a> {
    Begin {
        slot: u16,
        at: Stamp,
    },
    End {
        lane: u16,
        at: Stamp,
    },
    Mark {
        slot: u16,
        at: Stamp,
    },
    /// A whole call. It is `open` when the program left it by `longjmp`, at some time before `end`.
    Call {
        start: CallStart,
        end: Stamp,
        open: bool,
    },
    ThreadEnd {
        at: Stamp,
    },
    Message(Packed<'a>),
}

/// A message that has not been parsed yet, which keeps the loop over the short records small.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packed<'a> {
    kind: u16,
    body: &'a [u64],
}

impl<'a> Packed<'a> {
    pub fn unpack(self) -> Result<Message<'a>, Corrupt> {
        Message::read(self.kind, Fields(self.body))
    }
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn begin(slot: u16, at: Stamp) -> u64 {
        short(BEGIN, slot, at)
    }

    #[inline(always)]
    pub fn end(lane: u16, at: Stamp) -> u64 {
        short(END, lane, at)
    }

    #[inline(always)]
    pub fn mark(slot: u16, at: Stamp) -> u64 {
        short(MARK, slot, at)
    }

    #[inline(always)]
    pub fn call(start: CallStart, end: Stamp, open: bool) -> [u64; 2] {
        [short(CALL, open.into(), end), start.0]
    }

    pub fn thread_end(at: Stamp) -> u64 {
        short(THREAD_END, 0, at)
    }

    /// Whether all these words are ranges' begins and ends.
    #[inline(always)]
    pub fn are_ranges(words: &[u64]) -> bool {
        words.iter().fold(0, |bits, word| bits | word.wrapping_sub(BEGIN)) & 6 == 0
    }

    /// Whether these words are all calls that returned.
    #[inline(always)]
    pub fn are_calls(words: &[[u64; 2]]) -> bool {
        words.iter().fold(0, |bits, [end, _]| bits | end ^ CALL) & 0x1fff == 0
    }

    /// For a table of ranges' words: twice a begin's slot plus 1, or twice an end's lane.
    #[inline(always)]
    pub fn range_key(word: u64) -> usize {
        (word >> 2 & 0x7fe | word & BEGIN) as usize
    }

    /// The time in any word of a short record.
    #[inline(always)]
    pub fn stamp(word: u64) -> Stamp {
        Stamp::from_word(word)
    }

    pub(crate) fn message_head(kind: u16, body_words: usize) -> u64 {
        (body_words as u64) << 13 | u64::from(kind) << 3 | MESSAGE
    }

    /// Takes one record off the front of `words`. `None` when they do not hold a whole one yet.
    #[inline(always)]
    pub fn read(words: &mut &'a [u64]) -> Result<Option<Self>, Corrupt> {
        let Some((&word, mut rest)) = words.split_first() else { return Ok(None) };
        let (index, at) = ((word >> 3 & 0x3ff) as u16, Stamp::from_word(word));
        let record = match word & 7 {
            BEGIN => Self::Begin { slot: index, at },
            END => Self::End { lane: index, at },
            MARK => Self::Mark { slot: index, at },
            CALL => {
                let Some(&start) = rest.split_off_first() else { return Ok(None) };
                Self::Call { start: CallStart(start), end: at, open: index != 0 }
            }
            THREAD_END => Self::ThreadEnd { at },
            MESSAGE if word >> 13 <= MAX_MESSAGE as u64 => {
                let Some(body) = rest.split_off(..(word >> 13) as usize) else { return Ok(None) };
                Self::Message(Packed { kind: index, body })
            }
            _ => return Err(Corrupt("a record has an unknown tag or length")),
        };
        *words = rest;
        Ok(Some(record))
    }
}

/// Writes a length, then the bytes, padded to a word.
#[inline]
pub(crate) fn put_bytes(bytes: &[u8], put: &mut (impl FnMut(u64) + ?Sized)) {
    put(bytes.len() as u64);
    let (whole, tail) = bytes.as_chunks();
    whole.iter().for_each(|&word| put(u64::from_ne_bytes(word)));
    if !tail.is_empty() {
        let mut word = [0; 8];
        word[..tail.len()].copy_from_slice(tail);
        put(u64::from_ne_bytes(word));
    }
}

/// The unread words of a message.
pub(crate) struct Fields<'a>(pub &'a [u64]);

const SHORT: Corrupt = Corrupt("a record is shorter than its fields");

impl<'a> Fields<'a> {
    #[inline]
    pub fn word(&mut self) -> Result<u64, Corrupt> {
        self.0.split_off_first().copied().ok_or(SHORT)
    }

    #[inline]
    pub fn words(&mut self, count: usize) -> Result<&'a [u64], Corrupt> {
        self.0.split_off(..count).ok_or(SHORT)
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8], Corrupt> {
        let length = self.word()? as usize;
        let words = self.words(length.div_ceil(8))?;
        // SAFETY: the words cover `length` bytes, and any initialised memory may be read as bytes.
        Ok(unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), length) })
    }
}
