//! Puts an interpreter's frames among the native ones.
//!
//! Each run of an interpreter's loop leaves some marker on the native stack. The frames that it is running belong
//! just inside the native frame that holds the marker. Whatever reads an interpreter fills in
//! `StackCapture::interpreter`, and needs to know nothing else of stacks.

use super::unwind::StackFrame;
use trace_format::LocationId;

#[derive(Clone, Copy)]
pub struct InterpreterFrame {
    pub location: LocationId,
    /// The address of its marker on the native stack.
    pub marker: u64,
}

/// Both lists are leaf first. Frames whose markers lie past the end of `native` go outside it.
pub fn interleave(native: &mut Vec<StackFrame>, interpreter: &[InterpreterFrame]) {
    let mut merged = Vec::with_capacity(native.len() + interpreter.len());
    let mut waiting = interpreter.iter().peekable();
    for (depth, frame) in native.iter().enumerate() {
        // A frame reaches up to its caller's stack pointer.
        let top = native.get(depth + 1).map_or(frame.sp, |caller| caller.sp);
        while let Some(inner) = waiting.next_if(|inner| inner.marker < top) {
            merged.push(StackFrame { location: inner.location, sp: frame.sp });
        }
        merged.push(*frame);
    }
    merged.extend(waiting.map(|outer| StackFrame { location: outer.location, sp: outer.marker }));
    *native = merged;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_go_inside_the_native_frame_that_holds_their_marker() {
        let native = [(1, 100), (2, 200), (3, 300), (4, 400), (5, 500)];
        let mut frames = native.map(|(id, sp)| StackFrame { location: LocationId(id), sp }).into();
        let interpreted = [(11, 250), (12, 250), (13, 400), (14, 9000)];
        interleave(
            &mut frames,
            &interpreted.map(|(id, marker)| InterpreterFrame { location: LocationId(id), marker }),
        );
        assert_eq!(
            frames.iter().map(|frame| frame.location.0).collect::<Vec<_>>(),
            [1, 11, 12, 2, 3, 13, 4, 5, 14]
        );
    }
}
