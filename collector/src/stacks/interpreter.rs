//! Puts an interpreter's frames among the native ones.
//!
//! Each run of an interpreter's loop leaves some marker on the native stack. The frames that it is running belong
//! just inside the native frame that holds the marker. Whatever reads an interpreter fills in
//! `StackCapture::interpreter`, and needs to know nothing else of stacks.

use super::unwind::StackFrame;
use trace_format::LocationId;
use trace_protocol::python::Marker;

#[derive(Clone, Copy)]
pub struct InterpreterFrame {
    pub location: LocationId,
    pub marker: Marker,
}

/// Both lists are leaf first. Frames whose markers lie past the end of `native` go outside it.
pub fn interleave(native: &mut Vec<StackFrame>, interpreter: &[InterpreterFrame]) {
    let mut merged = Vec::with_capacity(native.len() + interpreter.len());
    let mut waiting = interpreter.split_inclusive(|frame| frame.marker != Marker::WITH_CALLER).peekable();
    let marker_of = |group: &[InterpreterFrame]| group[group.len() - 1].marker;
    for (depth, frame) in native.iter().enumerate() {
        // A frame reaches up to its caller's stack pointer.
        let top = native.get(depth + 1).map_or(frame.sp, |caller| caller.sp);
        let mut is_free_run = frame.is_interpreter_loop;
        while let Some(group) = waiting.next_if(|group| match marker_of(group) {
            Marker::NEXT_RUN => std::mem::take(&mut is_free_run),
            Marker(address) => address < top,
        }) {
            merged.extend(group.iter().map(|inner| StackFrame::at(inner.location, frame.sp)));
        }
        merged.push(*frame);
    }
    merged.extend(waiting.flatten().map(|outer| StackFrame::at(outer.location, 0)));
    *native = merged;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_go_inside_the_native_frame_that_holds_their_marker() {
        let native = [(1, 100), (2, 200), (3, 300), (4, 400), (5, 500)];
        let mut frames = native.map(|(id, sp)| StackFrame::at(LocationId(id), sp)).into();
        let interpreted = [(11, 250), (12, 250), (13, 400), (14, 9000)];
        interleave(
            &mut frames,
            &interpreted
                .map(|(id, marker)| InterpreterFrame { location: LocationId(id), marker: Marker(marker) }),
        );
        assert_eq!(
            frames.iter().map(|frame| frame.location.0).collect::<Vec<_>>(),
            [1, 11, 12, 2, 3, 13, 4, 5, 14]
        );
    }

    #[test]
    fn frames_with_no_marker_go_one_inside_each_run_of_the_loop() {
        let native =
            |id| StackFrame { is_interpreter_loop: id % 2 == 0, ..StackFrame::at(LocationId(id), id.into()) };
        let mut frames = [1, 2, 3, 4, 5].map(native).into();
        let interpreted = [
            (11, Marker::WITH_CALLER),
            (12, Marker::NEXT_RUN),
            (13, Marker::NEXT_RUN),
            (14, Marker::NEXT_RUN),
        ];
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
