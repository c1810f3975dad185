//! Calls that make address space cost something. The arena gives back what it has not used before they take effect.

use super::{Arguments, sandbox};
use crate::link;

const RLIMIT_AS: u32 = 9;
/// What the arena keeps for rings to grow into when all memory is to be locked.
const LOCKED_BYTES: usize = 8 << 20;

fn shrink_to(bytes: usize) {
    if !sandbox::is_confined() && !link::is_borrowed() {
        link::shrink(bytes);
    }
}

/// # Safety
/// `limit` must be null or the address of an rlimit.
pub unsafe fn before_limit(resource: usize, limit: usize) {
    // SAFETY: the caller vouches for it.
    if let Some(&bytes) = unsafe { (limit as *const usize).as_ref() }.filter(|_| resource as u32 == RLIMIT_AS)
    {
        shrink_to(bytes / link::SHARE_OF_LIMIT);
    }
}

pub fn before_locking([flags, ..]: Arguments) {
    const MCL_CURRENT: usize = 1;
    const MCL_ONFAULT: usize = 4;
    if flags & (MCL_CURRENT | MCL_ONFAULT) == MCL_CURRENT {
        shrink_to(LOCKED_BYTES);
    }
}
