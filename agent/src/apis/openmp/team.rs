//! Records a parallel region, each thread's work in it, and their waits.
//!
//! A thread that has done its work waits inside the runtime, and nothing tells it when the region ends. So it notes when it
//! arrived, and the thread that began the region records every wait at the end.

use crate::thread::{self, Ring, Thread};
use crate::{clock, link};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use trace_ringbuf::{Args, CallStart, Detail, Message, Ticks};
use trace_vocabulary::{Api, CallId, LossCause};

const MAX_THREADS: usize = 1024;

struct Calls {
    parallel: CallId,
    work: CallId,
    barrier: CallId,
}

static CALLS: LazyLock<Calls> = LazyLock::new(|| {
    let find = |name: &str| CallId::find(Api::OpenMp, name.as_bytes()).unwrap_or(CallId(0));
    Calls { parallel: find("omp_parallel"), work: find("omp_work"), barrier: find("omp_barrier") }
});

/// Call it before any thread can need them, so that none has to wait.
pub fn prepare() {
    LazyLock::force(&CALLS);
}

pub struct Team {
    id: u64,
    call: CallStart,
    arrived: AtomicUsize,
    /// Each thread's tid, and when it had done its work.
    arrivals: [UnsafeCell<MaybeUninit<(u32, Ticks)>>; MAX_THREADS],
}

/// These calls begin and end in separate functions, so they have no stack frame by which to tell that they were left.
fn begin(call: CallId, team: Option<(u64, u64)>) -> Option<CallStart> {
    let mut thread = thread::lock_for_event(Api::OpenMp)?;
    let Thread { ring, calls, .. } = &mut *thread;
    if ring.gate.skips(Detail::ApiCalls) {
        return None;
    }
    let call = CallStart::new(call, clock::now().into());
    calls.push(ring, call, usize::MAX);
    if team.is_some_and(|(team, address)| !ring.send(Message::Team { call, team, address })) {
        ring.count_lost(LossCause::Shortened, Api::OpenMp, clock::now());
    }
    Some(call)
}

/// `before` is called just before the call is written.
fn end(call: CallStart, before: impl FnOnce(&mut Ring, Ticks)) {
    let Some(mut thread) = thread::lock_for_event(Api::OpenMp) else { return };
    let (Thread { ring, calls, .. }, now) = (&mut *thread, clock::now());
    calls.finish(ring, call, |ring| {
        before(ring, now);
        ring.write_call(call, now, false, Args::default());
    });
}

impl Team {
    /// `address` is in the function that holds the region. `None` when it is not being recorded.
    pub fn begin(address: usize) -> Option<Box<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let (call, mut team) =
            (begin(CALLS.parallel, Some((id, address.max(1) as u64)))?, Box::<Self>::new_uninit());
        // SAFETY: these are all the fields that need a value.
        unsafe {
            let place = team.as_mut_ptr();
            (&raw mut (*place).id).write(id);
            (&raw mut (*place).call).write(call);
            (&raw mut (*place).arrived).write(0.into());
            Some(team.assume_init())
        }
    }

    pub fn begin_work(&self) -> Option<CallStart> {
        begin(CALLS.work, Some((self.id, 0)))
    }

    /// The thread has come to the barrier that ends the region.
    pub fn arrive(&self, work: CallStart) {
        end(work, |ring, now| match self.arrivals.get(self.arrived.fetch_add(1, Relaxed)) {
            // SAFETY: no other thread has this place, and it is read only after the barrier.
            Some(place) => _ = unsafe { (*place.get()).write((ring.tid, now)) },
            None => link::count_lost(LossCause::Limit, Api::OpenMp, 1),
        });
    }

    /// Call it on the thread that began it, once all have passed the barrier.
    pub fn end(&self) {
        end(self.call, |ring, now| {
            for place in self.arrivals.iter().take(self.arrived.load(Relaxed)) {
                // SAFETY: each thread wrote its place before the barrier.
                let (tid, since) = unsafe { (*place.get()).assume_init() };
                let call = CallStart::new(CALLS.barrier, since.into());
                if !ring.send(Message::TeamWait { call, end: now, tid, team: self.id }) {
                    ring.count_lost(LossCause::RingFull, Api::OpenMp, now);
                }
            }
        });
    }
}

/// For work that ends with no barrier.
pub fn end_work(work: CallStart) {
    end(work, |_, _| {});
}

/// For a barrier inside a region.
pub fn begin_barrier() {
    begin(CALLS.barrier, None);
}

/// Does nothing unless the thread is in one.
pub fn end_barrier() {
    let innermost = thread::lock().ok().and_then(|thread| thread.calls.innermost());
    innermost.filter(|call| call.call() == CALLS.barrier).into_iter().for_each(|call| end(call, |_, _| {}));
}
