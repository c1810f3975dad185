//! Stands the agent down when the program confines itself, since seccomp may kill it for a call of ours.
//!
//! Under a filter the agent makes no system call, so the rings that exist go on and no new one is made. Strict
//! mode also forbids reading the CPU's counter. A program that starts under a filter which the recorder does not
//! share never gets as far as this: see [`is_inherited`].

use super::Arguments;
use crate::sys::{self, Descriptor, Number, syscall};
use crate::{settings, thread};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use trace_protocol::FilterCount;
use trace_ringbuf::{Message, Status};
use trace_vocabulary::Api;

#[derive(Clone, Copy, PartialEq)]
pub enum Confinement {
    None,
    SystemCalls,
    ClockToo,
}

/// For the whole process and its forks, though a filter may bind one thread only.
static LEVEL: AtomicU8 = AtomicU8::new(Confinement::None as u8);

pub fn is_confined() -> bool {
    LEVEL.load(Relaxed) != Confinement::None as u8
}

/// Whether this thread may have been forbidden to read the time.
pub fn forbids_clock() -> bool {
    LEVEL.load(Relaxed) == Confinement::ClockToo as u8 && !thread::has_ring()
}

pub fn of_prctl([option, mode, filter, ..]: Arguments) -> Confinement {
    const PR_SET_SECCOMP: u32 = 22;
    const PR_SET_TSC: u32 = 26;
    const PR_TSC_SIGSEGV: u32 = 2;
    match (option as u32, mode as u32) {
        // Its modes count from 1.
        (PR_SET_SECCOMP, mode) => {
            of_seccomp(mode.wrapping_sub(1) as usize, 0, if mode == 1 { 0 } else { filter })
        }
        (PR_SET_TSC, PR_TSC_SIGSEGV) => Confinement::ClockToo,
        _ => Confinement::None,
    }
}

/// Libraries probe for seccomp with calls that are bound to fail, and those confine nothing.
pub fn of_seccomp(operation: usize, flags: usize, filter: usize) -> Confinement {
    const SET_MODE_STRICT: u32 = 0;
    const SET_MODE_FILTER: u32 = 1;
    match (operation as u32, flags as u32, filter) {
        (SET_MODE_STRICT, 0, 0) => Confinement::ClockToo,
        // Without the counter, reading the time may take a system call.
        (SET_MODE_FILTER, _, 1..) if settings::get().is_some_and(|session| !session.use_counter) => {
            Confinement::ClockToo
        }
        (SET_MODE_FILTER, _, 1..) => Confinement::SystemCalls,
        _ => Confinement::None,
    }
}

/// Makes a call that may confine this thread.
pub fn around(confinement: Confinement, real: impl FnOnce() -> usize) -> usize {
    if confinement == Confinement::None {
        return real();
    }
    // This is the last chance to get a ring.
    drop(thread::lock());
    let before = LEVEL.fetch_max(confinement as u8, Relaxed);
    let result = real();
    if result as i32 == -1 {
        LEVEL.store(before, Relaxed);
        return result;
    }
    thread::report(Message::Status { api: Api::Osrt, status: Status::Confined, detail: b"" });
    if confinement == Confinement::ClockToo {
        thread::silence();
    }
    result
}

/// Whether the process began under more than the recorder's `filters`. It asks with only those calls that the
/// dynamic loader has just made.
pub fn is_inherited(filters: u32) -> bool {
    let (mut count, mut piece, mut offset) = (FilterCount::default(), [0_u8; 1024], 0);
    let path = c"/proc/self/status".as_ptr() as usize;
    // SAFETY: the path is a C string, and the kernel writes at most the buffer's length.
    unsafe {
        let Ok(file) = syscall(Number::Openat, [sys::AT_FDCWD, path, sys::O_CLOEXEC]).map(Descriptor) else {
            return false;
        };
        while let Ok(length @ 1..) =
            syscall(Number::Pread, [file.0, piece.as_mut_ptr() as _, piece.len(), offset])
        {
            count.read(&piece[..length]);
            offset += length;
        }
    }
    count.get() > filters
}
