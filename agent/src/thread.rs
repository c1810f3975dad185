//! A thread's ring, and the guard that keeps a signal handler out of it.
//!
//! A thread's state is a mapping of its own that reads as zero in a forked child. Zero is `DETACHED`, so
//! the hot path's one test of the status also catches a fork.

use crate::call::Calls;
use crate::libc::sandbox;
use crate::names::Names;
use crate::nvtx::Ranges;
use crate::sys::{self, Number};
use crate::{link, settings};
use std::arch::{asm, global_asm};
use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, compiler_fence};
use trace_protocol::Session;
use trace_ringbuf::{Arena, Args, Gate, Message, Producer, Record, Ticks};
use trace_vocabulary::{Api, LossCause};

const DETACHED: u8 = 0;
/// Ready, and stamping with the CPU's counter.
const FAST: u8 = 1;
const READY: u8 = 2;
const BUSY: u8 = 3;
const NO_RING: u8 = 4;

/// It had a ring, and may no longer read the clock.
const SILENCED: u8 = 5;
/// In `--when-full wait`: how long to sleep, and after how many sleeps to ask whether the recorder lives.
const NAP_MICROS: i64 = 200;
const NAPS_BETWEEN_PROBES: u32 = 1000;
/// With this much waiting in its ring, a thread wakes a recorder that is sleeping for long.
const DOORBELL_WORDS: u64 = 1 << 17;

/// Stands in for the state of every thread that has given its own back, and is still running destructors.
static RETIRED: Retired = Retired(Local {
    status: AtomicU8::new(0),
    exit_rounds: AtomicU8::new(0),
    thread: UnsafeCell::new(MaybeUninit::uninit()),
});

struct Retired(Local);

// SAFETY: its status never lets anyone borrow its thread.
unsafe impl Sync for Retired {}

#[repr(C)]
struct Local {
    status: AtomicU8,
    exit_rounds: AtomicU8,
    /// Initialised when the status is `FAST` or `READY`, and borrowed only while it is `BUSY`.
    thread: UnsafeCell<MaybeUninit<Thread>>,
}

/// Every field after `ring` is valid, and empty, as zeros.
#[repr(C)]
pub struct Thread {
    pub ring: Ring,
    pub calls: Calls,
    pub ranges: Ranges,
    pub names: Names,
    /// Room to put things together, since a program's stack may be tiny.
    pub scratch: Scratch,
}

pub struct Scratch {
    pub text: [u8; trace_ringbuf::MAX_NAME],
    pub args: [u64; 1024],
    pub stack: [u64; trace_ringbuf::STACK_WORDS],
}

// Rust's own thread-locals use the general-dynamic model in a shared library, which costs a call.
global_asm!(
    ".pushsection .tbss.trace_local,\"awT\",%nobits",
    ".balign 8",
    ".globl trace_local",
    ".hidden trace_local",
    "trace_local: .zero 8",
    ".popsection",
);

#[inline(always)]
fn local_slot() -> *mut *const Local {
    let slot;
    // SAFETY: this is the initial-exec sequence of each ABI, which only computes the variable's address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {0}, qword ptr fs:[0]", "add {0}, qword ptr [rip + trace_local@GOTTPOFF]", out(reg) slot,
            options(nostack, nomem));
        #[cfg(target_arch = "aarch64")]
        asm!("adrp {0}, :gottprel:trace_local", "ldr {0}, [{0}, #:gottprel_lo12:trace_local]", "mrs {1}, tpidr_el0",
            "add {0}, {0}, {1}", out(reg) slot, out(reg) _, options(nostack, nomem));
    }
    slot
}

#[inline(always)]
fn local() -> Option<&'static Local> {
    // SAFETY: the slot is this thread's, and is null or points to a mapping that lasts until the thread exits.
    unsafe {
        // This is the same read, with one load fewer for the counter to wait behind.
        #[cfg(target_arch = "x86_64")]
        let local = {
            let local: *const Local;
            asm!("mov {0}, qword ptr [rip + trace_local@GOTTPOFF]", "mov {0}, qword ptr fs:[{0}]", out(reg) local,
                options(nostack, readonly, preserves_flags));
            local
        };
        #[cfg(target_arch = "aarch64")]
        let local = *local_slot();
        local.as_ref()
    }
}

/// The sole right to this thread's state.
pub struct Guard {
    local: &'static Local,
    status_after: u8,
}

impl Guard {
    #[inline(always)]
    fn new(local: &'static Local, status_after: u8) -> Self {
        local.status.store(BUSY, Relaxed);
        compiler_fence(SeqCst);
        Self { local, status_after }
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.local.status.store(self.status_after, Relaxed);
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

/// The thread, if it has a ring and may stamp with [`Ticks::counter`]. It calls nothing.
#[inline(always)]
pub fn fast() -> Option<Guard> {
    local().filter(|local| local.status.load(Relaxed) == FAST).map(|local| Guard::new(local, FAST))
}

/// The thread, given a ring if it had none.
pub fn lock() -> Result<Guard, LossCause> {
    match local().map(|local| (local, local.status.load(Relaxed))) {
        Some((local, status @ (FAST | READY))) => Ok(Guard::new(local, status)),
        Some((_, BUSY)) => Err(LossCause::Interrupted),
        Some((_, DETACHED | SILENCED)) | None if sandbox::is_confined() => Err(LossCause::Confined),
        Some((_, DETACHED)) | None => attach(true).ok_or(LossCause::NoRing),
        Some(_) => Err(LossCause::NoRing),
    }
}

/// Whether it has yet to ask for a ring.
#[inline(always)]
pub fn is_new() -> bool {
    local().is_none_or(|local| local.status.load(Relaxed) == DETACHED)
}

/// For a handler that is about to jump out of whatever it interrupted. If that was a write, the ring may be in any
/// state, so the thread leaves it to the collector as it stands and starts again.
pub fn before_jump() {
    if local().is_some_and(|local| local.status.load(Relaxed) == BUSY) {
        // SAFETY: the slot is this thread's. The mapping stays, so the write could even be finished after all.
        unsafe { *local_slot() = std::ptr::null() };
    }
}

pub fn has_ring() -> bool {
    local().is_some_and(|local| matches!(local.status.load(Relaxed), FAST | READY | BUSY))
}

/// From now on this thread's events are only counted.
pub fn silence() {
    if let Ok(mut thread) = lock() {
        thread.status_after = SILENCED;
    }
}

/// The thread, for the sake of one event, which is counted as lost if it cannot be had.
pub fn for_event(api: Api) -> Option<Guard> {
    lock().map_err(|cause| link::count(cause, api, 1)).ok()
}

/// Sends a message that is not an event.
pub fn report(message: Message) {
    if let Ok(mut thread) = lock() {
        thread.ring.send(message);
    }
}

/// Lends a ring for a moment to a thread that has handed its own back. False when it is any other thread.
#[cold]
pub fn while_retired(work: impl FnOnce(&mut Thread)) -> bool {
    if !local().is_some_and(|local| std::ptr::eq(local, &RETIRED.0)) || sandbox::is_confined() {
        return false;
    }
    // SAFETY: the slot is this thread's, and null is where every thread starts.
    unsafe { *local_slot() = std::ptr::null() };
    let done = attach(false).map(|mut thread| work(&mut thread)).is_some();
    retire();
    done
}

/// Unless it is `to_keep`, the caller must retire the thread.
#[cold]
fn attach(to_keep: bool) -> Option<Guard> {
    let _errno = sys::SavedErrno::new();
    let session = settings::get().filter(|_| !link::is_borrowed())?;
    let forked = local().is_some();
    if !forked {
        let fresh = sys::map_wiped_on_fork(size_of::<Local>())?;
        // SAFETY: the slot is this thread's, and zeros are a valid, detached `Local`.
        unsafe { *local_slot() = fresh.cast() };
    }
    let local = local()?;
    let mut guard = Guard::new(local, NO_RING);
    if let Some(key) = exit_key().filter(|_| to_keep) {
        sys::pthread_setspecific(key, std::ptr::from_ref(local).cast());
    }
    let (arena, tid) = (link::arena()?, sys::id(Number::Gettid));
    let start = Message::ThreadStart { tid };
    let mut producer = arena.claim(session.ring_bytes / 8, start.words())?;
    producer.write(start.words(), |put| start.put(put));
    // The thread's end takes a word, as a range's does.
    producer.open();
    let ring = Ring {
        gate: arena.gate(),
        producer,
        arena,
        session,
        tid,
        forked,
        is_first: tid == sys::id(Number::Getpid),
        may_wait: session.wait_when_full,
    };
    // SAFETY: the status is `BUSY`, so nothing else reads the thread. Its other fields are valid as zeros.
    unsafe { (&raw mut (*(*local.thread.get()).as_mut_ptr()).ring).write(ring) };
    guard.status_after = if session.use_counter { FAST } else { READY };
    Some(guard)
}

/// The key whose destructor hands a ring back. Make it early: setting one of the first 32 allocates nothing.
pub fn exit_key() -> Option<u32> {
    static KEY: AtomicU32 = AtomicU32::new(u32::MAX);
    if KEY.load(Acquire) == u32::MAX {
        let mut key = u32::MAX;
        // SAFETY: `key` is a place for a pthread_key_t. If two threads race, one key goes unused.
        unsafe { sys::pthread_key_create(&mut key, detach) };
        let _ = KEY.compare_exchange(u32::MAX, key, SeqCst, Relaxed);
    }
    Some(KEY.load(Acquire)).filter(|&key| key != u32::MAX)
}

extern "C" fn detach(value: *mut c_void) {
    let Some(local) = local() else { return };
    // Destructors run in up to four rounds. Waiting for the third lets the program's own still end ranges.
    if let Some(key) = exit_key().filter(|_| local.exit_rounds.fetch_add(1, Relaxed) < 2) {
        sys::pthread_setspecific(key, value);
        return;
    }
    retire();
}

fn retire() {
    let Some(local) = local().filter(|&local| !std::ptr::eq(local, &RETIRED.0)) else { return };
    if matches!(local.status.load(Relaxed), FAST | READY) {
        let mut thread = Guard::new(local, NO_RING);
        let Thread { ring, calls, .. } = &mut *thread;
        calls.abandon(ring, 0);
        ring.producer.close(Record::thread_end(settings::now().into()));
        // SAFETY: the status becomes `NO_RING`, so the producer is not used again after this move.
        unsafe { std::ptr::read(&ring.producer) }.release();
    }
    // SAFETY: with the slot cleared, nothing refers to the mapping.
    unsafe {
        RETIRED.0.status.store(NO_RING, Relaxed);
        *local_slot() = &RETIRED.0;
        compiler_fence(SeqCst);
        if !sandbox::is_confined() {
            let _ = sys::syscall(Number::Munmap, [std::ptr::from_ref(local) as usize, size_of::<Local>()]);
        }
    }
}

/// A thread's ring, with the session's policy for when it is full.
#[repr(C)]
pub struct Ring {
    pub gate: Gate<'static>,
    pub producer: Producer<'static>,
    pub arena: Arena<'static>,
    pub session: &'static Session<'static>,
    pub tid: u32,
    /// It is its process's first thread.
    pub is_first: bool,
    /// The thread came through a fork, so it may end ranges that it began in its parent.
    pub forked: bool,
    pub may_wait: bool,
}

impl Ring {
    /// Publishes `words` words. False when they had to be dropped.
    pub fn write(&mut self, words: usize, fill: impl Fn(&mut dyn FnMut(u64))) -> bool {
        // A busy thread comes this way at least once a chunk.
        if self.arena.doorbell().is_armed() && self.producer.backlog() >= DOORBELL_WORDS {
            link::ring_doorbell();
        }
        let mut naps = 0;
        while !self.producer.write(words, &fill) {
            naps += 1;
            if naps % NAPS_BETWEEN_PROBES == 0 || sandbox::is_confined() {
                self.may_wait = link::recorder_lives(self.session);
            }
            // An empty ring that still has no room never will.
            if !self.may_wait || self.arena.is_stopped() || (naps > 1 && self.producer.is_drained()) {
                return self.may_wait && self.producer.write(words, &fill);
            }
            sys::sleep_micros(NAP_MICROS);
        }
        true
    }

    pub fn send(&mut self, message: Message) -> bool {
        message.encode(&mut [0; 32]).is_some_and(|words| self.producer.try_put(words))
            || self.write(message.words(), |put| message.put(put))
    }

    /// Publishes a record together with its arguments.
    pub fn send_with(&mut self, args: Args, words: usize, record: impl Fn(&mut dyn FnMut(u64))) -> bool {
        let args = Some(Message::Args { args }).filter(|_| !args.is_empty());
        self.write(args.map_or(0, |args| args.words()) + words, |put| {
            args.inspect(|args| args.put(put));
            record(put);
        })
    }

    pub fn count(&self, cause: LossCause, api: Api, at: Ticks) {
        self.producer.losses().add(cause, api, 1, at);
    }
}
