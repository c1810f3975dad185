//! What a thread has already told the collector, so that it sends each name once.
//!
//! A name is known by a hash of its contents. In front of that stands a cache by address, which compares
//! the text, since programs reuse one buffer for many names.

use crate::thread::Ring;
use trace_ringbuf::{Args, Message, NAME_SLOTS};

const RECENT: usize = 256;
/// Texts are compared in blocks, and remembered if they fit in this many with their NUL.
const BLOCK: usize = 16;
const BLOCKS: usize = 5;
const SMALLEST_PAGE: usize = 4096;
const QUEUES: usize = 64;

/// How a program gave a name.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Handle {
    /// The address of the text, or the number of a registered string.
    pub address: usize,
    /// Whatever else sets the name apart, such as its domain and colour. Not all zero.
    pub variant: [u64; 2],
}

#[repr(C, align(128))]
struct Recent {
    handle: Handle,
    slot: u16,
    /// With the NUL, or 0 for a name that cannot change.
    length: u8,
    text: [[u8; BLOCK]; BLOCKS],
}

#[repr(C)]
pub struct Names {
    /// The hash of the name in each of the ring's slots.
    sent: [u64; NAME_SLOTS],
    /// By slot: how many of `recent` lead to it.
    users: [u16; NAME_SLOTS],
    queues: [u64; QUEUES],
    recent: [Recent; RECENT],
}

#[inline(always)]
fn mix(left: u64, right: u64) -> u64 {
    let product = u128::from(left ^ 0x243f_6a88_85a3_08d3) * u128::from(right ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> 64) as u64
}

/// Never 0.
pub fn hash(text: &[u8], variant: [u64; 2]) -> u64 {
    let (words, tail) = text.as_chunks();
    let seed = mix(mix(variant[0], 0), variant[1]) ^ text.len() as u64;
    let body = words.iter().fold(seed, |hash, &word| mix(hash ^ u64::from_ne_bytes(word), 0));
    mix(body, tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))).max(1)
}

/// How many bytes at `address` match `block`. Calling `strcmp` instead would cost the hot path its registers.
///
/// # Safety
/// The bytes must be mapped. They may run past the end of the string, which is why assembly reads them.
#[inline(always)]
unsafe fn common_prefix(address: usize, block: &[u8; BLOCK]) -> u32 {
    let (low, high): (u64, u64);
    // SAFETY: the caller vouches for the bytes.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, [{at}]", "mov {}, [{at} + 8]", out(reg) low, lateout(reg) high, at = in(reg) address,
            options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("ldp {}, {}, [{}]", lateout(reg) low, lateout(reg) high, in(reg) address,
            options(nostack, readonly, preserves_flags));
    }
    ((u128::from(low) | u128::from(high) << 64) ^ u128::from_le_bytes(*block)).trailing_zeros() / 8
}

impl Handle {
    #[inline(always)]
    fn place(&self) -> usize {
        // Registered strings are numbered in turn, and literals lie side by side.
        (self.address ^ self.address >> 8 ^ self.variant[0] as usize) % RECENT
    }
}

impl Names {
    #[inline(always)]
    fn recall(&self, handle: Handle) -> Option<&Recent> {
        Some(&self.recent[handle.place()]).filter(|recent| recent.handle == handle)
    }

    fn drop_recent(&mut self, place: usize) {
        let recent = &mut self.recent[place];
        if std::mem::take(&mut recent.handle) != Handle::default() {
            self.users[usize::from(recent.slot)] -= 1;
        }
    }

    /// The slot of a name that cannot change, if it was used lately.
    #[inline(always)]
    pub fn recall_constant(&self, handle: Handle) -> Option<u16> {
        self.recall(handle).map(|recent| recent.slot)
    }

    /// The slot of the C string at `handle.address`, if it was used lately and still reads the same.
    ///
    /// # Safety
    /// The address must be null or that of a C string.
    #[inline(always)]
    pub unsafe fn recall_text(&self, handle: Handle) -> Option<u16> {
        let recent = self.recall(handle)?;
        let (mut address, mut left) = (handle.address, u32::from(recent.length));
        for block in &recent.text {
            // SAFETY: the string's first byte is readable, and `remember` saw that these are in its page.
            let same = unsafe { common_prefix(address, block) };
            if same >= left {
                return Some(recent.slot);
            }
            if same < BLOCK as u32 {
                break;
            }
            (address, left) = (address + BLOCK, left - same);
        }
        None
    }

    /// Lets the next use of `handle` find `slot`. `text` is `None` for a name that cannot change.
    pub fn remember(&mut self, handle: Handle, slot: u16, text: Option<&[u8]>) {
        let length = text.map_or(0, |text| text.len() + 1);
        let in_one_page = handle.address % SMALLEST_PAGE + length.next_multiple_of(BLOCK) <= SMALLEST_PAGE;
        // With memory tagging, even the next 16 bytes may be out of bounds.
        let is_untagged = handle.address >> 56 == 0 || handle.address.is_multiple_of(BLOCK);
        if handle.address != 0 && length <= BLOCK * BLOCKS && in_one_page && is_untagged {
            self.drop_recent(handle.place());
            self.users[usize::from(slot)] += 1;
            let (recent, text) = (&mut self.recent[handle.place()], text.unwrap_or_default());
            (recent.handle, recent.slot, recent.length) = (handle, slot, length as u8);
            recent.text = [[0; BLOCK]; BLOCKS];
            recent.text.as_flattened_mut()[..text.len()].copy_from_slice(text);
        }
    }

    /// Makes the next use of every name send it again.
    pub fn forget(&mut self) {
        (0..NAME_SLOTS).for_each(|slot| self.vacate(slot));
    }

    fn vacate(&mut self, slot: usize) {
        self.sent[slot] = 0;
        for place in 0..RECENT {
            if self.users[slot] == 0 {
                break;
            }
            if usize::from(self.recent[place].slot) == slot {
                self.drop_recent(place);
            }
        }
    }

    /// The slot of a name, which is sent first unless it was before. `None` when the ring is full.
    ///
    /// `variant` must differ whenever `lane`, `domain` or `args` do.
    pub fn slot(&mut self, ring: &mut Ring, text: &[u8], variant: [u64; 2], about: About) -> Option<u16> {
        let hash = hash(text, variant);
        let places = [hash as usize % NAME_SLOTS, (hash >> 32) as usize % NAME_SLOTS];
        if let Some(&slot) = places.iter().find(|&&slot| self.sent[slot] == hash) {
            return Some(slot as u16);
        }
        let slot = if self.sent[places[0]] == 0 { places[0] } else { places[1] };
        let About { lane, domain, args } = about;
        // A name counts as sent only once its record is published.
        ring.send(Message::Name { slot: slot as u16, lane, domain, text, args }).then(|| {
            self.vacate(slot);
            self.sent[slot] = hash;
            slot as u16
        })
    }

    /// Sends a queue's description unless this thread has lately. False when the ring is full.
    pub fn introduce_queue(&mut self, ring: &mut Ring, description: Message) -> bool {
        let Message::Queue { api, id, .. } = description else { return false };
        let key = (id << 3 | api as u64) + 1;
        let known = &mut self.queues[(id ^ id >> 29) as usize % QUEUES];
        if *known != key && ring.send(description) {
            *known = key;
        }
        *known == key
    }
}

/// What the collector is told of a name, besides its text.
#[derive(Clone, Copy, Default)]
pub struct About<'a> {
    pub lane: u16,
    pub domain: &'a [u8],
    pub args: Args<'a>,
}
