//! Sends a thread's Python stack with a call. Only the frames that have changed since the last one are sent.

use super::interpreter::{self, OwnMemory};
use crate::thread::{self, PythonState, Ring, Scratch, Thread};
use crate::{seccomp, sys};
use trace_protocol::python::{CodeIdentity, Layout, MAX_TEXT, Place};
use trace_ringbuf::{CallStart, Message, PYTHON_PLACES};

/// Stands for no call, in a [`Message::PythonFrames`].
const NO_CALL: CallStart = CallStart(0);

/// Brings the collector's copy of the stack up to date with `python.stack`, which has just been read, and says that
/// `call` has it. `None` when it has no frames, or the ring is full.
#[inline]
pub fn send_stack(
    call: Option<CallStart>,
    (ring, python, scratch): (&mut Ring, &mut PythonState, &mut Scratch),
    layout: &Layout,
    memory: &mut OwnMemory,
) -> Option<()> {
    let sent = send_changes(call.unwrap_or(NO_CALL), (ring, python, scratch), layout, memory);
    if sent.is_none() {
        python.sent.clear();
    }
    sent
}

#[inline(always)]
fn send_changes(
    call: CallStart,
    (ring, python, scratch): (&mut Ring, &mut PythonState, &mut Scratch),
    layout: &Layout,
    memory: &mut OwnMemory,
) -> Option<()> {
    let PythonState { stack, sent, places, .. } = python;
    stack.frames().first()?;
    let (mut kept, mut words) = (sent.keep_shared(stack, layout, memory) as u32, 0);
    let is_truncated = stack.is_truncated;
    for frame in stack.frames().iter().rev().skip(kept as usize) {
        let identity = CodeIdentity::of(frame, layout, memory)?;
        let slot = identity.digest as usize % PYTHON_PLACES;
        if places[slot] != identity.digest {
            // The frames so far go first, since one of them may use the slot that is about to be replaced.
            let frames = &scratch.stack[..words];
            ring.send(Message::PythonFrames { call: NO_CALL, kept, is_truncated, frames }).then_some(())?;
            (kept, words) = (kept + words as u32 / 2, 0);
            let room = scratch.text.as_chunks_mut::<MAX_TEXT>().0.first_chunk_mut()?;
            let Place { function, file, line, first_line } = Place::of(frame, layout, memory, room)?;
            ring.send(Message::PythonPlace { slot: slot as u16, line, first_line, function, file })
                .then_some(())?;
            places[slot] = identity.digest;
        }
        scratch.stack[words..][..2].copy_from_slice(&[slot as u64, frame.marker.0]);
        words += 2;
        sent.push(*frame, identity);
    }
    ring.send(Message::PythonFrames { call, kept, is_truncated, frames: &scratch.stack[..words] })
        .then_some(())
}

/// # Safety
/// As for [`with_own_thread`](interpreter::Interpreter::with_own_thread).
#[inline(always)]
unsafe fn read_and_send(call: Option<CallStart>, thread: &mut Thread) -> Option<()> {
    let (interpreter, Thread { ring, python, scratch, .. }) = (interpreter::get()?, thread);
    // SAFETY: the caller vouches for it.
    unsafe {
        interpreter.with_own_thread(|state, memory| {
            python.stack.read(&interpreter.layout, state, memory)?;
            send_stack(call, (ring, python, scratch), &interpreter.layout, memory)
        })
    }
}

/// Call it just before a launch or a wait for the GPU is recorded.
pub fn add_to_call(call: CallStart) {
    if let Ok(mut thread) = thread::lock() {
        // SAFETY: no signal handler or allocator of an interpreter uses the GPU.
        unsafe { read_and_send(Some(call), &mut thread) };
    }
}

/// Call it during such a call, if its driver will report it later.
pub fn add_to_reported_call(correlation: u64) {
    if let Ok(mut thread) = thread::lock()
        // SAFETY: as in `add_to_call`.
        && unsafe { read_and_send(None, &mut thread) }.is_some()
    {
        thread.ring.send(Message::PythonLaunch { correlation });
    }
}

/// Call it just before a slow call of libc is recorded. `is_used_by_allocators` is for mappings and locks.
pub fn add_to_blocking_call(call: CallStart, is_used_by_allocators: bool) {
    // A thread that has let go of the GIL has left its frames in order. One that has not may be anywhere, if this call
    // comes from an allocator or from a signal handler, whose signal would be blocked.
    let may_be_anywhere = || is_used_by_allocators || seccomp::is_confined() || sys::signal_mask() != 0;
    if interpreter::get().is_none_or(|interpreter| interpreter.is_running_python() && may_be_anywhere()) {
        return;
    }
    if let Ok(mut thread) = thread::lock() {
        // SAFETY: that has just been ruled out.
        unsafe { read_and_send(Some(call), &mut thread) };
    }
}
