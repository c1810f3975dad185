//! Listens to the agents' doorbells, and turns their ringing into a descriptor that can be polled.
//!
//! A doorbell is a futex, since the agent keeps no descriptor open. Waiting on one takes a thread.

#![allow(unsafe_code)]

use super::listener::SharedMemory;
use rustix::event::{EventfdFlags, eventfd};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

/// The thread only waits and writes.
const STACK_BYTES: usize = 64 << 10;

/// `value` is how many to wake or, for a wait, what the futex must still hold.
fn futex(memory: &SharedMemory, operation: i32, value: u32) {
    let no_timeout = std::ptr::null::<libc::timespec>();
    // SAFETY: the address is of a word in a mapping that outlives the call, and the kernel only reads it.
    unsafe {
        libc::syscall(libc::SYS_futex, memory.arena().doorbell().futex(), operation, value, no_timeout)
    };
}

/// It is readable when any doorbell has been rung.
pub struct Doorbells(Arc<OwnedFd>);

/// The thread that waits on one doorbell. It ends when this is dropped.
pub struct DoorbellThread {
    memory: Arc<SharedMemory>,
    should_end: Arc<AtomicBool>,
}

impl Doorbells {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)))
    }

    pub fn listen(&self, memory: &Arc<SharedMemory>) -> io::Result<DoorbellThread> {
        let (rung, own_memory, should_end) = (self.0.clone(), memory.clone(), Arc::<AtomicBool>::default());
        let (own_should_end, mut seen) = (should_end.clone(), memory.arena().doorbell().read().1);
        std::thread::Builder::new().name("trace-doorbell".into()).stack_size(STACK_BYTES).spawn(
            move || {
                loop {
                    let (value, rings) = own_memory.arena().doorbell().read();
                    if own_should_end.load(SeqCst) {
                        return;
                    }
                    if std::mem::replace(&mut seen, rings) != rings {
                        let _ = rustix::io::write(&rung, &1_u64.to_ne_bytes());
                    }
                    futex(&own_memory, libc::FUTEX_WAIT, value);
                }
            },
        )?;
        Ok(DoorbellThread { memory: memory.clone(), should_end })
    }

    /// Forgets that any doorbell has been rung.
    pub fn clear(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}

impl AsFd for Doorbells {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for DoorbellThread {
    fn drop(&mut self) {
        self.should_end.store(true, SeqCst);
        // Ringing changes the futex, so a thread that is just about to wait does not.
        let doorbell = self.memory.arena().doorbell();
        doorbell.arm();
        doorbell.ring();
        futex(&self.memory, libc::FUTEX_WAKE, 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    #[test]
    fn a_ring_through_another_mapping_is_heard_once_for_each_arming() {
        let [ours, programs] = SharedMemory::pair(1 << 20).unwrap().map(Arc::new);
        let doorbells = Doorbells::new().unwrap();
        let thread = doorbells.listen(&ours).unwrap();
        let is_readable = |tv_sec| {
            poll(&mut [PollFd::new(&doorbells, PollFlags::IN)], Some(&Timespec { tv_sec, tv_nsec: 0 }))
                == Ok(1)
        };
        for _ in 0..100 {
            assert!(!programs.arena().doorbell().ring() && !is_readable(0));
            ours.arena().doorbell().arm();
            assert!(programs.arena().doorbell().ring());
            futex(&programs, libc::FUTEX_WAKE, 1);
            assert!(is_readable(60));
            doorbells.clear();
        }
        drop(thread);
        while Arc::strong_count(&ours) > 1 {
            std::thread::yield_now();
        }
    }
}
