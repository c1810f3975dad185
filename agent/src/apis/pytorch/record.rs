//! The fields of a record that have only inline getters. Their places differ between releases, so they are measured.

use super::library::{Library, Record};
use crate::thread;
use std::sync::OnceLock;
use trace_ringbuf::{OperatorLink, Status};
use trace_vocabulary::{Api, LinkKind};

/// Counted in words from the start of the record.
#[derive(Clone, Copy)]
pub struct Fields {
    /// The list of inputs comes straight after it.
    sequence_number: usize,
    forward_thread: usize,
}

impl Fields {
    /// `None` for a release that lays its records out in a way that we do not know.
    #[inline(always)]
    pub fn get(library: &Library) -> Option<Self> {
        static FIELDS: OnceLock<Option<Fields>> = OnceLock::new();
        *FIELDS.get_or_init(|| {
            let fields = Self::measure(library);
            if fields.is_none() {
                let detail = format_args!(
                    "this release has an unknown layout, so operators have no shapes or autograd links"
                );
                thread::report_status(Api::Pytorch, Status::NotHooked, detail);
            }
            fields
        })
    }

    /// A new record has -1 in just two words. The first is its sequence number, which an empty list of inputs follows.
    /// The second is its debug handle, which is three words after its forward thread.
    #[cold]
    fn measure(library: &Library) -> Option<Self> {
        const UNTOUCHED: u64 = 0xaaaa_aaaa_aaaa_aaaa;
        #[repr(align(16))]
        struct Room([u64; 256]);
        let mut room = Room([UNTOUCHED; _]);
        let record = Record(room.0.as_mut_ptr() as usize);
        // SAFETY: a record is far smaller than this. One that is never started calls no callback.
        let words = unsafe {
            (library.construct)(record, 0);
            let words = (record.0 as *const [u64; 256]).read();
            (library.destroy)(record);
            words
        };
        let mut places = (0..words.len()).filter(|&place| words[place] == u64::MAX);
        let (sequence_number, debug_handle) = (places.next()?, places.next()?);
        let forward_thread = debug_handle.checked_sub(3).filter(|&place| place > sequence_number + 2)?;
        let zeros = [sequence_number + 1, sequence_number + 2, forward_thread, forward_thread + 1];
        let is_as_expected = places.next().is_none() && zeros.iter().all(|&place| words[place] == 0);
        is_as_expected.then_some(Self { sequence_number, forward_thread })
    }

    /// # Safety
    /// The record must be live.
    #[inline(always)]
    pub unsafe fn link(self, record: Record, library: &Library) -> OperatorLink {
        // SAFETY: the caller vouches for the record, and the places have been measured.
        let [number, forward_thread] = [self.sequence_number, self.forward_thread]
            .map(|place| unsafe { *(record.0 as *const u64).add(place) });
        match forward_thread {
            _ if (number as i64) < 0 => OperatorLink::None,
            0 => OperatorLink::Forward(LinkKind::autograd_id((library.current_thread_id)(), number)),
            thread => OperatorLink::Backward(LinkKind::autograd_id(thread, number)),
        }
    }

    /// Each input is a `c10::IValue`: a payload, and a tag in the low half of a second word.
    ///
    /// # Safety
    /// The record must be in its start callback, which must have asked for inputs.
    pub unsafe fn inputs<'a>(self, record: Record) -> &'a [[u64; 2]] {
        // SAFETY: the caller vouches for the record. Its list is a pointer and a count.
        unsafe {
            let [start, count] =
                *(record.0 as *const usize).add(self.sequence_number + 1).cast::<[usize; 2]>();
            if start == 0 { &[] } else { std::slice::from_raw_parts(start as *const [u64; 2], count) }
        }
    }
}
