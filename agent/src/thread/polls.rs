//! Makes one span of a loop of calls that only ask whether something has happened.
//!
//! The first poll is sent at once, so a span is never lost. Later ones are added up, and sent about once a millisecond.

use super::ring::Ring;
use crate::clock;
use trace_ringbuf::{CallStart, Message, Ticks};
use trace_vocabulary::LossCause;

/// With a longer pause between two polls, the program has done some work of its own.
const MAX_PAUSE_MICROS: u64 = 5;
const SEND_MICROS: u64 = 1000;
const NONE: CallStart = CallStart(0);

/// It is valid, and empty, as zeros.
#[repr(C)]
pub struct Polls {
    /// The loop's first poll, and the first that has not been sent.
    first: CallStart,
    from: CallStart,
    to: Ticks,
    unsent: u32,
}

impl Polls {
    fn send(&mut self, ring: &mut Ring, last: CallStart) {
        let Self { first, from, to, unsent: count } = *self;
        if !ring.send(Message::Polls { first, from, to, count, last })
            && let Some(api) = first.call().api()
        {
            ring.count_lost(if from == first { LossCause::RingFull } else { LossCause::Shortened }, api, to);
        }
        self.unsent = 0;
    }

    /// Call it before any call of the same API that is no poll.
    #[inline(always)]
    pub fn end(&mut self, ring: &mut Ring) {
        if self.unsent > 0 {
            self.send(ring, NONE);
        }
        self.first = NONE;
    }

    /// Records a poll. One that `succeeded` ends the loop.
    #[inline]
    pub fn add(&mut self, ring: &mut Ring, (call, end): (CallStart, Ticks), succeeded: bool) {
        let micro = clock::rough_ticks_per_micro(ring.session);
        let pause = call.at().near(end).0.saturating_sub(self.to.0);
        if self.first == NONE || pause > MAX_PAUSE_MICROS * micro {
            self.end(ring);
            self.first = call;
        }
        if self.unsent == 0 {
            self.from = call;
        }
        (self.to, self.unsent) = (end, self.unsent + 1);
        if succeeded {
            self.send(ring, call);
            self.first = NONE;
        } else if self.first == call || end.0.saturating_sub(self.from.at().near(end).0) > SEND_MICROS * micro
        {
            self.send(ring, NONE);
        }
    }
}
