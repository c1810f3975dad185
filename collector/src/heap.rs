//! Tunes the recorder's own allocator.

#![allow(unsafe_code)]

/// Keeps freed memory for the next segment. By default glibc would give it back to the kernel, and each page would
/// then cost a fault when it was next used.
pub fn keep_freed_memory() {
    /// A larger block is still allocated with `mmap`, and given back when it is freed.
    const MAX_BLOCK_BYTES: i32 = 1 << 20;
    const MAX_FREE_BYTES: i32 = 16 << 20;
    // SAFETY: the function takes only numbers, and holds the allocator's lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, MAX_BLOCK_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, MAX_FREE_BYTES);
    }
}
