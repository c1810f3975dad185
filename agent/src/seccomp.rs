//! Whether the process is under a seccomp filter, which may kill it for a system call of the agent's.
//!
//! Under a filter the agent makes no system call. So the rings that exist go on, and no new one is made.

use crate::sys::{Descriptor, c};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use trace_protocol::FilterCount;

/// What the program may have forbidden. Each level includes the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Confinement {
    None,
    SystemCalls,
    /// Strict mode also forbids reading the CPU's counter.
    ClockToo,
}

/// It covers the whole process and its forks, though a filter may bind only one thread.
static LEVEL: AtomicU8 = AtomicU8::new(Confinement::None as u8);

pub fn is_confined() -> bool {
    LEVEL.load(Relaxed) != Confinement::None as u8
}

pub fn forbids_clock() -> bool {
    LEVEL.load(Relaxed) == Confinement::ClockToo as u8
}

/// Counts the process as confined from just before `confine` runs, unless that says that it failed.
pub fn enter(confinement: Confinement, confine: impl FnOnce() -> bool) -> bool {
    let before = LEVEL.fetch_max(confinement as u8, Relaxed);
    let succeeded = confine();
    if !succeeded {
        LEVEL.store(before, Relaxed);
    }
    succeeded
}

/// How many filters the process has. It asks with only the system calls that the dynamic loader has just made.
pub fn filter_count() -> u32 {
    let Ok(file) = Descriptor::open(c::AT_FDCWD, c"/proc/self/status", 0) else { return 0 };
    let (mut count, mut piece, mut offset) = (FilterCount::default(), [0_u8; 1024], 0);
    while let length @ 1.. = file.read_at(&mut piece, offset) {
        count.read(&piece[..length]);
        offset += length as u64;
    }
    count.get()
}
