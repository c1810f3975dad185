//! The marks that are left in a command buffer as it is recorded.
//!
//! A label or a pass may begin in one buffer and end in another, so marks are paired only on their queue.

use super::driver::Query;
use crate::{clock, gpu, sys};
use std::sync::Arc;
use trace_ringbuf::{MAX_NAME, Ticks, Work};
use trace_vocabulary::Api;

/// The size of a block, which is one of our query pools. A timestamp takes a query for each view, so at most 32.
pub const BLOCK: u32 = 128;

pub type ObjectName = Arc<[u8]>;

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn object_name(text: *const std::ffi::c_char) -> ObjectName {
    // SAFETY: the caller vouches for it.
    unsafe { sys::bytes_of(text) }.iter().take(MAX_NAME).copied().collect()
}

/// One end of a span on the GPU.
#[derive(Clone)]
pub struct Mark {
    pub work: Work,
    /// Only a beginning has one.
    pub name: Option<ObjectName>,
    /// `None` where no stamp was allowed, or once it has been overwritten.
    pub query: Option<Query>,
}

/// Where the next command goes.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Position {
    /// Before the buffer's first pass or dispatch, so perhaps while another buffer has a pass suspended.
    #[default]
    Start,
    Outside,
    /// A query cannot be reset here, and if the subpass is left to secondary buffers, cannot be written.
    Pass {
        views: u32,
        is_inline: bool,
        will_suspend: bool,
    },
    /// No stamp may come between the parts of a suspended pass.
    Suspended,
}

/// A block, and how much of it is used.
#[derive(Clone, Copy)]
pub struct Cursor(pub Query);

impl Default for Cursor {
    fn default() -> Self {
        Self((0, BLOCK))
    }
}

impl Cursor {
    pub fn left(self) -> u32 {
        BLOCK - self.0.1
    }

    pub fn take(&mut self, count: u32) -> Query {
        let (block, place) = self.0;
        std::mem::replace(&mut self.0, (block, place + count))
    }
}

/// What a command buffer holds.
#[derive(Default)]
pub struct Recording {
    /// We may write timestamps in it.
    pub is_stamped: bool,
    /// It may be submitted again while it is still pending.
    pub is_simultaneous: bool,
    pub position: Position,
    pub marks: Vec<Mark>,
    /// The query pools that it owns, and those of its secondary buffers.
    pub blocks: Vec<usize>,
    pub borrowed: Vec<usize>,
    /// Those of either kind that are written inside a pass, and must be reset before each submit.
    pub unreset: Vec<usize>,
    /// The next queries to use outside a render pass, and inside one.
    pub outside: Cursor,
    pub inside: Cursor,
    /// The labels that are open, each with its start on the CPU.
    labels: Vec<(ObjectName, Ticks)>,
    pub pipeline: usize,
}

impl Recording {
    /// A secondary buffer that continues a pass has that pass's `views`.
    pub fn new(is_stamped: bool, is_simultaneous: bool, views: Option<u32>) -> Self {
        let position = views.map_or(Position::Start, |views| Position::Pass {
            views,
            is_inline: true,
            will_suspend: false,
        });
        Self { is_stamped, is_simultaneous, position, ..Self::default() }
    }

    pub fn is_suspended(&self) -> bool {
        self.position == Position::Suspended
    }

    /// Executes a secondary buffer.
    pub fn include(&mut self, secondary: &Self) {
        self.marks.extend_from_slice(&secondary.marks);
        self.borrowed.extend(secondary.blocks.iter().chain(&secondary.borrowed));
        self.unreset.extend(&secondary.unreset);
        if matches!(secondary.position, Position::Outside | Position::Suspended) {
            self.position = secondary.position;
        }
    }

    pub fn begin_host_label(&mut self, name: ObjectName) {
        gpu::add_in_flight(Api::Vulkan, 1);
        self.labels.push((name, clock::now()));
    }

    /// False when no label is open here.
    pub fn end_host_label(&mut self) -> bool {
        let Some((name, began)) = self.labels.pop() else { return false };
        gpu::host_range(Api::Vulkan, &name, began);
        gpu::add_in_flight(Api::Vulkan, -1);
        true
    }

    /// On the CPU, a label lasts no longer than the recording of the buffer that it began in.
    pub fn end_host_labels(&mut self) {
        while self.end_host_label() {}
    }
}
