//! A thread's ring, with the session's policy for when it is full.

use crate::{clock, link, resume, seccomp, session, sys};
use trace_protocol::Session;
use trace_ringbuf::{Arena, Args, CallStart, Gate, Message, Producer, Record, Ticks};
use trace_vocabulary::{Api, LossCause};

/// In `--when-full wait`: how long to sleep, and after how many sleeps to ask whether the recorder is still alive.
const SLEEP_MICROS: i64 = 200;
const SLEEPS_BETWEEN_PROBES: u32 = 1000;
/// With this much waiting in its ring, a thread wakes a recorder that is sleeping for long.
const DOORBELL_WORDS: u64 = 1 << 17;

#[repr(C)]
pub struct Ring {
    pub gate: Gate<'static>,
    pub producer: Producer<'static>,
    pub arena: Arena<'static>,
    pub session: &'static Session<'static>,
    pub tid: u32,
    /// It is its process's first thread.
    pub is_first: bool,
    /// The thread came through a fork, so it may end ranges that it began in its parent.
    pub forked: bool,
    /// It waits when the ring is full. This is `--when-full wait`, for as long as the recorder lives.
    pub may_wait: bool,
}

impl Ring {
    /// Takes one of the arena's rings for this thread. `None` when there is none left.
    pub fn claim(arena: Arena<'static>, session: &'static Session<'static>, forked: bool) -> Option<Self> {
        let tid = sys::tid();
        let start = Message::ThreadStart { tid, at: clock::now() };
        let mut producer = arena.claim(session.ring_bytes / 8, start.words())?;
        producer.write(start.words(), |put| start.put(put));
        // This reserves a word for the thread's end, as a range does for its own.
        producer.open();
        let (is_first, may_wait) = (tid == sys::pid(), session.wait_when_full);
        Some(Self { gate: arena.gate(), producer, arena, session, tid, is_first, forked, may_wait })
    }

    /// Whether the recorder that attached has finished. [`lock`](super::lock) then makes the agent idle, or moves on to the next.
    #[inline(always)]
    pub fn is_outdated(&self) -> bool {
        session::late().is_some() && self.arena.is_stopped()
    }

    /// Publishes `words` words. False when they had to be dropped.
    pub fn write(&mut self, words: usize, fill: impl Fn(&mut dyn FnMut(u64))) -> bool {
        // A busy thread comes this way at least once a chunk.
        if self.arena.doorbell().is_armed() && self.producer.backlog() >= DOORBELL_WORDS {
            link::ring_doorbell();
        }
        // A recorder that was killed could not say that it had finished.
        if let Some(late) = session::late()
            && self.producer.backlog() >= DOORBELL_WORDS
            && std::ptr::eq(self.session, &late.session)
            && !link::recorder_is_alive(self.session)
        {
            link::end_late_session(late);
        }
        let mut sleeps = 0;
        while !self.producer.write(words, &fill) {
            sleeps += 1;
            if sleeps % SLEEPS_BETWEEN_PROBES == 0 || seccomp::is_confined() {
                self.may_wait = link::recorder_is_alive(self.session);
            }
            // An empty ring that still has no room never will.
            if !self.may_wait || self.arena.is_stopped() || (sleeps > 1 && self.producer.is_drained()) {
                return self.may_wait && self.producer.write(words, &fill);
            }
            sys::sleep_micros(SLEEP_MICROS);
        }
        true
    }

    /// False when the message had to be dropped.
    pub fn send(&mut self, message: Message) -> bool {
        message.encode(&mut [0; 32]).is_some_and(|words| self.producer.try_put(words))
            || self.write(message.words(), |put| message.put(put))
    }

    /// Publishes a record together with its arguments.
    pub fn send_with(&mut self, args: Args, words: usize, record: impl Fn(&mut dyn FnMut(u64))) -> bool {
        let args = Some(Message::Args { args }).filter(|_| !args.is_empty());
        self.write(args.map_or(0, |args| args.words()) + words, |put| {
            if let Some(args) = args {
                args.put(put);
            }
            record(put);
        })
    }

    /// Resumes recording in this process. Call it after publishing the record that shows a capture trigger.
    pub fn fire_trigger(&self) {
        self.gate.fire();
        resume::check();
    }

    pub fn count_lost(&self, cause: LossCause, api: Api, at: Ticks) {
        self.producer.losses().add(cause, api, 1, at);
    }

    /// Publishes a call. It is `open` if it never returned. False when it was counted as lost.
    pub fn write_call(&mut self, start: CallStart, end: Ticks, open: bool, args: Args) -> bool {
        let is_written =
            self.send_with(args, 2, |put| Record::call(start, end.into(), open).into_iter().for_each(put));
        if !is_written && let Some(api) = start.call().api() {
            self.count_lost(LossCause::RingFull, api, end);
        }
        is_written
    }
}
