//! This rank's communicators and requests, and the numbers by which other ranks know the same things.
//!
//! * A communicator is known by its members, and by how many with those members were made before it.
//! * A collective is known by its communicator, and by how many came before it there.
//! * A message is known by its communicator, its two ranks and its tag, and by how many such came before it. MPI delivers
//!   those in order. A receiver counts them as they complete, so it never has a message that is yet to be sent.

use super::library::{Handle, Library};
use crate::hash::mix;
use crate::thread;
use std::cell::UnsafeCell;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use trace_ringbuf::{ExchangeKind, Status, Ticks};
use trace_vocabulary::Api;

/// The most combinations of a communicator, a peer and a tag whose messages are numbered.
const MAX_CHANNELS: usize = 1 << 20;

#[derive(Default)]
pub struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline(always)]
    fn write_u64(&mut self, word: u64) {
        self.0 = mix(self.0 ^ word, 0);
    }

    #[inline(always)]
    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0
    }
}

type Map<K, V> = HashMap<K, V, BuildHasherDefault<WordHasher>>;

#[derive(Clone, Copy)]
pub struct Communicator {
    /// 0 for the whole job's.
    pub id: u32,
    pub is_inter: bool,
    /// This rank's number in it, and in the whole job.
    pub rank: usize,
    own: u32,
    /// The ranks in the whole job of those that a message can go to.
    pub peers: &'static [i32],
}

impl Communicator {
    /// `None` for `MPI_PROC_NULL`, or for a process of another job.
    #[inline(always)]
    pub fn in_job(&self, rank: usize) -> Option<u32> {
        self.peers.get(rank).and_then(|&rank| u32::try_from(rank).ok())
    }
}

#[derive(Clone, Copy)]
pub struct Outgoing {
    pub peer: u32,
    pub tag: u32,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Operation {
    /// `None` for `MPI_PROC_NULL`.
    Send(Option<Outgoing>),
    Receive,
    /// With its link.
    Collective(u64),
}

#[derive(Clone, Copy)]
pub struct Request {
    pub comm: Communicator,
    pub operation: Operation,
    pub is_persistent: bool,
    /// 0 for a persistent one that is not active.
    pub posted: Ticks,
}

pub struct Job {
    /// Each with the number of collectives so far.
    communicators: Map<Handle, (Communicator, u64)>,
    /// By a hash of some members: how many communicators have had them, and those ranks.
    groups: Map<u64, (u64, &'static [i32])>,
    /// The number of messages so far, by a hash of what they have in common.
    channels: Map<u64, u64>,
    pub requests: Map<Handle, Request>,
    pub has_cancelled: bool,
}

/// The numbers of one series follow each other, and so compress well. JSON readers can hold them, and none is 0.
#[inline(always)]
fn link(series: u64, number: u64) -> u64 {
    1 + series.wrapping_add(number) % (1 << 52)
}

struct Shared(UnsafeCell<Job>);

// SAFETY: it is reached only through a `JobGuard`.
unsafe impl Sync for Shared {}

const fn empty<K, V>() -> Map<K, V> {
    HashMap::with_hasher(BuildHasherDefault::new())
}

static JOB: Shared = Shared(UnsafeCell::new(Job {
    communicators: empty(),
    groups: empty(),
    channels: empty(),
    requests: empty(),
    has_cancelled: false,
}));
static LOCK: Mutex<()> = Mutex::new(());
/// Whether MPI has said that the program makes one call at a time. A lock would cost more than all the rest of a call.
pub static IS_SERIAL: AtomicBool = AtomicBool::new(false);

/// The sole right to the job. It is held only inside an MPI call, and never while the real function runs.
pub struct JobGuard {
    _lock: Option<MutexGuard<'static, ()>>,
}

impl JobGuard {
    #[inline(always)]
    pub fn job(&mut self) -> &mut Job {
        // SAFETY: either this holds the lock, or no other thread may be inside MPI. A thread has one guard at a time.
        unsafe { &mut *JOB.0.get() }
    }
}

impl Job {
    #[inline(always)]
    pub fn lock() -> JobGuard {
        JobGuard {
            _lock: (!IS_SERIAL.load(Relaxed)).then(|| LOCK.lock().unwrap_or_else(PoisonError::into_inner)),
        }
    }

    /// # Safety
    /// For this and the next, a call must have just accepted the communicator, or made it.
    #[cold]
    pub unsafe fn add(&mut self, library: &Library, handle: Handle) -> Option<Communicator> {
        // SAFETY: the caller vouches for it.
        let (rank, local, remote) = unsafe { library.members(handle) }?;
        let digest = |ranks: &[i32]| ranks.iter().fold(1, |hash, &rank| mix(hash, rank as u64));
        // The two sides of an intercommunicator have the groups the other way round.
        let members = digest(&local).wrapping_add(remote.as_deref().map_or(0, digest));
        let (own, is_inter) = (*local.get(rank)? as u32, remote.is_some());
        let (count, peers) =
            self.groups.entry(members).or_insert_with(|| (0, remote.unwrap_or(local).leak()));
        let id = if handle == library.world() {
            0
        } else {
            *count += 1;
            1 + (mix(members, *count) % (1 << 31)) as u32
        };
        let communicator = Communicator { id, is_inter, rank, own, peers };
        self.communicators.insert(handle, (communicator, 0));
        Some(communicator)
    }

    #[inline(always)]
    pub unsafe fn communicator(&mut self, library: &Library, handle: Handle) -> Option<Communicator> {
        // SAFETY: the caller vouches for it.
        self.communicators
            .get(&handle)
            .map(|&(known, _)| known)
            .or_else(|| unsafe { self.add(library, handle) })
    }

    /// Its handle may now be given to another.
    pub fn forget(&mut self, handle: Handle) {
        self.communicators.remove(&handle);
    }

    /// Numbers a collective, if its communicator is known. One between two groups gets no link, since the ranks of a
    /// group do not wait for each other in it.
    #[inline(always)]
    pub fn enter(&mut self, handle: Handle) -> Option<(Communicator, u64)> {
        let (comm, count) = self.communicators.get_mut(&handle)?;
        *count += 1;
        Some((*comm, if comm.is_inter { 0 } else { link(mix(comm.id.into(), 1), *count) }))
    }

    /// The series that a message is in, and the key of its count. A rank may send to itself, and then counts both ends.
    #[inline(always)]
    fn channel(comm: &Communicator, kind: ExchangeKind, peer: u32, tag: u32) -> (u64, u64) {
        let is_sent = kind == ExchangeKind::Sent;
        let [from, to] = if is_sent { [comm.own, peer] } else { [peer, comm.own] }.map(u64::from);
        let series = mix(u64::from(comm.id) << 32 | u64::from(tag), from << 32 | to);
        (series, series ^ u64::from(is_sent))
    }

    /// The link that the next such message will have.
    pub fn next_received(&self, comm: &Communicator, peer: u32, tag: u32) -> u64 {
        let (series, key) = Self::channel(comm, ExchangeKind::Received, peer, tag);
        link(series, self.channels.get(&key).map_or(1, |count| count + 1))
    }

    /// Numbers a message to or from `peer`. Gives 0 if it cannot be linked.
    #[inline(always)]
    pub fn message(&mut self, comm: &Communicator, kind: ExchangeKind, peer: u32, tag: u32) -> u64 {
        let (series, key) = Self::channel(comm, kind, peer, tag);
        if self.channels.len() >= MAX_CHANNELS && !self.channels.contains_key(&key) {
            return 0;
        }
        let count = self.channels.entry(key).or_default();
        *count += 1;
        link(series, *count)
    }

    /// Says so if messages went without links.
    pub fn report_limit(&self) {
        if self.channels.len() >= MAX_CHANNELS {
            let detail = format_args!(
                "it used over {MAX_CHANNELS} combinations of a peer and a tag, and later ones are not linked"
            );
            thread::report_status(Api::Mpi, Status::NotHooked, detail);
        }
    }
}
