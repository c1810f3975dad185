//! One interface to the two structs that describe a batch of command buffers.

use super::chain::{array, find};
use super::generated::*;

pub trait Batch: Copy {
    /// What its list has for each command buffer.
    type Entry: Copy;

    /// # Safety
    /// The batch must be valid.
    unsafe fn entries(&self) -> &[Self::Entry];

    /// False when it is protected, or has another array that must match its list. We cannot add to it then.
    ///
    /// # Safety
    /// The batch must be valid.
    unsafe fn can_grow(&self) -> bool;

    /// The list must outlive every use of the batch.
    fn set_entries(&mut self, entries: &[Self::Entry]);

    fn buffer_of(entry: &Self::Entry) -> VkCommandBuffer;

    fn entry_for(buffer: VkCommandBuffer) -> Self::Entry;
}

impl Batch for VkSubmitInfo {
    type Entry = VkCommandBuffer;

    unsafe fn entries(&self) -> &[VkCommandBuffer] {
        // SAFETY: the caller vouches for the batch.
        unsafe { array(self.pCommandBuffers, self.commandBufferCount) }
    }

    unsafe fn can_grow(&self) -> bool {
        // SAFETY: the caller vouches for the batch, and each struct has that type.
        unsafe {
            find::<VkBaseInStructure>(self.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO).is_none()
                && find::<VkProtectedSubmitInfo>(self.pNext, VK_STRUCTURE_TYPE_PROTECTED_SUBMIT_INFO)
                    .is_none_or(|info| info.protectedSubmit == 0)
        }
    }

    fn set_entries(&mut self, entries: &[VkCommandBuffer]) {
        (self.pCommandBuffers, self.commandBufferCount) = (entries.as_ptr(), entries.len() as u32);
    }

    fn buffer_of(entry: &VkCommandBuffer) -> VkCommandBuffer {
        *entry
    }

    fn entry_for(buffer: VkCommandBuffer) -> VkCommandBuffer {
        buffer
    }
}

impl Batch for VkSubmitInfo2 {
    type Entry = VkCommandBufferSubmitInfo;

    unsafe fn entries(&self) -> &[Self::Entry] {
        // SAFETY: the caller vouches for the batch.
        unsafe { array(self.pCommandBufferInfos, self.commandBufferInfoCount) }
    }

    unsafe fn can_grow(&self) -> bool {
        self.flags & VK_SUBMIT_PROTECTED_BIT == 0
    }

    fn set_entries(&mut self, entries: &[Self::Entry]) {
        (self.pCommandBufferInfos, self.commandBufferInfoCount) = (entries.as_ptr(), entries.len() as u32);
    }

    fn buffer_of(entry: &Self::Entry) -> VkCommandBuffer {
        entry.commandBuffer
    }

    fn entry_for(buffer: VkCommandBuffer) -> Self::Entry {
        Self::Entry {
            sType: VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO,
            commandBuffer: buffer,
            ..Default::default()
        }
    }
}
