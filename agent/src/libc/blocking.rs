//! Times a call that may block, and keeps it if it was slow.

use super::{Arguments, forward, sandbox, stack};
use crate::call::Call;
use crate::hook::Hook;
use crate::thread::{self, Ring, Scratch, Thread};
use crate::{link, settings, sys};
use trace_ringbuf::{Args, CallStart, Detail, Record, Site, Ticks};
use trace_vocabulary::{Api, CallId, LossCause};

/// Words into a `FILE` at which a cursor stands, with its end after it. `getc_unlocked` relies on them too.
pub const READ_CURSOR: usize = 1;
pub const WRITE_CURSOR: usize = 5;

#[inline(always)]
pub fn timed(call: CallId, real: impl FnOnce() -> usize) -> usize {
    let site = stack::here();
    let Some(start) = enter(call, site) else { return real() };
    let result = real();
    if !leave_if_short(start) && !undisturbed(|| false, || leave_if_stack_is_known(start, &site)) {
        undisturbed(|| is_long(start), || leave(start, &site));
    }
    result
}

/// Runs work that must not be left half done: with cancellation put off and, if it `is_slow`, signals too.
/// Whatever was put off then happens in the wrapper's own frame.
#[inline(always)]
fn undisturbed<T: Copy>(is_slow: impl FnOnce() -> bool, work: impl FnOnce() -> T) -> T {
    const PTHREAD_CANCEL_DEFERRED: i32 = 0;
    let mut kind = PTHREAD_CANCEL_DEFERRED;
    sys::pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &mut kind);
    // A seccomp filter may answer a system call with SIGSYS, which kills if it is blocked.
    let mask = (is_slow() && !sandbox::is_confined()).then(|| sys::swap_signal_mask(!(1 << 30)));
    let result = work();
    if let Some(mask) = mask {
        sys::swap_signal_mask(mask);
    }
    if kind != PTHREAD_CANCEL_DEFERRED {
        sys::pthread_setcanceltype(kind, &mut 0);
    }
    result
}

/// `None` when blocking calls are no longer recorded.
#[inline(always)]
fn enter(call: CallId, site: Site) -> Option<CallStart> {
    if let Some(mut thread) = thread::fast().filter(|thread| thread.calls.all_enclose(site.sp as usize)) {
        let Thread { ring, calls, .. } = &mut *thread;
        if ring.gate.has_shed(Detail::BlockingCalls) {
            return None;
        }
        let start = CallStart::new(call, Ticks::counter().into());
        calls.push(ring, start, site.sp as usize);
        ring.producer.show_site(start, site);
        return Some(start);
    }
    Some(undisturbed(thread::is_new, || enter_slowly(call, &site)))
}

/// A call that cannot have the thread is still timed, since only a slow one counts as lost.
#[cold]
#[inline(never)]
extern "C" fn enter_slowly(call: CallId, site: &Site) -> CallStart {
    let Ok(mut thread) = thread::lock() else { return CallStart::new(call, settings::now().into()) };
    let start = Call::begin(&mut thread, call, site.sp as usize);
    thread.ring.producer.show_site(start, *site);
    start
}

/// Ends a call that is too short to need a stack. False when there is more to do.
#[inline(always)]
fn leave_if_short(start: CallStart) -> bool {
    let Some(mut thread) = thread::fast() else { return false };
    let (Thread { ring, calls, .. }, end) = (&mut *thread, Ticks::counter());
    let length = start.at().until(end);
    if length < ring.session.shortest_call || ring.gate.skips(Detail::BlockingCalls) {
        return calls.pop(ring, start);
    }
    length < ring.session.shortest_with_stack
        && calls.try_finish(ring, start, Record::call(start, end.into(), false))
}

/// Ends a long call whose stack the collector has seen before. False when there is more to do.
#[inline(never)]
extern "C" fn leave_if_stack_is_known(start: CallStart, site: &Site) -> bool {
    let Some(mut thread) = thread::fast() else { return false };
    let (Thread { ring, calls, .. }, end) = (&mut *thread, Ticks::counter());
    start.at().until(end) >= ring.session.shortest_with_stack.max(ring.session.shortest_call)
        && stack::find_known(ring, *site).is_some_and(|known| {
            let call = Record::call(start, end.into(), false);
            calls.try_finish(ring, start, [known[0], known[1], call[0], call[1]])
        })
}

#[inline(never)]
extern "C" fn is_long(start: CallStart) -> bool {
    settings::get().is_some_and(|session| start.at().until(settings::now()) >= session.shortest_with_stack)
}

#[inline(never)]
extern "C" fn leave(start: CallStart, site: &Site) {
    let (end, Some(session)) = (settings::now(), settings::get()) else { return };
    let length = start.at().until(end);
    let is_kept = length >= session.shortest_call;
    let record = |ring: &mut Ring, scratch: &mut Scratch| {
        let wants_stack = length >= session.shortest_with_stack;
        if !is_kept || ring.arena.is_stopped() || ring.gate.skips(Detail::BlockingCalls) {
            return;
        }
        let has_stack = wants_stack && stack::send(ring, &mut scratch.stack, *site, start, end);
        let is_written = has_stack || crate::call::write(ring, start, end, false, Args::default());
        if is_written && wants_stack && !has_stack {
            ring.count(LossCause::NoStack, Api::Osrt, end);
        }
    };
    match thread::lock() {
        Ok(mut thread) => {
            let Thread { ring, calls, scratch, .. } = &mut *thread;
            calls.finish(ring, start, |ring| record(ring, scratch));
        }
        // A `vfork` child is only a moment in its parent's life.
        Err(_) if !is_kept || link::is_borrowed() => {}
        // An allocator frees a thread's memory after its last destructor.
        Err(_) if thread::while_retired(|thread| record(&mut thread.ring, &mut thread.scratch)) => {}
        Err(cause) => link::count(cause, Api::Osrt, 1),
    }
}

/// A lock counts only when it is contended.
///
/// # Safety
/// The arguments must be valid for the hook's function, whose attempt must take nothing when it fails.
#[inline(always)]
pub unsafe fn lock(hook: &'static Hook, args: Arguments) -> usize {
    /// # Safety
    /// As for `lock`.
    #[inline(never)]
    unsafe extern "C-unwind" fn contended(lock: usize, a1: usize, a2: usize, hook: &Hook) -> usize {
        // SAFETY: no lock function takes more than three arguments.
        timed(hook.call, || unsafe { forward(hook.real, [lock, a1, a2, 0, 0, 0]) })
    }
    // SAFETY: the attempt takes the lock alone, and the caller vouches for the rest.
    unsafe {
        match std::mem::transmute::<usize, unsafe extern "C" fn(usize) -> i32>(hook.attempt)(args[0]) {
            0 => 0,
            _ => contended(args[0], args[1], args[2], hook),
        }
    }
}

/// # Safety
/// The arguments must be valid for the hook's function, which locks a `pthread_mutex_t`.
#[inline(always)]
pub unsafe fn mutex(hook: &'static Hook, args: Arguments) -> usize {
    /// Robust, priority-inheriting and priority-protected, in the mutex's kind. Trying one has side effects.
    const SPECIAL: u32 = 16 | 32 | 64;
    /// # Safety
    /// As for `mutex`.
    #[cold]
    unsafe extern "C-unwind" fn special(lock: usize, a1: usize, a2: usize, hook: &Hook) -> usize {
        // SAFETY: the caller vouches for the arguments, and a mutex starts with its lock word.
        unsafe {
            let real = || forward(hook.real, [lock, a1, a2, 0, 0, 0]);
            if (lock as *const u32).read_volatile() == 0 { real() } else { timed(hook.call, real) }
        }
    }
    // SAFETY: static initialisers fix the kind at the fifth 32-bit field of a mutex.
    unsafe {
        match (args[0] as *const u32).add(4).read_volatile() & SPECIAL {
            0 => lock(hook, args),
            _ => special(args[0], args[1], args[2], hook),
        }
    }
}

/// `fread` or `fwrite`, which is not timed when the stream's buffer can serve it.
///
/// # Safety
/// The arguments must be valid for the hook's function, and `cursor` must be that function's.
#[inline(always)]
pub unsafe fn buffered(hook: &'static Hook, args: Arguments, cursor: usize) -> usize {
    let [_, size, count, stream, ..] = args;
    // SAFETY: the caller vouches for the arguments. A cursor that another thread is moving only misjudges.
    unsafe {
        let word = |place| (stream as *const usize).add(place).read_volatile();
        match size.wrapping_mul(count) {
            bytes if bytes == 0 || bytes <= word(cursor + 1).saturating_sub(word(cursor)) => {
                forward(hook.real, args)
            }
            _ => timed(hook.call, || forward(hook.real, args)),
        }
    }
}
