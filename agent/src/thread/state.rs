//! Gives a thread its state and its ring on first use, lends them out, and takes them back when the thread exits.

use super::calls::Calls;
use super::lanes::LaneDepths;
use super::names::Names;
use super::polls::Polls;
use super::python::{Operators, PythonState};
use super::ring::Ring;
use crate::session::LateSession;
use crate::sys::{self, c, syscall};
use crate::text::Text;
use crate::tls::{self, BUSY, DETACHED, FAST, Header, NO_RING, READY, SILENCED};
use crate::{clock, link, seccomp, session};
use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, compiler_fence};
use trace_ringbuf::{Message, Record, Status};
use trace_vocabulary::{Api, LossCause};

/// Every field after `ring` is valid, and empty, as zeros.
#[repr(C)]
pub struct Thread {
    pub ring: Ring,
    pub calls: Calls,
    pub lanes: LaneDepths,
    pub names: Names,
    pub scratch: Scratch,
    pub python: PythonState,
    pub operators: Operators,
    pub polls: Polls,
    /// An address in the stack frame of the call that it is in, of a library that also calls itself. 0 if there is none.
    pub outer_frame: usize,
}

/// Room to put things together, since a program's stack may be tiny.
pub struct Scratch {
    pub text: [u8; trace_ringbuf::MAX_NAME],
    pub args: [u64; 1024],
    pub stack: [u64; trace_ringbuf::STACK_WORDS],
}

/// What the thread-local variable points to.
#[repr(C)]
struct Local {
    header: Header,
    /// The session whose arena it has a hold on, if a recorder attached to the process.
    late: Cell<Option<&'static LateSession>>,
    /// Initialised when the status is `FAST` or `READY`, and borrowed only while it is `BUSY`.
    thread: UnsafeCell<MaybeUninit<Thread>>,
}

struct Retired(Local);

// SAFETY: its status never lets anyone borrow its thread, and its session is never set.
unsafe impl Sync for Retired {}

/// The state of every thread that has given its own back, and is still running destructors. It is all zeros until it is
/// first used, so that it takes no room in the library's file.
static RETIRED: Retired = Retired(Local {
    header: Header { status: AtomicU8::new(0), exit_rounds: AtomicU8::new(0) },
    late: Cell::new(None),
    thread: UnsafeCell::new(MaybeUninit::uninit()),
});

#[inline(always)]
fn local() -> Option<&'static Local> {
    // SAFETY: only this file sets the variable: to null, or to a `Local` that lasts until it sets it again.
    unsafe { tls::get().cast::<Local>().as_ref() }
}

/// The sole right to this thread's state. While it exists, a signal handler on the thread cannot have one.
pub struct Guard {
    local: &'static Local,
    status_after: u8,
}

impl Guard {
    #[inline(always)]
    fn new(local: &'static Local, status_after: u8) -> Self {
        local.header.status.store(BUSY, Relaxed);
        compiler_fence(SeqCst);
        Self { local, status_after }
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.local.header.status.store(self.status_after, Relaxed);
    }
}

impl Deref for Guard {
    type Target = Thread;

    #[inline(always)]
    fn deref(&self) -> &Thread {
        // SAFETY: a guard is made only for an initialised thread, and there is one at a time.
        unsafe { (*self.local.thread.get()).assume_init_ref() }
    }
}

impl DerefMut for Guard {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Thread {
        // SAFETY: as in `deref`.
        unsafe { (*self.local.thread.get()).assume_init_mut() }
    }
}

/// The thread, if it has a ring and may stamp with the CPU's counter. This is the hot path, and calls nothing.
#[inline(always)]
pub fn fast() -> Option<Guard> {
    local().filter(|local| local.header.status.load(Relaxed) == FAST).map(|local| Guard::new(local, FAST))
}

/// The thread, which gets a ring if it had none. The error says why an event cannot be recorded on it.
pub fn lock() -> Result<Guard, LossCause> {
    if session::late().is_some_and(|late| !catch_up_with(late)) {
        return Err(LossCause::NoRing);
    }
    match (local(), tls::status()) {
        (Some(local), status @ (FAST | READY)) => Ok(Guard::new(local, status)),
        (_, BUSY) => Err(LossCause::Interrupted),
        (_, DETACHED | SILENCED) if seccomp::is_confined() => Err(LossCause::Confined),
        (_, DETACHED) => attach(true).ok_or(LossCause::NoRing),
        _ => Err(LossCause::NoRing),
    }
}

/// Drops any state that the thread has from an earlier session. False unless this one is being recorded.
#[cold]
fn catch_up_with(late: &'static LateSession) -> bool {
    let _errno = sys::SavedErrno::new();
    let is_recording = link::check_late_session(late);
    if let Some(local) = local().filter(|_| matches!(tls::status(), FAST | READY | NO_RING))
        && let Some(earlier) = local.late.get().filter(|&held| !std::ptr::eq(held, late))
    {
        if seccomp::is_confined() {
            return false;
        }
        local.header.status.store(BUSY, Relaxed);
        wipe(local);
        link::release_late_session(earlier);
    }
    is_recording
}

/// Leaves this thread's state as a fork does. No guard may exist.
fn wipe(local: &Local) {
    // SAFETY: the mapping is private and anonymous, so it then reads as zero, which is a valid, detached `Local`.
    let _ = unsafe { syscall!(SYS_madvise, std::ptr::from_ref(local), size_of::<Local>(), c::MADV_DONTNEED) };
    compiler_fence(SeqCst);
}

extern "C" fn after_fork() {
    if let Some(local) = local().filter(|&local| !sys::wipes_on_fork() && !std::ptr::eq(local, &RETIRED.0)) {
        wipe(local);
    }
}

/// As [`lock`], for one event. If the thread cannot be had, that event is counted as lost.
pub fn lock_for_event(api: Api) -> Option<Guard> {
    lock().map_err(|cause| link::count_lost(cause, api, 1)).ok()
}

/// Sends a message that is not an event, and so is not counted if it is lost.
pub fn report(message: Message) {
    if let Ok(mut thread) = lock() {
        thread.ring.send(message);
    }
}

/// Tells the recorder how an API is faring.
pub fn report_status(api: Api, status: Status, detail: std::fmt::Arguments) {
    report(Message::Status { api, status, detail: Text::<512>::format(detail).bytes() });
}

/// Call it before a `longjmp`. If that leaves a signal handler that interrupted a write, the ring may be in any state.
/// So the thread leaves that ring to the collector as it stands, and takes another for its next event.
pub fn before_jump() {
    if tls::status() == BUSY {
        // SAFETY: null is how every thread starts. The old mapping stays, in case the write is finished after all.
        unsafe { tls::set(std::ptr::null()) };
    }
}

/// From now on this thread's events are only counted.
pub fn silence() {
    if let Ok(mut thread) = lock() {
        thread.status_after = SILENCED;
    }
}

/// Lends a ring for a moment to an exiting thread that has handed its own back. False for any other thread.
#[cold]
pub fn while_retired(work: impl FnOnce(&mut Thread)) -> bool {
    if !local().is_some_and(|local| std::ptr::eq(local, &RETIRED.0)) || seccomp::is_confined() {
        return false;
    }
    // SAFETY: null is how every thread starts.
    unsafe { tls::set(std::ptr::null()) };
    let done = attach(false).map(|mut thread| work(&mut thread)).is_some();
    retire();
    done
}

/// Gives the thread a ring. Unless it is to keep that `until_exit`, the caller must call [`retire`].
#[cold]
fn attach(until_exit: bool) -> Option<Guard> {
    let _errno = sys::SavedErrno::new();
    let session = session::get().filter(|_| !link::is_vfork_child())?;
    // A thread that came through a fork still has its mapping, which now reads as zero.
    let forked = local().is_some();
    if !forked {
        let fresh = sys::map_wiped_on_fork(size_of::<Local>())?;
        // SAFETY: zeros are a valid, detached `Local`, and the mapping stays until `retire` replaces it.
        unsafe { tls::set(fresh.cast()) };
    }
    let local = local()?;
    let mut guard = Guard::new(local, NO_RING);
    if let Some(key) = exit_key().filter(|_| until_exit) {
        sys::pthread_setspecific(key, std::ptr::from_ref(local).cast());
    }
    let late = session::late();
    if late.is_some_and(|late| !late.hold()) {
        guard.status_after = DETACHED;
        return None;
    }
    local.late.set(late);
    // If a session began meanwhile, this arena may not be the one that is held.
    let is_held = |_: &_| late.map(std::ptr::from_ref) == session::late().map(std::ptr::from_ref);
    let ring = Ring::claim(link::arena().filter(is_held)?, session, forked)?;
    // SAFETY: the status is `BUSY`, so nothing else reads the thread. Its other fields are valid as zeros.
    unsafe { (&raw mut (*(*local.thread.get()).as_mut_ptr()).ring).write(ring) };
    guard.status_after = if session.use_counter { FAST } else { READY };
    Some(guard)
}

/// The key whose destructor hands a ring back. Make it early: glibc allocates nothing to set one of the first 32.
pub fn exit_key() -> Option<u32> {
    static KEY: AtomicU32 = AtomicU32::new(u32::MAX);
    if KEY.load(Acquire) == u32::MAX {
        let mut key = u32::MAX;
        // SAFETY: `key` is a place for a pthread_key_t. If two threads race, one key goes unused.
        unsafe { sys::pthread_key_create(&mut key, on_thread_exit) };
        sys::pthread_atfork(0, 0, after_fork);
        let _ = KEY.compare_exchange(u32::MAX, key, SeqCst, Relaxed);
    }
    Some(KEY.load(Acquire)).filter(|&key| key != u32::MAX)
}

extern "C" fn on_thread_exit(value: *mut c_void) {
    let Some(local) = local() else { return };
    // Destructors run in up to four rounds. Waiting for the third lets the program's own destructors end ranges.
    if let Some(key) = exit_key().filter(|_| local.header.exit_rounds.fetch_add(1, Relaxed) < 2) {
        sys::pthread_setspecific(key, value);
        return;
    }
    retire();
}

/// Hands the thread's ring back, and frees its state.
fn retire() {
    let Some(local) = local().filter(|&local| !std::ptr::eq(local, &RETIRED.0)) else { return };
    if matches!(tls::status(), FAST | READY) {
        let mut thread = Guard::new(local, NO_RING);
        let Thread { ring, calls, polls, .. } = &mut *thread;
        polls.end(ring);
        calls.abandon(ring, 0);
        ring.producer.close(Record::thread_end(clock::now().into()));
        // SAFETY: the status becomes `NO_RING`, so the producer is not used again after this move.
        unsafe { std::ptr::read(&ring.producer) }.release();
    }
    local.late.take().into_iter().for_each(link::release_late_session);
    RETIRED.0.header.status.store(NO_RING, Relaxed);
    // SAFETY: once the variable points elsewhere, nothing refers to the mapping.
    unsafe {
        tls::set((&raw const RETIRED.0).cast());
        compiler_fence(SeqCst);
        if !seccomp::is_confined() {
            let _ = syscall!(SYS_munmap, std::ptr::from_ref(local), size_of::<Local>());
        }
    }
}
