//! A thread's calls in progress.
//!
//! A call is written once, when it returns. Until then it shows in the ring's header, where the collector finds it if
//! the process dies or hangs.

use super::ring::Ring;
use crate::{clock, seccomp, sys};
use trace_ringbuf::{Args, CALL_SLOTS, CallStart, Record, Ticks};
use trace_vocabulary::CallId;

/// It is valid, and empty, as zeros.
#[repr(C)]
pub struct Calls {
    depth: usize,
    /// Each call, and an address in its wrapper's stack frame.
    stack: [(CallStart, usize); CALL_SLOTS],
}

impl Calls {
    #[inline(always)]
    pub fn push(&mut self, ring: &Ring, start: CallStart, frame: usize) {
        if let Some(place) = self.stack.get_mut(self.depth) {
            *place = (start, frame);
            ring.producer.show_call(self.depth, start.0);
            self.depth += 1;
        }
    }

    /// Whether every call in progress was made from further up the stack than `frame`.
    #[inline(always)]
    pub fn all_enclose(&self, frame: usize) -> bool {
        self.stack.get(self.depth.wrapping_sub(1)).is_none_or(|&(_, outer)| outer > frame)
    }

    /// Forgets a call, if it is the innermost.
    #[inline(always)]
    pub fn pop(&mut self, ring: &Ring, start: CallStart) -> bool {
        let depth = self.depth.wrapping_sub(1);
        let is_innermost = self.stack.get(depth).is_some_and(|&(call, _)| call == start);
        if is_innermost {
            self.depth = depth;
            ring.producer.show_call(depth, 0);
        }
        is_innermost
    }

    /// Publishes `words`, which end with the record of a call, and forgets the call. False unless that is the
    /// innermost, and the ring has room without growing or waiting.
    #[inline(always)]
    pub fn try_finish(&mut self, ring: &mut Ring, start: CallStart, words: impl AsRef<[u64]>) -> bool {
        self.stack.get(self.depth.wrapping_sub(1)).is_some_and(|&(call, _)| call == start)
            && ring.producer.try_put(words)
            && self.pop(ring, start)
    }

    /// Has `record` write a call that has returned, and forgets the call.
    pub fn finish(&mut self, ring: &mut Ring, start: CallStart, record: impl FnOnce(&mut Ring)) {
        match self.stack[..self.depth].iter().rposition(|&(call, _)| call == start) {
            Some(depth) => {
                self.abandon(ring, depth + 1);
                record(ring);
                self.pop(ring, start);
            }
            None if self.depth == CALL_SLOTS => record(ring),
            // It was begun in the parent of a fork, or has been recorded as abandoned.
            None => {}
        }
    }

    pub fn innermost(&self) -> Option<CallStart> {
        self.stack[..self.depth].last().map(|&(call, _)| call)
    }

    /// Whether this is the innermost call again, which one of the API's libraries has passed on to another.
    pub fn is_forwarded(&self, call: CallId) -> bool {
        self.stack[..self.depth].last().is_some_and(|(outer, _)| outer.call() == call)
            && call.api().is_some_and(|api| api.row().libraries_forward_calls)
    }

    /// Records the calls from `depth` up as never having returned: the program left them by `longjmp`.
    pub fn abandon(&mut self, ring: &mut Ring, depth: usize) {
        while self.depth > depth {
            self.depth -= 1;
            ring.write_call(self.stack[self.depth].0, clock::now(), true, Args::default());
            ring.producer.show_call(self.depth, 0);
        }
    }

    /// Notes that a call has begun, after recording any earlier ones that the program has jumped out of. `None` for a
    /// call that is only being forwarded.
    pub fn begin(&mut self, ring: &mut Ring, call: CallId, frame: usize) -> Option<CallStart> {
        // Stacks grow down, so a call whose frame is not above this one is over, unless a signal has interrupted it.
        if !self.all_enclose(frame) && (seccomp::is_confined() || !sys::is_on_signal_stack()) {
            let live = self.stack[..self.depth].iter().take_while(|(_, outer)| *outer > frame).count();
            self.abandon(ring, live);
        }
        if self.is_forwarded(call) {
            return None;
        }
        let start = CallStart::new(call, clock::now().into());
        self.push(ring, start, frame);
        Some(start)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.depth == 0
    }

    /// Records the end of a call, now, if it is the only one in progress and the ring has room. This is the hot path.
    #[inline(always)]
    pub fn try_finish_only(&mut self, ring: &mut Ring, start: CallStart) -> bool {
        let is_done = self.depth == 1
            && self.stack[0].0 == start
            && ring.producer.try_put(Record::call(start, Ticks::counter().into(), false));
        if is_done {
            self.depth = 0;
            ring.producer.show_call(0, 0);
        }
        is_done
    }
}
