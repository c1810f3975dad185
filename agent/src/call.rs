//! Times a wrapped call.
//!
//! A call is written once, when it returns. Until then it shows in the ring's header, where the collector
//! finds it if the process dies or hangs.

use crate::libc::sandbox;
use crate::thread::{self, Ring, Thread};
use crate::{link, settings, sys};
use trace_ringbuf::{Args, CALL_SLOTS, CallStart, Detail, Record, Ticks};
use trace_vocabulary::{Api, CallId, LossCause};

/// A thread's calls in progress.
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
    /// innermost, and the ring has room with no more ado.
    #[inline(always)]
    pub fn try_finish(&mut self, ring: &mut Ring, start: CallStart, words: impl AsRef<[u64]>) -> bool {
        self.stack.get(self.depth.wrapping_sub(1)).is_some_and(|&(call, _)| call == start)
            && ring.producer.try_put(words)
            && self.pop(ring, start)
    }

    /// Has a call that has returned recorded, and forgets it.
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

    /// One GL library may pass a call on to another that is hooked too. GL never re-enters itself otherwise.
    pub fn is_passed_on(&self, call: CallId) -> bool {
        self.stack[..self.depth].last().is_some_and(|(outer, _)| outer.call() == call)
            && api_of(call) == Api::OpenGl
    }

    /// Records the calls from `depth` up as never having returned: the program left them by `longjmp`.
    pub fn abandon(&mut self, ring: &mut Ring, depth: usize) {
        while self.depth > depth {
            self.depth -= 1;
            write(ring, self.stack[self.depth].0, settings::now(), true, Args::default());
            ring.producer.show_call(self.depth, 0);
        }
    }
}

fn api_of(call: CallId) -> Api {
    call.signature().map_or(Api::Osrt, |signature| signature.api)
}

/// False when the call was counted as lost.
pub fn write(ring: &mut Ring, start: CallStart, end: Ticks, open: bool, args: Args) -> bool {
    let written =
        ring.send_with(args, 2, |put| Record::call(start, end.into(), open).into_iter().for_each(put));
    if !written {
        ring.count(LossCause::RingFull, api_of(start.call()), end);
    }
    written
}

/// A call in progress, which ends when this is dropped: on return, or as an exception passes.
pub struct Call {
    /// 0 when the call is not being recorded.
    start: CallStart,
}

impl Call {
    const UNRECORDED: CallStart = CallStart(0);

    /// `frame` is an address in the wrapper's stack frame. A call that `may_skip` is left out while recording is
    /// paused. One that launches GPU work may not, since its work could run into the next window.
    #[inline(always)]
    pub fn enter(call: CallId, frame: usize, may_skip: bool) -> Self {
        if let Some(mut thread) = thread::fast().filter(|thread| thread.calls.depth == 0) {
            let Thread { ring, calls, .. } = &mut *thread;
            if may_skip && ring.gate.skips(Detail::ApiCalls) {
                return Self { start: Self::UNRECORDED };
            }
            let start = CallStart::new(call, Ticks::counter().into());
            calls.push(ring, start, frame);
            return Self { start };
        }
        Self { start: Self::enter_slowly(call, frame) }
    }

    #[cold]
    #[inline(never)]
    extern "C" fn enter_slowly(call: CallId, frame: usize) -> CallStart {
        match thread::lock() {
            Ok(mut thread) => Self::begin(&mut thread, call, frame),
            Err(cause) => {
                link::count(cause, api_of(call), 1);
                Self::UNRECORDED
            }
        }
    }

    /// Notes that a call has begun, whatever became of those before it.
    pub fn begin(Thread { ring, calls, .. }: &mut Thread, call: CallId, frame: usize) -> CallStart {
        // Stacks grow down, so a call whose frame is not above this one is over, unless a handler has interrupted it.
        if !calls.all_enclose(frame) && (sandbox::is_confined() || !sys::is_on_signal_stack()) {
            let live = calls.stack[..calls.depth].iter().take_while(|(_, outer)| *outer > frame).count();
            calls.abandon(ring, live);
        }
        if calls.is_passed_on(call) {
            return Self::UNRECORDED;
        }
        let start = CallStart::new(call, settings::now().into());
        calls.push(ring, start, frame);
        start
    }

    /// `None` when the call is not being recorded.
    pub fn start(&self) -> Option<CallStart> {
        Some(self.start).filter(|&start| start != Self::UNRECORDED)
    }

    /// Ends the call at `end`, with arguments.
    pub fn leave(self, end: Ticks, args: Args) {
        let start = self.start;
        std::mem::forget(self);
        Self::leave_at(start, end, args);
    }

    fn leave_at(start: CallStart, end: Ticks, args: Args) {
        if start == Self::UNRECORDED {
            return;
        }
        let mut thread = match thread::lock() {
            Ok(thread) => thread,
            Err(cause) => return link::count(cause, api_of(start.call()), 1),
        };
        let Thread { ring, calls, .. } = &mut *thread;
        calls.finish(ring, start, |ring| _ = write(ring, start, end, false, args));
    }

    #[cold]
    #[inline(never)]
    extern "C" fn leave_slowly(start: CallStart) {
        if start != Self::UNRECORDED {
            Self::leave_at(start, settings::now(), Args::default());
        }
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(mut thread) = thread::fast()
            && thread.calls.depth == 1
            && thread.calls.stack[0].0 == self.start
            && thread.ring.producer.try_put(Record::call(self.start, Ticks::counter().into(), false))
        {
            thread.calls.depth = 0;
            thread.ring.producer.show_call(0, 0);
            return;
        }
        Self::leave_slowly(self.start);
    }
}
