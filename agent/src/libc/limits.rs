//! Calls that make address space cost something. Before they take effect, the arena gives back what it has not used.

use crate::sys::c;
use crate::{link, seccomp};

/// What the arena keeps for rings to grow into when all memory is to be locked.
const LOCKED_BYTES: usize = 8 << 20;

fn shrink_to(bytes: usize) {
    if !seccomp::is_confined() && !link::is_vfork_child() {
        link::shrink(bytes);
    }
}

/// # Safety
/// `limit` must be null or the address of an `rlimit`.
pub unsafe fn before_limit(resource: usize, limit: usize) {
    if resource as u32 == c::RLIMIT_AS
        // SAFETY: the caller vouches for it.
        && let Some(limit) = unsafe { (limit as *const c::rlimit).as_ref() }
    {
        shrink_to(limit.rlim_cur as usize / link::SHARE_OF_LIMIT);
    }
}

pub fn before_locking(flags: u32) {
    if flags & (c::MCL_CURRENT | c::MCL_ONFAULT) == c::MCL_CURRENT {
        shrink_to(LOCKED_BYTES);
    }
}
