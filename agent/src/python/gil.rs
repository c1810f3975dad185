//! Records the waits for the GIL, and the holds that others waited for. An uncontended GIL gives no events.
//!
//! The GIL is a mutex and two condition variables, all inside `_PyRuntime`. A thread waits for it with
//! `pthread_cond_timedwait` on the first. The holder signals that one to release it, and a thread that has taken it
//! signals the second. All of these calls are made under the mutex, which therefore guards the state here too.

use super::interpreter;
use crate::intern::Interned;
use crate::ranges::{self, Annotation, Domain, Prepared};
use crate::thread::{self, NameDetails, Names, Ring, Scratch, Thread};
use crate::{clock, link, resume, session, sys};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use trace_ringbuf::{ArgWriter, Args, Detail, Message, Ticks, Value};
use trace_vocabulary::{Api, ArgKey, LossCause, RangeKind};

/// The address of the condition on which threads wait, once one has.
static RELEASED: AtomicUsize = AtomicUsize::new(0);
static WAITERS: AtomicU64 = AtomicU64::new(0);
/// The process in which those were counted. A forked child has none of its parent's threads.
static COUNTED_IN: AtomicU64 = AtomicU64::new(0);
/// Since when the present holder has had a thread waiting, in ticks.
static CONTENDED_SINCE: AtomicU64 = AtomicU64::new(0);
static DOMAIN: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
fn is_in_runtime(address: usize) -> bool {
    interpreter::get().is_some_and(|interpreter| interpreter.runtime.contains(&address))
}

/// Call it before each `pthread_cond_timedwait`.
#[inline(always)]
pub fn before_timed_wait(condition: usize) {
    if is_in_runtime(condition) {
        begin_wait(condition);
    }
}

/// Call it before each `pthread_cond_signal`.
#[inline(always)]
pub fn before_signal(condition: usize) {
    if is_in_runtime(condition) {
        resume::check();
        if WAITERS.load(Relaxed) > 0 {
            change_hands(condition);
        }
    }
}

fn waiters() -> u64 {
    if COUNTED_IN.swap(link::generation(), Relaxed) != link::generation() {
        WAITERS.store(0, Relaxed);
    }
    WAITERS.load(Relaxed)
}

/// Sets whether this thread is waiting. False if that is no change.
fn set_waiting(is_waiting: bool) -> bool {
    thread::lock().is_ok_and(|mut thread| {
        std::mem::replace(&mut thread.python.is_waiting_for_gil, is_waiting) != is_waiting
    })
}

/// A waiter wakes every few milliseconds, and comes here again.
#[inline(never)]
extern "C" fn begin_wait(condition: usize) {
    if !session::traces(Api::PythonGil) || !set_waiting(true) {
        return;
    }
    let _errno = sys::SavedErrno::new();
    RELEASED.store(condition, Relaxed);
    if DOMAIN.load(Relaxed) == 0 {
        DOMAIN.store(Domain::named(Api::PythonGil, Interned(0)).0, Relaxed);
    }
    let others = waiters();
    WAITERS.store(others + 1, Relaxed);
    if others == 0 {
        CONTENDED_SINCE.store(clock::now().0, Relaxed);
    }
    ranges::push(Wait);
}

#[inline(never)]
extern "C" fn change_hands(condition: usize) {
    let (_errno, waiters) = (sys::SavedErrno::new(), waiters());
    if waiters == 0 {
        return;
    }
    if condition == RELEASED.load(Relaxed) {
        return record_hold(Ticks(CONTENDED_SINCE.load(Relaxed)));
    }
    if set_waiting(false) {
        WAITERS.store(waiters - 1, Relaxed);
        ranges::pop(Api::PythonGil, Wait.domain());
    }
    CONTENDED_SINCE.store(clock::now().0, Relaxed);
}

fn slot_of(name: &str, kind: RangeKind, ring: &mut Ring, names: &mut Names) -> Option<u16> {
    let mut room = [0; 8];
    let mut args = ArgWriter::new(&mut room);
    args.put(ArgKey::RangeKind, Value::Text(kind.name().as_bytes()));
    let lane = Wait.domain().lane() as u16;
    let details = NameDetails { lane, args: args.finish(), ..NameDetails::plain(Api::PythonGil) };
    names.slot(ring, name.as_bytes(), [lane.into(), 0], details)
}

fn record_hold(start: Ticks) {
    let (end, Some(mut thread)) = (clock::now(), thread::lock_for_event(Api::PythonGil)) else { return };
    let Thread { ring, names, .. } = &mut *thread;
    let is_done = ring.gate.skips(Detail::Ranges)
        || slot_of("holding the GIL while others wait", RangeKind::LockHold, ring, names)
            .is_some_and(|slot| ring.send(Message::Range { api: Api::PythonGil, slot, start, end }));
    if !is_done {
        ring.count_lost(LossCause::RingFull, Api::PythonGil, end);
    }
}

struct Wait;

impl Annotation for Wait {
    const API: Api = Api::PythonGil;

    fn domain(&self) -> Domain {
        Domain(DOMAIN.load(Relaxed))
    }

    fn prepare<'s>(&self, ring: &mut Ring, names: &mut Names, _: &'s mut Scratch) -> Option<Prepared<'s>> {
        let slot = slot_of("waiting for the GIL", RangeKind::LockWait, ring, names)?;
        Some(Prepared { slot, args: Args::default(), is_trigger: false })
    }
}
