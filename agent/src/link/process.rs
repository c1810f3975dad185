//! State that a forked child must not inherit.
//!
//! It lives in a page that reads as zero after a fork. So however a child was made, even by a raw `clone`, it notices
//! at its first event. Before Linux 4.14 there are no such pages, and only a child of libc's `fork` notices.

use crate::{seccomp, sys};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct ProcessState {
    /// How far the process has got with making its arena.
    pub link: AtomicU32,
    /// 0 in a child that was made without libc's `fork`, until it makes its arena.
    pid: AtomicU32,
    /// 0 until it is first asked for.
    generation: AtomicU64,
}

pub fn state() -> Option<&'static ProcessState> {
    static STATE: AtomicPtr<ProcessState> = AtomicPtr::new(std::ptr::null_mut());
    let mut state = STATE.load(Acquire);
    if state.is_null() {
        let fresh = sys::map_wiped_on_fork(size_of::<ProcessState>())?.cast();
        state = STATE.compare_exchange(state, fresh, AcqRel, Acquire).err().unwrap_or(fresh);
        if state == fresh {
            sys::pthread_atfork(0, 0, after_fork);
            note_pid();
        }
    }
    // SAFETY: the page is never unmapped, and zeros are a valid `ProcessState`.
    Some(unsafe { &*state })
}

extern "C" fn after_fork() {
    if let Some(state) = state().filter(|_| !sys::wipes_on_fork()) {
        state.link.store(0, Relaxed);
        state.generation.store(0, Relaxed);
    }
    note_pid();
}

pub fn note_pid() {
    if let Some(state) = state().filter(|_| !seccomp::is_confined()) {
        state.pid.store(sys::pid(), Relaxed);
    }
}

/// A `vfork` child runs in its parent's memory, and must not change it.
pub fn is_vfork_child() -> bool {
    !seccomp::is_confined()
        && state().is_some_and(|state| ![0, sys::pid()].contains(&state.pid.load(Relaxed)))
}

/// A number that differs between a process and each of its ancestors.
pub fn generation() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let Some(state) = state() else { return 0 };
    if state.generation.load(Relaxed) == 0 {
        let _ = state.generation.compare_exchange(0, LAST.fetch_add(1, Relaxed) + 1, Relaxed, Relaxed);
    }
    state.generation.load(Relaxed)
}

/// Has the process start afresh, as a forked child would.
pub(super) fn renew_generation() {
    state().into_iter().for_each(|state| state.generation.store(0, Relaxed));
}

/// A value behind a mutex. A forked child gets a new, default one, so it never meets a lock that one of its parent's
/// threads held.
pub struct PerProcess<T>(AtomicPtr<(u64, Mutex<T>)>);

impl<T: Default + Send> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    fn mutex(&self) -> &'static Mutex<T> {
        let generation = generation();
        loop {
            let present = self.0.load(Acquire);
            // SAFETY: the pointer is null or a box that is never freed.
            if let Some((made_in, value)) = unsafe { present.as_ref() }
                && *made_in == generation
            {
                return value;
            }
            let fresh = Box::into_raw(Box::new((generation, Mutex::default())));
            let _ = self.0.compare_exchange(present, fresh, AcqRel, Relaxed);
        }
    }

    pub fn lock(&self) -> MutexGuard<'static, T> {
        self.mutex().lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a caller that the lock's holder may be waiting for. It gives up after about `micros`.
    pub fn lock_within(&self, micros: i64) -> Option<MutexGuard<'static, T>> {
        const TRIES: i64 = 100;
        for _ in 0..TRIES {
            if let Ok(guard) = self.mutex().try_lock() {
                return Some(guard);
            }
            sys::sleep_micros(micros / TRIES);
        }
        None
    }
}
