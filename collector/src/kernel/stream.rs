//! What perf's buffers and BPF's rings have in common, so that they can be merged.

use super::record::{BufferContents, Visitor};

/// One buffer.
pub trait RecordStream {
    /// Looks for records that the kernel has added.
    fn refresh(&mut self);
    /// If the buffer was full at the last refresh: the time of the last record that fitted.
    fn full_since(&self) -> Option<u64>;
    fn contents(&self) -> BufferContents;
    /// The time of the next record.
    fn next_time(&self) -> Option<u64>;
    /// Visits the next record, and then others for as long as they are no later than `until`. Gives their number.
    fn visit(&mut self, until: u64, visitor: &mut impl Visitor) -> usize;
    /// Returns the space of the visited records to the kernel. The result is `Some` if the buffer has been full.
    fn release(&mut self) -> Option<Overflow>;
}

pub struct Overflow {
    /// The time of the last record that fitted.
    pub since: u64,
    /// A perf buffer gives its count in a record of its own instead.
    pub dropped: u64,
}
