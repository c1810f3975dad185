//! Makes this process's arena on first use, and gives it to the recorder.

use super::{process, socket};
use crate::sys::{self, Descriptor, c, syscall};
use crate::{clock, seccomp, session};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use trace_protocol::{Hello, Session};
use trace_ringbuf::{Arena, Detail, HEADER_WORDS, Introduction};
use trace_vocabulary::{Api, LossCause};

/// This is address space only. Memory is taken as rings grow.
const ARENA_BYTES: usize = 1 << 30;
/// Under `ulimit -v`, the arena takes one part in this many.
pub const SHARE_OF_LIMIT: usize = 16;

// The states of a process's link.
const UNLINKED: u32 = 0;
const LINKED: u32 = 1;
const FAILED: u32 = 2;
/// While a thread is making the link, the state is this plus its tid.
const LINKING: u32 = 3;

/// An arena's address and size, in one word so that both can be replaced at once. The address is page-aligned, so its
/// low bits have room for the logarithm of the size.
#[derive(Clone, Copy)]
struct Mapping(usize);

impl Mapping {
    const SIZE_BITS: usize = 63;

    fn address(self) -> usize {
        self.0 & !Self::SIZE_BITS
    }

    fn words(self) -> usize {
        (1 << (self.0 & Self::SIZE_BITS)) / 8
    }

    fn arena(self) -> Option<Arena<'static>> {
        // SAFETY: the mapping is used only through atomics. We unmap only what `Arena::shrink` has given up and, in
        // a forked child, all but the header of an ancestor's arena, in which the child only counts losses.
        unsafe { Arena::from_raw(self.address() as *const AtomicU64, self.words()) }
    }

    /// Unmaps the whole pages among some of its words.
    ///
    /// # Safety
    /// Nothing may touch them again.
    unsafe fn unmap(self, words: Range<usize>) {
        let page = sys::page_size();
        let (start, end) = ((8 * words.start).next_multiple_of(page), 8 * words.end / page * page);
        if start < end {
            // SAFETY: the caller vouches for it.
            let _ = unsafe { syscall!(SYS_munmap, self.address() + start, end - start) };
        }
    }
}

/// The [`Mapping`] of this process's arena or, in a child that has none of its own yet, of an ancestor's. 0 for none.
static NEWEST: AtomicUsize = AtomicUsize::new(0);

/// How many words have been unmapped from the end of each of that arena's unused stretches. The program may have
/// mapped something of its own there since, so they must not be unmapped again.
static UNMAPPED: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

fn newest() -> Option<Arena<'static>> {
    Some(NEWEST.load(Acquire)).filter(|&word| word != 0).and_then(|word| Mapping(word).arena())
}

/// This process's arena, which the first call makes. `None` when the recorder cannot be reached.
pub fn arena() -> Option<Arena<'static>> {
    let link = &process::state()?.link;
    loop {
        match link.load(Acquire) {
            LINKED => return newest(),
            FAILED => return None,
            _ if seccomp::is_confined() => return None,
            UNLINKED => {
                let session = session::get()?;
                if link.compare_exchange(UNLINKED, LINKING + sys::tid(), Acquire, Relaxed).is_ok() {
                    process::note_pid();
                    link.store(if make_arena(session).is_some() { LINKED } else { FAILED }, Release);
                }
            }
            // This is a signal handler, which must not wait for the code that it interrupted.
            state if state == LINKING + sys::tid() => return None,
            _ => sys::sleep_micros(20),
        }
    }
}

/// This process's arena, if it has made one.
pub(super) fn own() -> Option<Arena<'static>> {
    newest().filter(|_| process::state().is_some_and(|state| state.link.load(Acquire) == LINKED))
}

pub(super) fn has_failed() -> bool {
    process::state().is_some_and(|state| state.link.load(Acquire) == FAILED)
}

/// Forgets the arena, so that the next call of [`arena`] makes another. Gives what [`unmap_retired`] needs.
pub(super) fn retire() -> usize {
    process::state().into_iter().for_each(|state| state.link.store(UNLINKED, Release));
    let is_whole = UNMAPPED.each_ref().map(|words| words.swap(0, Relaxed)) == [0; 3];
    Some(NEWEST.swap(0, AcqRel)).filter(|_| is_whole).unwrap_or(0)
}

/// Its header stays, since a thread may be counting a loss there just now.
///
/// # Safety
/// No thread may have a ring in it.
pub(super) unsafe fn unmap_retired(retired: usize) {
    if retired != 0 && !seccomp::is_confined() {
        // SAFETY: the caller vouches for it.
        unsafe { Mapping(retired).unmap(HEADER_WORDS..Mapping(retired).words()) };
    }
}

fn make_arena(session: &Session) -> Option<()> {
    let socket = socket::connect(session).ok()?;
    // Sizing a file past `ulimit -f` raises SIGXFSZ, and under `ulimit -v` the program needs the room more.
    let allowed = sys::soft_limit(c::RLIMIT_FSIZE).min(sys::soft_limit(c::RLIMIT_AS) / SHARE_OF_LIMIT);
    let log_bytes = ARENA_BYTES.max(session.ring_bytes.saturating_mul(4)).min(allowed).checked_ilog2()?;
    let (file, address) = map_sealed_file(1 << log_bytes)?;
    let mapping = Mapping(address | log_bytes as usize);
    let sent = mapping.arena().and_then(|arena| {
        arena.introduce(Introduction { pid: sys::pid(), forked: newest().is_some(), at: clock::now() });
        socket::send(&socket, Hello::Arena { path: sys::program_path() }, Some(&file)).ok()
    });
    if sent.is_none() {
        // SAFETY: nothing else has seen the mapping.
        let _ = unsafe { syscall!(SYS_munmap, address, 1_usize << log_bytes) };
        return None;
    }
    let ancestors = Mapping(NEWEST.swap(mapping.0, AcqRel));
    let is_whole = UNMAPPED.each_ref().map(|words| words.swap(0, Relaxed)) == [0; 3];
    if is_whole {
        // SAFETY: a child has no ring in an ancestor's arena.
        unsafe { unmap_retired(ancestors.0) };
    }
    Some(())
}

/// Makes a file in memory whose size cannot change, so that the recorder can map it safely too.
fn map_sealed_file(bytes: usize) -> Option<(Descriptor, usize)> {
    // SAFETY: the name is a C string, and the other calls act on the new descriptor and on its new mapping.
    unsafe {
        let file = Descriptor(
            syscall!(SYS_memfd_create, c"trace".as_ptr(), c::MFD_CLOEXEC | c::MFD_ALLOW_SEALING).ok()?,
        );
        syscall!(SYS_ftruncate, file.0, bytes).ok()?;
        syscall!(SYS_fcntl, file.0, c::F_ADD_SEALS, c::F_SEAL_SEAL | c::F_SEAL_SHRINK | c::F_SEAL_GROW)
            .ok()?;
        let address =
            syscall!(SYS_mmap, 0, bytes, c::PROT_READ | c::PROT_WRITE, c::MAP_SHARED, file.0).ok()?;
        let _ = syscall!(SYS_madvise, address, bytes, c::MADV_DONTDUMP);
        let _ = syscall!(SYS_madvise, address, bytes, c::MADV_NOHUGEPAGE);
        Some((file, address))
    }
}

/// Whether the recorder is still there to record this process's children.
pub fn is_recording() -> bool {
    let Some(session) = session::get() else { return false };
    let is_own = process::state().is_some_and(|state| state.link.load(Acquire) == LINKED);
    // An ancestor's arena is stopped when that process ends, which says nothing of the recorder.
    newest().is_some_and(|arena| !arena.is_stopped()) || (!is_own && socket::recorder_is_alive(session))
}

/// Whether events of this kind are left out just now. A child that has no arena yet goes by its parent's.
pub fn is_paused(detail: Detail) -> bool {
    newest().is_none_or(|arena| arena.gate().skips(detail))
}

/// Gives back all but about `bytes` of the address space that the arena is not using.
pub fn shrink(bytes: usize) {
    let Some(arena) = arena() else { return };
    for (unused, unmapped) in arena.shrink(bytes / 8).into_iter().zip(&UNMAPPED) {
        let still_mapped_until = unused.end - unmapped.fetch_max(unused.len(), Relaxed);
        // SAFETY: the arena has given these words up, and they have not been unmapped before.
        unsafe { Mapping(NEWEST.load(Acquire)).unmap(unused.start..still_mapped_until) };
    }
}

/// Counts events that had no ring to go to. A child that could not link counts them in its parent's arena.
pub fn count_lost(cause: LossCause, api: Api, count: u64) {
    // A process that was attached to runs on after its recording, and what it does then is no loss.
    if let Some(arena) = newest().filter(|arena| session::late().is_none() || !arena.is_stopped()) {
        arena.losses().add(cause, api, count, clock::now());
    }
}

/// Has the recorder look at a library that has just been loaded, before the program deletes or unloads it.
pub fn note_library_load() {
    if let Some(arena) = newest() {
        arena.count_library_load();
    }
    ring_doorbell();
}

/// Wakes the recorder, if it has said that it is sleeping for long.
pub fn ring_doorbell() {
    if let Some(doorbell) = newest().map(|arena| arena.doorbell())
        && !seccomp::is_confined()
        && doorbell.ring()
    {
        // SAFETY: waking only looks the address up.
        let _ = unsafe { syscall!(SYS_futex, doorbell.futex(), c::FUTEX_WAKE, 1) };
    }
}
