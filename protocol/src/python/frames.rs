//! Walks a thread's chain of frames, and compares it with the previous walk.

use super::code::CodeIdentity;
use super::generated::Field;
use super::layout::Layout;
use super::memory::Memory;

/// A deeper stack keeps its innermost frames.
pub const MAX_FRAMES: usize = 256;
/// From 3.12, a frame with this owner or a higher one only marks the start of a run of the interpreter's loop.
const OWNED_BY_NATIVE_STACK: u8 = 3;

/// Says where on the native stack a frame belongs. Each run of the interpreter's loop keeps something there, and this
/// is its address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Marker(pub u64);

impl Marker {
    /// Python 3.9 keeps nothing there, but has one run for each frame.
    pub const NEXT_RUN: Self = Self(0);
    /// The frame goes wherever the next one outwards does.
    pub const WITH_CALLER: Self = Self(1);
    /// The walk stopped before it reached the start of the frame's run.
    pub const OUTERMOST: Self = Self(u64::MAX);
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Frame {
    pub address: u64,
    pub code: u64,
    /// Its instruction, in the version's own form.
    pub position: u64,
    pub marker: Marker,
}

/// One walk. It is valid, and empty, as zeros.
pub struct Stack {
    length: usize,
    /// There were more than [`MAX_FRAMES`].
    pub is_truncated: bool,
    frames: [Frame; MAX_FRAMES],
}

impl Default for Stack {
    fn default() -> Self {
        Self { length: 0, is_truncated: false, frames: [Frame::default(); _] }
    }
}

impl Stack {
    /// Innermost first.
    #[inline(always)]
    pub fn frames(&self) -> &[Frame] {
        &self.frames[..self.length.min(MAX_FRAMES)]
    }

    /// Reads the frames of a `PyThreadState`, whose thread must stand still. `None` when it was caught in the middle of
    /// linking a frame.
    #[inline]
    pub fn read(&mut self, layout: &Layout, thread: u64, memory: &mut impl Memory) -> Option<()> {
        self.length = 0;
        let run = if layout.has(Field::ThreadRun) {
            memory.pointer(layout.at(thread, Field::ThreadRun))?
        } else {
            0
        };
        let innermost = match layout.minor {
            11 | 12 => layout.at(run, Field::RunFrame),
            _ => layout.at(thread, Field::ThreadFrame),
        };
        let first = memory.word(innermost)?;
        self.read_from(layout, first, run, memory)
    }

    #[inline(always)]
    fn read_from(
        &mut self,
        layout: &Layout,
        mut address: u64,
        mut run: u64,
        memory: &mut impl Memory,
    ) -> Option<()> {
        // The frames from `unmarked` on belong to a run whose start has not been reached yet.
        let (mut length, mut unmarked, minor) = (0, 0, layout.minor);
        // A stack of nothing but markers could otherwise go round for ever.
        let mut steps_left = 4 * MAX_FRAMES;
        while address != 0 && length < MAX_FRAMES {
            steps_left = steps_left.checked_sub(1)?;
            let mut marker = None;
            if minor >= 12 && memory.byte(layout.at(address, Field::FrameOwner))? >= OWNED_BY_NATIVE_STACK {
                marker = Some(address);
            } else {
                let (code, position) =
                    (layout.at(address, Field::FrameCode), layout.at(address, Field::FrameInstruction));
                let position =
                    if minor >= 11 { memory.word(position)? } else { memory.int(position)?.max(0) as u64 };
                self.frames[length] = Frame {
                    address,
                    code: layout.reference(code, memory)?,
                    position,
                    marker: Marker::OUTERMOST,
                };
                length += 1;
                if minor <= 10 || (minor == 11 && memory.byte(layout.at(address, Field::FrameIsEntry))? != 0)
                {
                    marker = Some(run);
                    run = if run == 0 { 0 } else { memory.word(layout.at(run, Field::RunPrevious))? };
                }
            }
            if let Some(marker) = marker {
                for frame in &mut self.frames[unmarked..length] {
                    frame.marker = Marker(marker);
                }
                unmarked = length;
            }
            address = memory.word(layout.at(address, Field::FramePrevious))?;
        }
        self.is_truncated = length == MAX_FRAMES && address != 0;
        // A generator that is being resumed has no caller for a moment.
        (unmarked == length || self.is_truncated).then(|| self.length = length)
    }
}

/// The frames that have been looked up already, outermost first. It is valid, and empty, as zeros.
pub struct KnownFrames {
    length: usize,
    frames: [(Frame, CodeIdentity); MAX_FRAMES],
}

impl Default for KnownFrames {
    fn default() -> Self {
        Self { length: 0, frames: [Default::default(); _] }
    }
}

impl KnownFrames {
    /// Keeps only the outer frames that `stack` still has, at the same instructions. Returns how many those are.
    #[inline]
    pub fn keep_shared(&mut self, stack: &Stack, layout: &Layout, memory: &mut impl Memory) -> usize {
        let known = self.frames[..self.length.min(MAX_FRAMES)].iter();
        let shared = known.zip(stack.frames().iter().rev()).take_while(|((known, identity), frame)| {
            // One import after another often has the same addresses for its frame and its code.
            known == *frame
                && (!identity.may_be_replaced || CodeIdentity::of(frame, layout, memory) == Some(*identity))
        });
        self.length = shared.count();
        self.length
    }

    /// Adds the next frame inwards.
    pub fn push(&mut self, frame: Frame, identity: CodeIdentity) {
        if let Some(place) = self.frames.get_mut(self.length) {
            *place = (frame, identity);
            self.length += 1;
        }
    }

    pub fn clear(&mut self) {
        self.length = 0;
    }
}
