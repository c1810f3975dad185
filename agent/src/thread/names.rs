//! What a thread has already told the collector, so that it sends each name once.
//!
//! A name is known by a hash of its contents. In front of that stands a cache by address, which compares
//! the text, since programs reuse one buffer for many names.

use super::ring::Ring;
use crate::hash::hash;
use crate::intern::Interned;
use trace_ringbuf::{Args, Message, NAME_SLOTS};
use trace_vocabulary::Api;

const RECENT: usize = 256;
/// Texts are compared in blocks, and remembered if they fit in this many with their NUL.
const BLOCK: usize = 16;
const BLOCKS: usize = 5;
const SMALLEST_PAGE: usize = 4096;
const QUEUES: usize = 64;
const TEXTS: usize = 8192;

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

/// It is valid, and empty, as zeros.
#[repr(C)]
pub struct Names {
    /// The hash of the name in each of the ring's slots.
    sent: [u64; NAME_SLOTS],
    /// By slot: how many of `recent` lead to it.
    users: [u16; NAME_SLOTS],
    queues: [u64; QUEUES],
    recent: [Recent; RECENT],
    /// The registered strings that have been sent.
    texts: [u32; TEXTS],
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
    /// `variant` must differ whenever the details of a range or a mark do.
    pub fn slot(
        &mut self,
        ring: &mut Ring,
        text: &[u8],
        variant: [u64; 2],
        details: NameDetails,
    ) -> Option<u16> {
        let hash = hash(text, variant);
        let places = [hash as usize % NAME_SLOTS, (hash >> 32) as usize % NAME_SLOTS];
        if let Some(&slot) = places.iter().find(|&&slot| self.sent[slot] == hash) {
            return Some(slot as u16);
        }
        let slot = if self.sent[places[0]] == 0 { places[0] } else { places[1] };
        let NameDetails { api, lane, domain, args } = details;
        // A name counts as sent only once its record is published.
        if !ring.send(Message::Name { api, slot: slot as u16, lane, domain, text, args }) {
            return None;
        }
        self.vacate(slot);
        self.sent[slot] = hash;
        Some(slot as u16)
    }

    /// Sends a registered string unless this thread has. False when the ring is full.
    pub fn introduce_text(&mut self, ring: &mut Ring, string: Interned) -> bool {
        let known = &mut self.texts[string.0 as usize % TEXTS];
        if *known != string.0 && ring.send(Message::Text { id: string.0, text: string.text() }) {
            *known = string.0;
        }
        *known == string.0
    }

    /// Sends a queue's description unless this thread has lately. False when the ring is full.
    pub fn introduce_queue(&mut self, ring: &mut Ring, description: Message) -> bool {
        let Message::Queue { api, id, .. } = description else { return false };
        let key = id * Api::MAX as u64 + api as u64 + 1;
        let known = &mut self.queues[(id ^ id >> 29) as usize % QUEUES];
        if *known != key && ring.send(description) {
            *known = key;
        }
        *known == key
    }
}

/// What the collector is told of a name, besides its text.
#[derive(Clone, Copy)]
pub struct NameDetails<'a> {
    pub api: Api,
    pub lane: u16,
    pub domain: &'a [u8],
    /// The arguments that every event of this name has.
    pub args: Args<'a>,
}

impl NameDetails<'_> {
    /// For a name with no domain and no arguments.
    pub fn plain(api: Api) -> Self {
        Self { api, lane: 0, domain: b"", args: Args::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn empty() -> Box<Names> {
        // SAFETY: it is valid as zeros.
        unsafe { Box::new_zeroed().assume_init() }
    }

    #[repr(align(4096))]
    struct Page([u8; SMALLEST_PAGE]);

    #[test]
    fn a_buffer_is_recalled_only_while_it_holds_the_same_text() {
        let (mut names, mut page) = (empty(), Box::new(Page([0; _])));
        let text = b"a name that is longer than two blocks of bytes";
        for changed in 0..=text.len() {
            page.0[..text.len()].copy_from_slice(text);
            let handle = Handle { address: page.0.as_ptr() as usize, variant: [1, 0] };
            names.remember(handle, 7, Some(text));
            // SAFETY: the page holds a C string, before and after the change.
            let recalled =
                unsafe { [handle, Handle { variant: [1, 1], ..handle }].map(|key| names.recall_text(key)) };
            assert_eq!(recalled, [Some(7), None]);
            page.0[changed] ^= 1;
            // SAFETY: as above.
            assert_eq!(unsafe { names.recall_text(handle) }, None, "byte {changed}");
        }
    }

    #[test]
    fn text_at_the_end_of_a_page_is_not_remembered_and_a_vacated_slot_is_forgotten() {
        let mut names = empty();
        let at_end = Handle { address: 2 * SMALLEST_PAGE - 4, variant: [1, 0] };
        let constant = Handle { address: 5, variant: [2, 0] };
        names.remember(at_end, 3, Some(b"abc"));
        names.remember(constant, 4, None);
        assert_eq!([at_end, constant].map(|handle| names.recall_constant(handle)), [None, Some(4)]);
        names.vacate(4);
        assert_eq!(names.recall_constant(constant), None);
    }
}
