//! Tells the collector the stack of a slow call: by its id if the collector has seen it, and otherwise by a copy.

use crate::seccomp;
use crate::sys::{self, c, syscall};
use crate::thread::Ring;
use std::arch::asm;
use trace_ringbuf::{CallStart, Message, Record, STACK_WORDS, Site, Ticks};

unsafe extern "C" {
    /// The top of the first thread's stack.
    static __libc_stack_end: usize;
}

const SMALLEST_PAGE: usize = 4096;
/// No thread's stack is smaller, so an address this close below its top is inside it and in no fiber's.
const SMALLEST_STACK: usize = 16 * 1024;

/// The registers of the function that this is inlined into.
#[inline(always)]
pub fn here() -> Site {
    let (pc, sp, fp);
    // SAFETY: it only reads registers.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("lea {}, [rip]", "mov {}, rsp", "mov {}, rbp", out(reg) pc, out(reg) sp, out(reg) fp, options(nomem, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("adr {}, .", "mov {}, sp", "mov {}, x29", out(reg) pc, out(reg) sp, out(reg) fp, options(nomem, preserves_flags));
    }
    Site { pc, sp, fp }
}

/// Where this thread's own stack may end. glibc keeps the descriptor of every thread but the first at its top.
fn tops(ring: &Ring) -> [usize; 2] {
    // SAFETY: the loader sets the variable before any code of ours runs.
    [unsafe { __libc_stack_end }, if ring.is_first { 0 } else { sys::pthread_self() }]
}

/// The message that stands for the stack at `site`, if the collector has unwound one like it.
#[inline(always)]
pub fn find_known(ring: &Ring, site: Site) -> Option<[u64; 2]> {
    let from = site.sp as usize;
    let words = tops(ring).into_iter().map(|top| top.wrapping_sub(from) / 8).fold(STACK_WORDS, usize::min);
    // SAFETY: `find` asks for a word only when the return addresses below it have matched, so the word is in the frame
    // of a function that is waiting for this call. It is volatile so that a sanitizer does not check it.
    let read = |place| (place < words).then(|| unsafe { (from as *const u64).add(place).read_volatile() });
    let id = ring.arena.known_stacks().find(site, read)?;
    let mut message = [0; 2];
    Message::KnownStack { id }.encode(&mut message)?;
    Some(message)
}

/// Fills `out` from `from` upwards, as far as is safe, and says how many words that was.
fn copy(from: usize, out: &mut [u64; STACK_WORDS], ring: &Ring) -> usize {
    let tops = tops(ring);
    let near = tops.into_iter().find(|top| top.wrapping_sub(from) <= SMALLEST_STACK);
    if near.is_none() && !seccomp::is_confined() {
        // It may be a fiber's stack, with anything above it, so the kernel reads it. That stops at a bad page.
        let bytes = tops.map(|top| top.wrapping_sub(from)).into_iter().fold(size_of_val(out), usize::min);
        let [to, source] =
            [out.as_mut_ptr(), from as _].map(|base| c::iovec { iov_base: base.cast(), iov_len: bytes });
        // SAFETY: the kernel writes only to `to`, which lies within `out`.
        let read =
            unsafe { syscall!(SYS_process_vm_readv, ring.tid, &raw const to, 1, &raw const source, 1) };
        if let Ok(bytes) = read {
            return bytes / 8;
        }
    }
    let words = (near.unwrap_or(from.next_multiple_of(SMALLEST_PAGE)) - from) / 8;
    for (place, word) in out.iter_mut().take(words).enumerate() {
        // SAFETY: the word is in this thread's stack. It is volatile so as not to become a call to `memcpy`,
        // which a sanitizer would check against its red zones.
        *word = unsafe { (from as *const u64).add(place).read_volatile() };
    }
    words
}

/// Publishes a call with its stack. False when that would take room that events may need.
pub fn send(
    ring: &mut Ring,
    room: &mut [u64; STACK_WORDS],
    site: Site,
    start: CallStart,
    end: Ticks,
) -> bool {
    let words = copy(site.sp as usize, room, ring);
    let stack = Message::Stack { pc: site.pc, sp: site.sp, fp: site.fp, words: &room[..words] };
    let length = stack.words() + 2;
    (ring.may_wait || ring.producer.can_spare(length))
        && ring.write(length, |put| {
            stack.put(put);
            Record::call(start, end.into(), false).into_iter().for_each(put);
        })
}
