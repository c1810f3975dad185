//! Times a call that may block, and keeps it if it was slow.

use super::stack;
use crate::hook::Hook;
use crate::libc::{Arguments, forward};
use crate::sys::c;
use crate::thread::{self, Ring, Scratch, Thread};
use crate::{clock, link, python, resume, seccomp, session, sys, tls};
use trace_ringbuf::{Args, CallStart, Detail, Record, Site, Ticks};
use trace_vocabulary::{Api, CallId, LossCause};

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
}

#[inline(always)]
pub fn timed(call: CallId, real: impl FnOnce() -> usize) -> usize {
    timed_call(call, false, real)
}

/// The same for a mapping or a lock, which an allocator may ask for at any moment.
#[inline(always)]
pub fn timed_for_allocator(call: CallId, real: impl FnOnce() -> usize) -> usize {
    timed_call(call, true, real)
}

#[inline(always)]
fn timed_call(call: CallId, is_used_by_allocators: bool, real: impl FnOnce() -> usize) -> usize {
    let site = stack::here();
    let Some(start) = enter(call, site) else { return real() };
    let result = real();
    if leave_if_short(start) {
        return result;
    }
    if python::get().is_some() {
        uninterrupted(|| false, || add_python_stack(start, is_used_by_allocators));
    }
    if !uninterrupted(|| false, || leave_if_stack_is_known(start, &site)) {
        uninterrupted(|| is_long(start), || leave(start, &site));
    }
    result
}

#[inline(never)]
extern "C" fn add_python_stack(start: CallStart, is_used_by_allocators: bool) {
    // A Python with no GIL passes nowhere else so often.
    resume::check();
    if python::has_frames() && is_long(start) && !link::is_paused(Detail::BlockingCalls) {
        python::add_to_blocking_call(start, is_used_by_allocators);
    }
}

/// Runs work that must not be left half done: with cancellation deferred and, if it `is_slow`, signals blocked.
/// A cancellation or a signal that came meanwhile then happens in the wrapper's own frame.
#[inline(always)]
fn uninterrupted<T: Copy>(is_slow: impl FnOnce() -> bool, work: impl FnOnce() -> T) -> T {
    let mut kind = c::PTHREAD_CANCEL_DEFERRED;
    sys::pthread_setcanceltype(c::PTHREAD_CANCEL_DEFERRED, &mut kind);
    // A seccomp filter may answer a system call with SIGSYS, which kills if it is blocked.
    let mask = (is_slow() && !seccomp::is_confined()).then(|| sys::swap_signal_mask(!(1 << (c::SIGSYS - 1))));
    let result = work();
    if let Some(mask) = mask {
        sys::swap_signal_mask(mask);
    }
    if kind != c::PTHREAD_CANCEL_DEFERRED {
        sys::pthread_setcanceltype(kind, &mut 0);
    }
    result
}

/// `None` when blocking calls are no longer recorded.
#[inline(always)]
fn enter(call: CallId, site: Site) -> Option<CallStart> {
    if let Some(mut thread) = thread::fast().filter(|thread| thread.calls.all_enclose(site.sp as usize)) {
        let Thread { ring, calls, .. } = &mut *thread;
        if !ring.gate.has_shed(Detail::BlockingCalls) {
            let start = CallStart::new(call, Ticks::counter().into());
            calls.push(ring, start, site.sp as usize);
            ring.producer.show_site(start, site);
            return Some(start);
        }
        if !ring.is_outdated() {
            return None;
        }
    }
    Some(uninterrupted(|| tls::status() == tls::DETACHED, || enter_slowly(call, &site)))
}

/// A call that cannot have the thread is still timed, since only a slow one counts as lost.
#[cold]
#[inline(never)]
extern "C" fn enter_slowly(call: CallId, site: &Site) -> CallStart {
    if let Ok(mut thread) = thread::lock()
        && let Thread { ring, calls, .. } = &mut *thread
        && let Some(start) = calls.begin(ring, call, site.sp as usize)
    {
        ring.producer.show_site(start, *site);
        return start;
    }
    CallStart::new(call, clock::now().into())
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
    session::get().is_some_and(|session| start.at().until(clock::now()) >= session.shortest_with_stack)
}

#[inline(never)]
extern "C" fn leave(start: CallStart, site: &Site) {
    let (end, Some(session)) = (clock::now(), session::get()) else { return };
    let length = start.at().until(end);
    let is_kept = length >= session.shortest_call;
    let record = |ring: &mut Ring, scratch: &mut Scratch| {
        let wants_stack = length >= session.shortest_with_stack;
        if !is_kept || ring.arena.is_stopped() || ring.gate.skips(Detail::BlockingCalls) {
            return;
        }
        let has_stack = wants_stack && stack::send(ring, &mut scratch.stack, *site, start, end);
        let is_written = has_stack || ring.write_call(start, end, false, Args::default());
        if is_written && wants_stack && !has_stack {
            ring.count_lost(LossCause::NoStack, Api::Osrt, end);
        }
    };
    match thread::lock() {
        Ok(mut thread) => {
            let Thread { ring, calls, scratch, .. } = &mut *thread;
            calls.finish(ring, start, |ring| record(ring, scratch));
        }
        Err(_) if !is_kept => {}
        // A `vfork` child must not change its parent's memory, so it cannot take a ring.
        Err(cause) if link::is_vfork_child() => link::count_lost(cause, Api::Osrt, 1),
        // An allocator frees a thread's memory after its last destructor.
        Err(_) if thread::while_retired(|thread| record(&mut thread.ring, &mut thread.scratch)) => {}
        Err(cause) => link::count_lost(cause, Api::Osrt, 1),
    }
}

/// A lock counts only when it is contended.
///
/// # Safety
/// The arguments must be valid for the hook's function, whose `try_lock` must take nothing when it fails.
#[inline(always)]
pub unsafe fn lock(hook: &'static Hook, args: Arguments) -> usize {
    /// # Safety
    /// As for `lock`.
    #[inline(never)]
    unsafe extern "C-unwind" fn contended(lock: usize, a1: usize, a2: usize, hook: &Hook) -> usize {
        // SAFETY: no lock function takes more than three arguments.
        timed_for_allocator(hook.call, || unsafe { forward(hook.real, [lock, a1, a2, 0, 0, 0]) })
    }
    // SAFETY: `try_lock` takes only the lock, and the caller vouches for the rest.
    unsafe {
        match std::mem::transmute::<usize, unsafe extern "C" fn(usize) -> i32>(hook.try_lock)(args[0]) {
            0 => 0,
            _ => contended(args[0], args[1], args[2], hook),
        }
    }
}

/// # Safety
/// The arguments must be valid for the hook's function, which locks a `pthread_mutex_t`.
#[inline(always)]
pub unsafe fn mutex(hook: &'static Hook, args: Arguments) -> usize {
    /// Robust, priority-inheriting and priority-protected, in a mutex's kind. Trying to lock such a mutex has side
    /// effects. glibc's public headers lack these bits, which are in its `pthreadP.h`.
    const SPECIAL: u32 = 16 | 32 | 64;
    /// # Safety
    /// As for `mutex`.
    #[cold]
    unsafe extern "C-unwind" fn special(lock: usize, a1: usize, a2: usize, hook: &Hook) -> usize {
        // SAFETY: the caller vouches for the arguments, and the first is a mutex.
        unsafe {
            let real = || forward(hook.real, [lock, a1, a2, 0, 0, 0]);
            let is_free =
                (&raw const (*(lock as *const c::pthread_mutex_t)).__data.__lock).read_volatile() == 0;
            if is_free { real() } else { timed_for_allocator(hook.call, real) }
        }
    }
    // SAFETY: the caller vouches for the mutex. Static initialisers make its kind's place part of the ABI.
    unsafe {
        match (&raw const (*(args[0] as *const c::pthread_mutex_t)).__data.__kind).read_volatile() as u32
            & SPECIAL
        {
            0 => lock(hook, args),
            _ => special(args[0], args[1], args[2], hook),
        }
    }
}

/// `fread` or `fwrite`, which is not timed when the stream's buffer can serve it.
///
/// # Safety
/// The arguments must be valid for the hook's function, which must be the one that `direction` names.
#[inline(always)]
pub unsafe fn buffered(hook: &'static Hook, args: Arguments, direction: Direction) -> usize {
    let [_, size, count, stream, ..] = args;
    let stream = stream as *const c::FILE;
    // SAFETY: the caller vouches for the arguments. The inline `getc_unlocked` makes these fields part of the ABI. If
    // another thread is moving them, the worst result is that a call is timed needlessly, or is not timed.
    unsafe {
        let (cursor, end) = match direction {
            Direction::Read => (&raw const (*stream)._IO_read_ptr, &raw const (*stream)._IO_read_end),
            Direction::Write => (&raw const (*stream)._IO_write_ptr, &raw const (*stream)._IO_write_end),
        };
        let bytes = size.wrapping_mul(count);
        if bytes == 0 || bytes <= end.read_volatile().addr().saturating_sub(cursor.read_volatile().addr()) {
            forward(hook.real, args)
        } else {
            timed(hook.call, || forward(hook.real, args))
        }
    }
}
