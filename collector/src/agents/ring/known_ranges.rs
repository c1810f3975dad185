//! The lane and the label of each name that a thread has used for a range, packed for the quick path.

use trace_format::LabelId;
use trace_ringbuf::NAME_SLOTS;

pub const LABEL_BITS: u32 = 22;

/// By [`Record::range_key`](trace_ringbuf::Record::range_key): the lane plus 1, above the label. 0 is for a word that must go the slow way.
#[derive(Default)]
pub struct KnownRanges(pub Option<Box<[u32; 2 * NAME_SLOTS]>>);

impl KnownRanges {
    pub fn learn(&mut self, slot: u16, lane: u16, label: LabelId) {
        let (known, mark) =
            (self.0.get_or_insert_with(|| Box::new([0; _])), (u32::from(lane) + 1) << LABEL_BITS);
        known[2 * usize::from(slot) + 1] = if label == LabelId::NONE { 0 } else { mark | label.0 };
        known[2 * usize::from(lane)] = mark;
    }

    pub fn forget(&mut self, slot: u16) {
        if let Some(entry) = self.0.as_mut().and_then(|known| known.get_mut(2 * usize::from(slot) + 1)) {
            *entry = 0;
        }
    }
}
