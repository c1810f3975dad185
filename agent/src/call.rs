//! Times a wrapped call.

use crate::thread::{self, Thread};
use crate::{clock, link};
use trace_ringbuf::{Args, CallStart, Detail, Ticks};
use trace_vocabulary::{CallId, LossCause};

fn count_lost(cause: LossCause, call: CallId) {
    if let Some(api) = call.api() {
        link::count_lost(cause, api, 1);
    }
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
        if let Some(mut thread) = thread::fast().filter(|thread| thread.calls.is_empty()) {
            let Thread { ring, calls, .. } = &mut *thread;
            if !(may_skip && ring.gate.skips(Detail::ApiCalls)) {
                let start = CallStart::new(call, Ticks::counter().into());
                calls.push(ring, start, frame);
                return Self { start };
            }
            if !ring.is_outdated() {
                return Self { start: Self::UNRECORDED };
            }
        }
        Self { start: Self::enter_slowly(call, frame) }
    }

    #[cold]
    #[inline(never)]
    extern "C" fn enter_slowly(call: CallId, frame: usize) -> CallStart {
        match thread::lock() {
            Ok(mut thread) => {
                let Thread { ring, calls, .. } = &mut *thread;
                calls.begin(ring, call, frame).unwrap_or(Self::UNRECORDED)
            }
            Err(cause) => {
                count_lost(cause, call);
                Self::UNRECORDED
            }
        }
    }

    /// `None` when the call is not being recorded.
    pub fn start(&self) -> Option<CallStart> {
        Some(self.start).filter(|&start| start != Self::UNRECORDED)
    }

    /// For a caller that will end the call itself.
    #[inline(always)]
    pub fn into_start(self) -> Option<CallStart> {
        std::mem::ManuallyDrop::new(self).start()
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
            Err(cause) => return count_lost(cause, start.call()),
        };
        let Thread { ring, calls, .. } = &mut *thread;
        calls.finish(ring, start, |ring| _ = ring.write_call(start, end, false, args));
    }

    #[cold]
    #[inline(never)]
    extern "C" fn leave_slowly(start: CallStart) {
        if start != Self::UNRECORDED {
            Self::leave_at(start, clock::now(), Args::default());
        }
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(mut thread) = thread::fast() {
            let Thread { ring, calls, .. } = &mut *thread;
            if calls.try_finish_only(ring, self.start) {
                return;
            }
        }
        Self::leave_slowly(self.start);
    }
}
