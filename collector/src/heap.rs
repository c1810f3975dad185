//! Tunes the recorder's own allocator, and says so if memory runs out.

#![allow(unsafe_code)]

use rustix::process::{Resource, getrlimit};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// The status to exit with when memory runs out, or 0 to leave that to Rust, which aborts.
static STATUS_WHEN_EXHAUSTED: AtomicU8 = AtomicU8::new(0);

/// The system's allocator, which can end the recorder with a plain message.
pub struct Allocator;

impl Allocator {
    pub fn exit_when_exhausted(status: u8) {
        STATUS_WHEN_EXHAUSTED.store(status, Relaxed);
    }
}

#[cold]
fn exhausted() {
    const MESSAGE: &str =
        "trace: the recorder ran out of memory, so the trace ends here; raise `ulimit -v` or `-d`\n";
    if let status @ 1.. = STATUS_WHEN_EXHAUSTED.load(Relaxed) {
        // SAFETY: the text is of that length, and neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(status.into())
        }
    }
}

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        exhausted();
    }
    block
}

// SAFETY: each method passes its arguments to the system's allocator, and returns that one's result.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: see above.
        checked(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe { System.dealloc(block, layout) }
    }
}

/// glibc reserves 64 MiB of address space for each thread's heap. Under `ulimit -v` they all share one instead.
pub fn fit_address_space() {
    if getrlimit(Resource::As).current.is_some() {
        // SAFETY: the function takes only numbers, and holds the allocator's lock.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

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
