//! Times one MPI call, and sends what it did. The numbering goes on even while nothing is being recorded.

use super::job::{Communicator, Job};
use super::library::{Handle, Library};
use super::plan::{Amount, Plan};
use crate::call::Call;
use crate::hook::Invocation;
use crate::thread::{self, Ring, Thread};
use crate::{clock, link};
use trace_ringbuf::{Args, CallStart, Detail, Exchange, Message, Record, Ticks};
use trace_vocabulary::{Api, LossCause};

/// A call that the program made. The library's calls of itself are left out.
pub struct MpiCall<'a> {
    pub invocation: &'a mut Invocation,
    pub library: &'static Library,
    plan: &'static Plan,
}

#[inline(always)]
fn send(ring: &mut Ring, call: CallStart, exchange: Exchange) {
    if !ring.producer.try_put(Message::exchange(call, exchange)) {
        send_slowly(ring, Message::Exchange { call, exchange });
    }
}

#[inline(never)]
fn send_slowly(ring: &mut Ring, message: Message) {
    if !ring.send(message) {
        ring.count_lost(LossCause::Shortened, Api::Mpi, clock::now());
    }
}

/// What there is to describe a call with, once it has succeeded.
pub struct Notes<'a> {
    pub args: &'a [usize],
    pub library: &'static Library,
    pub job: &'a mut Job,
    /// When it returned.
    pub end: Ticks,
    has_large_counts: bool,
    /// `None` when the call is not being recorded.
    recorded: Option<(&'a mut Ring, CallStart)>,
}

impl Notes<'_> {
    #[inline(always)]
    pub fn add(&mut self, exchange: Exchange) {
        if let Some((ring, call)) = &mut self.recorded {
            send(ring, *call, exchange);
        }
    }

    /// Says when the earliest thing that the call completed was begun.
    pub fn add_posted(&mut self, at: Ticks) {
        if let Some((ring, call)) = &mut self.recorded {
            send_slowly(ring, Message::Posted { call: *call, at });
        }
    }

    #[inline(always)]
    pub fn handle(&self, place: usize) -> Handle {
        self.library.handle(self.args[place])
    }

    /// # Safety
    /// For this and the rest, the call must have such arguments in these places, and must have made use of them.
    #[inline(always)]
    pub unsafe fn communicator(&mut self, place: usize) -> Option<Communicator> {
        // SAFETY: the caller vouches for it.
        unsafe { self.job.communicator(self.library, self.handle(place)) }
    }

    /// The handle that an argument points to.
    #[inline(always)]
    pub unsafe fn handle_behind(&self, place: usize) -> Handle {
        // SAFETY: the caller vouches for it.
        unsafe { self.library.handle_at(self.args[place], 0) }
    }

    #[inline(always)]
    pub unsafe fn bytes(&self, (count, datatype): Amount) -> Option<u64> {
        let count =
            if self.has_large_counts { self.args[count] as u64 } else { (self.args[count] as u32).into() };
        // SAFETY: the caller vouches for it.
        unsafe { self.library.bytes(count, self.handle(datatype)) }
    }

    /// An entry of an array of counts.
    pub unsafe fn count_at(&self, place: usize, index: usize) -> u64 {
        // SAFETY: the caller vouches for it.
        unsafe {
            match self.has_large_counts {
                true => *(self.args[place] as *const u64).add(index),
                false => (*(self.args[place] as *const u32).add(index)).into(),
            }
        }
    }
}

/// Clears the thread's note of the call that it is in, if an error handler throws.
struct Unwinding;

impl Drop for Unwinding {
    fn drop(&mut self) {
        thread::lock().into_iter().for_each(|mut thread| thread.outer_frame = 0);
    }
}

impl<'a> MpiCall<'a> {
    /// `None` inside another call. A frame that is not below that one's shows that an error handler jumped out of it.
    #[inline(always)]
    pub fn new(
        invocation: &'a mut Invocation,
        library: &'static Library,
        plan: &'static Plan,
    ) -> Option<Self> {
        let frame = std::ptr::from_mut(invocation) as usize;
        if let Some(mut thread) = thread::fast().or_else(|| thread::lock().ok()) {
            let Thread { ring, polls, outer_frame, calls, .. } = &mut *thread;
            if *outer_frame > frame && (!calls.is_empty() || ring.gate.skips(Detail::ApiCalls)) {
                return None;
            }
            *outer_frame = frame;
            if plan.outcome.is_none() {
                polls.end(ring);
            }
        }
        if plan.is_last {
            Job::lock().job().report_limit();
        }
        Some(Self { invocation, library, plan })
    }

    /// Calls the real function, and then `describe` if it did something.
    ///
    /// # Safety
    /// For this and the next, any argument that was changed must still be valid for the function.
    #[inline(always)]
    pub unsafe fn run(&mut self, describe: impl FnOnce(&mut Notes)) -> usize {
        // SAFETY: the caller vouches for it.
        unsafe { self.run_after(None, describe) }
    }

    /// The same, with a note that is sent first.
    #[inline(always)]
    pub unsafe fn run_after(&mut self, first: Option<Exchange>, describe: impl FnOnce(&mut Notes)) -> usize {
        let Self { invocation, library, plan } = self;
        let frame = std::ptr::from_mut(*invocation) as usize;
        let (call, unwinding) = (Call::enter(invocation.hook.call, frame, true), Unwinding);
        if let Some((note, start)) = first.zip(call.start())
            && let Some(mut thread) = thread::fast().or_else(|| thread::lock().ok())
        {
            send(&mut thread.ring, start, note);
        }
        // SAFETY: the caller vouches for the arguments.
        let result = unsafe { invocation.forward() };
        let (mut thread, end) = match thread::fast() {
            Some(thread) => (Some(thread), Ticks::counter()),
            None => (thread::lock().ok(), clock::now()),
        };
        std::mem::forget(unwinding);
        // SAFETY: a poll that has succeeded has written its outcome.
        let has_happened = result as i32 == 0
            && plan.outcome.is_none_or(|place| unsafe { *invocation.argument::<i32>(place) } != 0);
        let start = call.into_start();
        if has_happened {
            let (recorded, has_large_counts) =
                (thread.as_mut().map(|thread| &mut thread.ring).zip(start), plan.has_large_counts);
            describe(&mut Notes {
                args: &invocation.args,
                library,
                job: Job::lock().job(),
                end,
                has_large_counts,
                recorded,
            });
        }
        let Some(Thread { ring, calls, polls, outer_frame, .. }) = thread.as_deref_mut() else {
            start.into_iter().for_each(|_| link::count_lost(LossCause::NoRing, Api::Mpi, 1));
            return result;
        };
        *outer_frame = 0;
        match start {
            Some(start) if plan.outcome.is_some() => {
                calls.finish(ring, start, |ring| polls.add(ring, (start, end), has_happened))
            }
            Some(start) if !calls.try_finish(ring, start, Record::call(start, end.into(), false)) => {
                calls.finish(ring, start, |ring| _ = ring.write_call(start, end, false, Args::default()))
            }
            _ => {}
        }
        result
    }
}
