//! What a thread has already told the collector, so that it sends each name once.
//!
//! A name is known by a hash of its contents. In front of that stands a cache by address, which compares
//! the text, since programs reuse one buffer for many names.

use crate::sys;
use crate::thread::Ring;
use std::ffi::c_char;
use trace_ringbuf::{Args, Message, NAME_SLOTS};

const RECENT: usize = 256;
const RECENT_TEXT: usize = 86;
const QUEUES: usize = 64;

/// How a program gave a name.
#[derive(Clone, Copy, PartialEq)]
pub struct Handle {
    /// The address of the text, or the number of a registered string.
    pub address: usize,
    /// Whatever else sets the name apart, such as its domain and colour. Not all zero.
    pub variant: [u64; 2],
}

#[repr(C, align(128))]
struct Recent {
    handle: Handle,
    hash: u64,
    slot: u16,
    text: [u8; RECENT_TEXT],
}

#[repr(C)]
pub struct Names {
    /// The hash of the name in each of the ring's slots.
    sent: [u64; NAME_SLOTS],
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

impl Handle {
    #[inline(always)]
    fn place(&self) -> usize {
        ((self.address as u64 ^ self.variant[0].rotate_left(20)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56)
            as usize
    }
}

impl Names {
    #[inline(always)]
    fn recall(&self, handle: Handle) -> Option<&Recent> {
        let recent = &self.recent[handle.place()];
        (recent.handle == handle && self.sent[usize::from(recent.slot) % NAME_SLOTS] == recent.hash)
            .then_some(recent)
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
        // SAFETY: null is never remembered, and `Recent::text` always ends in a NUL.
        let same = |recent: &&Recent| unsafe {
            sys::strcmp(handle.address as *const c_char, recent.text.as_ptr().cast())
        };
        self.recall(handle).filter(|recent| same(recent) == 0).map(|recent| recent.slot)
    }

    /// Lets the next use of `handle` find `slot`. `text` is empty for a name that cannot change.
    pub fn remember(&mut self, handle: Handle, slot: u16, text: &[u8]) {
        if handle.address != 0 && text.len() < RECENT_TEXT {
            let recent = &mut self.recent[handle.place()];
            (recent.handle, recent.slot, recent.hash) = (handle, slot, self.sent[usize::from(slot)]);
            recent.text[..text.len()].copy_from_slice(text);
            recent.text[text.len()] = 0;
        }
    }

    /// Makes the next use of every name send it again.
    pub fn forget(&mut self) {
        self.sent.fill(0);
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
            self.sent[slot] = hash;
            slot as u16
        })
    }

    /// Sends a queue's description unless this thread has lately. False when the ring is full.
    pub fn introduce_queue(&mut self, ring: &mut Ring, description: Message) -> bool {
        let Message::Queue { api, id, .. } = description else { return false };
        let key = (id << 3 | api as u64) + 1;
        let known = &mut self.queues[id as usize % QUEUES];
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
