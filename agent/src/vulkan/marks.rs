//! The marks that are left in a command buffer as it is recorded, and the stamps that time them.
//!
//! A label or a pass may begin in one buffer and end in another, so marks are paired only on their queue.

use super::device::{Device, Name};
use super::driver::Query;
use crate::{gpu, settings};
use trace_protocol::GpuDetail;
use trace_ringbuf::{Ticks, Work};
use trace_vocabulary::Api;

/// The queries in each of our pools. A stamp takes one for each view, so at most 32.
pub const BLOCK: u32 = 128;

/// One end of a span on the GPU.
#[derive(Clone)]
pub struct Mark {
    pub work: Work,
    /// Only a beginning has one.
    pub name: Option<Name>,
    /// `None` where no stamp was allowed, or once it has been overwritten.
    pub query: Option<Query>,
}

/// Where the next command goes.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Place {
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
struct Cursor(Query);

impl Default for Cursor {
    fn default() -> Self {
        Self((0, BLOCK))
    }
}

impl Cursor {
    fn left(self) -> u32 {
        BLOCK - self.0.1
    }

    fn take(&mut self, count: u32) -> Query {
        let (block, place) = self.0;
        std::mem::replace(&mut self.0, (block, place + count))
    }
}

/// What a command buffer holds.
#[derive(Default)]
pub struct Recording {
    is_stamped: bool,
    /// It may be submitted again while it is still pending.
    pub is_simultaneous: bool,
    pub place: Place,
    pub marks: Vec<Mark>,
    /// The query pools that it owns, and those of its secondary buffers.
    pub blocks: Vec<usize>,
    pub borrowed: Vec<usize>,
    /// Those of either kind that are written inside a pass, and must be reset before each submit.
    pub unreset: Vec<usize>,
    outside: Cursor,
    inside: Cursor,
    /// The labels that are open, each with its start on the CPU.
    labels: Vec<(Name, Ticks)>,
    pub pipeline: usize,
}

impl Recording {
    /// A secondary buffer that continues a pass has that pass's `views`.
    pub fn new(is_stamped: bool, is_simultaneous: bool, views: Option<u32>) -> Self {
        let place =
            views.map_or(Place::Start, |views| Place::Pass { views, is_inline: true, will_suspend: false });
        Self { is_stamped, is_simultaneous, place, ..Self::default() }
    }

    pub fn is_suspended(&self) -> bool {
        self.place == Place::Suspended
    }

    /// Executes a secondary buffer.
    pub fn include(&mut self, secondary: &Self) {
        self.marks.extend_from_slice(&secondary.marks);
        self.borrowed.extend(secondary.blocks.iter().chain(&secondary.borrowed));
        self.unreset.extend(&secondary.unreset);
        if matches!(secondary.place, Place::Outside | Place::Suspended) {
            self.place = secondary.place;
        }
    }

    pub fn begin_host_label(&mut self, name: Name) {
        gpu::in_flight(Api::Vulkan, 1);
        self.labels.push((name, settings::now()));
    }

    /// False when no label is open here.
    pub fn end_host_label(&mut self) -> bool {
        let Some((name, began)) = self.labels.pop() else { return false };
        gpu::host_range(Api::Vulkan, &name, began);
        gpu::in_flight(Api::Vulkan, -1);
        true
    }

    /// On the CPU, a label lasts no longer than the recording of the buffer that it began in.
    pub fn end_host_labels(&mut self) {
        while self.end_host_label() {}
    }
}

impl Device {
    /// Marks the beginning of a span or, with no name, the end.
    pub fn mark(&mut self, handle: usize, work: Work, name: Option<Name>) {
        if settings::get().is_some_and(|session| session.gpu_detail != GpuDetail::Frames) {
            let query = self.query(handle).inspect(|&query| self.driver.stamp(handle, query, name.is_none()));
            self.recording(handle).marks.push(Mark { work, name, query });
        }
    }

    fn block(&mut self, handle: usize) -> Option<Cursor> {
        let block = self.spares.blocks.pop().or_else(|| self.driver.query_pool(BLOCK))?;
        self.recording(handle).blocks.push(block);
        Some(Cursor((block, 0)))
    }

    /// A query that may be written at this place in the buffer.
    fn query(&mut self, handle: usize) -> Option<Query> {
        let Recording { is_stamped, is_simultaneous, place, mut outside, mut inside, .. } =
            *self.recording(handle);
        match place {
            _ if !is_stamped => None,
            Place::Start if self.buffers.splits_passes => None,
            Place::Start | Place::Outside => {
                if outside.left() == 0 {
                    outside = self.block(handle)?;
                }
                let query = outside.take(1);
                self.recording(handle).outside = outside;
                self.driver.reset(handle, query, 1);
                Some(query)
            }
            Place::Pass { views, is_inline: true, .. } => {
                if inside.left() < views.max(1) {
                    inside = (!is_simultaneous).then(|| self.block(handle))??;
                    self.recording(handle).unreset.push(inside.0.0);
                }
                let query = inside.take(views.max(1));
                self.recording(handle).inside = inside;
                Some(query)
            }
            Place::Pass { .. } | Place::Suspended => None,
        }
    }

    /// A buffer that can run twice in one submit must do its own resets, so it does some ahead of each pass.
    pub fn reserve_for_pass(&mut self, handle: usize) {
        let Recording { is_stamped, is_simultaneous, inside, .. } = *self.recording(handle);
        if is_stamped
            && is_simultaneous
            && inside.left() < BLOCK / 2
            && let Some(fresh) = self.block(handle)
        {
            self.driver.reset(handle, fresh.0, BLOCK);
            self.recording(handle).inside = fresh;
        }
    }
}
