//! Writes timestamps into the program's command buffers, wherever Vulkan allows one.

use super::device::Device;
use super::driver::Query;
use super::marks::{BLOCK, Cursor, Mark, ObjectName, Position, Recording};
use crate::session;
use trace_protocol::GpuDetail;
use trace_ringbuf::Work;

impl Device {
    /// Marks the beginning of a span or, with no name, the end.
    pub fn mark(&mut self, handle: usize, work: Work, name: Option<ObjectName>) {
        if session::gpu_detail() != GpuDetail::Frames {
            let query = self.query(handle);
            if let Some(query) = query {
                self.driver.stamp(handle, query, name.is_none());
            }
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
        let Recording { is_stamped, is_simultaneous, position, mut outside, mut inside, .. } =
            *self.recording(handle);
        match position {
            _ if !is_stamped => None,
            Position::Start if self.buffers.splits_passes => None,
            Position::Start | Position::Outside => {
                if outside.left() == 0 {
                    outside = self.block(handle)?;
                }
                let query = outside.take(1);
                self.recording(handle).outside = outside;
                self.driver.reset(handle, query, 1);
                Some(query)
            }
            Position::Pass { views, is_inline: true, .. } => {
                if inside.left() < views.max(1) {
                    inside = (!is_simultaneous).then(|| self.block(handle))??;
                    self.recording(handle).unreset.push(inside.0.0);
                }
                let query = inside.take(views.max(1));
                self.recording(handle).inside = inside;
                Some(query)
            }
            Position::Pass { .. } | Position::Suspended => None,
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
