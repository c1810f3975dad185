//! This process's link to the recorder: an arena, handed over once through a Unix socket.
//!
//! The link lives in a page that reads as zero in a forked child, so however a child was made, its first
//! event finds no link and makes a new one.

use crate::libc::sandbox;
use crate::settings;
use crate::sys::{self, Descriptor, Number, syscall};
use std::ffi::c_int;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};
use trace_protocol::{Hello, Session};
use trace_ringbuf::{Arena, Introduction};
use trace_vocabulary::{Api, LossCause};

/// Address space only: memory is taken as rings grow.
const ARENA_BYTES: usize = 1 << 30;
/// Under `ulimit -v`, the arena takes one part in this many.
pub const SHARE_OF_LIMIT: usize = 16;

const UNLINKED: u32 = 0;
const LINKED: u32 = 1;
const FAILED: u32 = 2;
/// While a thread is making the link, the state is this plus its tid.
const LINKING: u32 = 3;

struct Link {
    state: AtomicU32,
    /// 0 in a child that was made without libc's `fork`, until it links.
    pid: AtomicU32,
    /// Differs from that of every ancestor. 0 until it is first asked for.
    generation: AtomicU64,
}

static LINK: AtomicPtr<Link> = AtomicPtr::new(std::ptr::null_mut());
/// The newest arena of this process or, in a child that has none of its own, of an ancestor. The address
/// is page-aligned, and its low bits hold the log of the size.
static MAPPED: AtomicUsize = AtomicUsize::new(0);

/// How many words have gone from the end of each of that arena's unused stretches. The program may have mapped
/// something of its own there since.
static GONE: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

fn link() -> Option<&'static Link> {
    let mut link = LINK.load(Acquire);
    if link.is_null() {
        let fresh = sys::map_wiped_on_fork(size_of::<Link>())?.cast();
        link = LINK.compare_exchange(link, fresh, AcqRel, Acquire).err().unwrap_or(fresh);
        if link == fresh {
            sys::pthread_atfork(0, 0, note_pid);
            note_pid();
        }
    }
    // SAFETY: the page is never unmapped, and zeros are a valid `Link`.
    Some(unsafe { &*link })
}

extern "C" fn note_pid() {
    if let Some(link) = link().filter(|_| !sandbox::is_confined()) {
        link.pid.store(sys::id(Number::Getpid), Relaxed);
    }
}

/// Whether this is a `vfork` child, which borrows its parent's memory and must not change it.
pub fn is_borrowed() -> bool {
    !sandbox::is_confined()
        && link().is_some_and(|link| ![0, sys::id(Number::Getpid)].contains(&link.pid.load(Relaxed)))
}

fn mapped() -> Option<Arena<'static>> {
    let mapped = Some(MAPPED.load(Acquire)).filter(|&mapped| mapped != 0)?;
    // SAFETY: arenas are page-aligned, keep every page that is still in use, and are used only through atomics.
    Arena::new(unsafe {
        std::slice::from_raw_parts((mapped & !63) as *const AtomicU64, (1 << (mapped & 63)) / 8)
    })
}

/// This process's arena, which the first call makes. `None` when the recorder cannot be reached.
pub fn arena() -> Option<Arena<'static>> {
    let link = link()?;
    loop {
        match link.state.load(Acquire) {
            LINKED => return mapped(),
            FAILED => return None,
            _ if sandbox::is_confined() => return None,
            UNLINKED => {
                let session = settings::get()?;
                if link
                    .state
                    .compare_exchange(UNLINKED, LINKING + sys::id(Number::Gettid), Acquire, Relaxed)
                    .is_ok()
                {
                    note_pid();
                    link.state.store(if make_arena(session).is_some() { LINKED } else { FAILED }, Release);
                }
            }
            // A signal handler must not wait for the code that it interrupted.
            state if state == LINKING + sys::id(Number::Gettid) => return None,
            _ => sys::sleep_micros(20),
        }
    }
}

/// Whether there is still a recorder to bring children to.
pub fn is_recording() -> bool {
    let Some(session) = settings::get() else { return false };
    let is_own = link().is_some_and(|link| link.state.load(Acquire) == LINKED);
    // An ancestor's arena stops when that process ends, which says nothing of the recorder.
    mapped().is_some_and(|arena| !arena.is_stopped()) || (!is_own && recorder_lives(session))
}

/// Unmaps some words of the arena at `mapped`, as far as they are whole pages.
///
/// # Safety
/// Nothing may touch them again.
unsafe fn unmap(mapped: usize, words: std::ops::Range<usize>) {
    let (base, page) = (mapped & !63, sys::page_size());
    let (start, end) = ((8 * words.start).next_multiple_of(page), 8 * words.end / page * page);
    if start < end {
        // SAFETY: the caller vouches for it.
        let _ = unsafe { syscall(Number::Munmap, [base + start, end - start]) };
    }
}

/// Gives back all but about `bytes` of the address space that the arena is not using.
pub fn shrink(bytes: usize) {
    for (unused, gone) in arena().iter().flat_map(|arena| arena.shrink(bytes / 8)).zip(&GONE) {
        let before = unused.end - gone.fetch_max(unused.len(), Relaxed);
        // SAFETY: the arena has given these words up, and they have not been unmapped before.
        unsafe { unmap(MAPPED.load(Acquire), unused.start..before) };
    }
}

/// Counts events that had no ring to go to. A child that could not link counts them in its parent's arena.
pub fn count(cause: LossCause, api: Api, count: u64) {
    if let Some(arena) = mapped() {
        arena.losses().add(cause, api, count, settings::now());
    }
}

fn soft_limit(resource: usize) -> usize {
    let mut limits = [usize::MAX; 2];
    // SAFETY: the pointer is to an rlimit.
    let _ = unsafe { syscall(Number::Getrlimit, [resource, limits.as_mut_ptr() as usize]) };
    limits[0]
}

fn make_arena(session: &Session) -> Option<()> {
    const RLIMIT_FSIZE: usize = 1;
    const RLIMIT_AS: usize = 9;
    const MFD_CLOEXEC_ALLOW_SEALING: usize = 3;
    const F_ADD_SEALS: usize = 1033;
    const F_SEAL_SEAL_SHRINK_GROW: usize = 7;
    const MAP_SHARED: usize = 1;
    const MADV_NOHUGEPAGE: usize = 15;
    const MADV_DONTDUMP: usize = 16;

    let socket = connect(session).ok()?;
    // Sizing a file past `ulimit -f` raises SIGXFSZ, and under `ulimit -v` the program needs the room more.
    let wanted = ARENA_BYTES.max(session.ring_bytes.saturating_mul(4));
    let log_bytes =
        wanted.min(soft_limit(RLIMIT_FSIZE)).min(soft_limit(RLIMIT_AS) / SHARE_OF_LIMIT).checked_ilog2()?
            as usize;
    let bytes = 1 << log_bytes;
    // SAFETY: the name is a C string, and the rest acts on the new descriptor and on its new mapping.
    unsafe {
        let file = Descriptor(
            syscall(Number::MemfdCreate, [c"trace".as_ptr() as usize, MFD_CLOEXEC_ALLOW_SEALING]).ok()?,
        );
        syscall(Number::Ftruncate, [file.0, bytes]).ok()?;
        syscall(Number::Fcntl, [file.0, F_ADD_SEALS, F_SEAL_SEAL_SHRINK_GROW]).ok()?;
        let address =
            syscall(Number::Mmap, [0, bytes, sys::PROT_READ | sys::PROT_WRITE, MAP_SHARED, file.0]).ok()?;
        let _ = syscall(Number::Madvise, [address, bytes, MADV_DONTDUMP]);
        let _ = syscall(Number::Madvise, [address, bytes, MADV_NOHUGEPAGE]);
        let sent = Arena::new(std::slice::from_raw_parts(address as *const AtomicU64, bytes / 8)).and_then(
            |arena| {
                arena.introduce(Introduction {
                    pid: sys::id(Number::Getpid),
                    forked: mapped().is_some(),
                    at: settings::now(),
                });
                send(&socket, Hello::Arena { path: sys::program_path() }, Some(&file))
            },
        );
        match sent {
            Some(()) => {
                // Of an ancestor's, only the header is still of use: to a thread that is counting a loss just now.
                let ancestors = MAPPED.swap(address | log_bytes, AcqRel);
                let is_whole = GONE.each_ref().map(|gone| gone.swap(0, Relaxed)) == [0; 3];
                if ancestors != 0 && is_whole {
                    unmap(ancestors, 1..(1 << (ancestors & 63)) / 8);
                }
            }
            None => _ = syscall(Number::Munmap, [address, bytes]),
        }
        sent
    }
}

fn try_connect(session: &Session) -> Result<Descriptor, c_int> {
    const AF_UNIX: u16 = 1;
    const SOCK_SEQPACKET: usize = 5;
    if sandbox::is_confined() {
        return Err(sys::ENOSYS);
    }
    let address = crate::text::Text::<110>::of(&[&AF_UNIX.to_ne_bytes(), session.socket.as_bytes()]);
    // SAFETY: the address is a sockaddr_un of the length given.
    unsafe {
        let kind = SOCK_SEQPACKET | sys::O_CLOEXEC | sys::O_NONBLOCK;
        let socket = Descriptor(syscall(Number::Socket, [AF_UNIX.into(), kind])?);
        syscall(Number::Connect, [socket.0, address.bytes().as_ptr() as usize, address.bytes().len()])?;
        Ok(socket)
    }
}

/// Gives a recorder with a full backlog a second to catch up.
fn connect(session: &Session) -> Result<Descriptor, c_int> {
    for _ in 0..1000 {
        match try_connect(session) {
            Err(sys::EAGAIN) => sys::sleep_micros(1000),
            result => return result,
        }
    }
    Err(sys::EAGAIN)
}

/// Has the recorder look at a library that has just been loaded, before the program deletes or unloads it.
pub fn tell_of_library() {
    if let Some(arena) = mapped() {
        arena.count_library_load();
    }
    ring_doorbell();
}

/// Wakes the recorder, if it has said that it is sleeping for long.
pub fn ring_doorbell() {
    const FUTEX_WAKE: usize = 1;
    if let Some(doorbell) = mapped().map(|arena| arena.doorbell())
        && !sandbox::is_confined()
        && doorbell.ring()
    {
        // SAFETY: waking only looks the address up.
        let _ = unsafe { syscall(Number::Futex, [doorbell.futex() as usize, FUTEX_WAKE, 1]) };
    }
}

/// A socket listens exactly as long as its process lives, even one that is stopped.
pub fn recorder_lives(session: &Session) -> bool {
    matches!(try_connect(session), Ok(_) | Err(sys::EAGAIN))
}

/// Tells the recorder something that has no need of an arena. It uses the stack alone.
pub fn tell(hello: Hello) {
    if let Some(socket) = settings::get().and_then(|session| connect(session).ok()) {
        send(&socket, hello, None);
    }
}

fn send(socket: &Descriptor, hello: Hello, file: Option<&Descriptor>) -> Option<()> {
    const SOL_SOCKET_SCM_RIGHTS: usize = 1 | 1 << 32;
    const MSG_NOSIGNAL: usize = 0x4000;
    let (head, tail) = hello.to_bytes();
    let pieces = [head.as_ptr() as usize, head.len(), tail.as_ptr() as usize, tail.len()];
    // A cmsghdr of 16 bytes and one descriptor of 4.
    let control = [20, SOL_SOCKET_SCM_RIGHTS, file.map_or(0, |file| file.0)];
    let control_bytes = if file.is_some() { size_of_val(&control) } else { 0 };
    let message = [0, 0, pieces.as_ptr() as usize, 2, control.as_ptr() as usize, control_bytes, 0];
    // SAFETY: the arrays have the 64-bit layouts of iovec, cmsghdr and msghdr, and outlive the call.
    unsafe { syscall(Number::Sendmsg, [socket.0, message.as_ptr() as usize, MSG_NOSIGNAL]) }.ok().map(drop)
}

/// A value of which a forked child gets a fresh one, so it never meets a lock that its parent's threads held.
pub struct PerProcess<T>(AtomicPtr<(u64, T)>);

impl<T: Default + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn get(&self) -> &'static T {
        let generation = generation();
        loop {
            let present = self.0.load(Acquire);
            // SAFETY: the pointer is null or a box that is never freed.
            let made = unsafe { present.as_ref() };
            if let Some((_, value)) = made.filter(|(made_in, _)| *made_in == generation) {
                return value;
            }
            let fresh = Box::into_raw(Box::new((generation, T::default())));
            let _ = self.0.compare_exchange(present, fresh, AcqRel, Relaxed);
        }
    }
}

/// A number that differs between a process and each of its ancestors.
pub fn generation() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let Some(link) = link() else { return 0 };
    if link.generation.load(Relaxed) == 0 {
        let _ = link.generation.compare_exchange(0, LAST.fetch_add(1, Relaxed) + 1, Relaxed, Relaxed);
    }
    link.generation.load(Relaxed)
}
