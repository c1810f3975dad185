//! A thread's captured registers and stack, and the event that they belong to.

use super::interpreter::InterpreterFrame;
use crate::output::EventSink;
use crate::registers::Registers;
use trace_format::{Arg, LabelId, Nanos, StackId, TrackId};

#[derive(Clone, Copy, Default)]
pub struct StackCapture<'a> {
    /// The kernel's call chain, leaf first. It includes the `PERF_CONTEXT_` markers that separate kernel and user
    /// addresses.
    pub chain: &'a [u64],
    /// The user-space registers, to unwind from.
    pub registers: Option<&'a Registers>,
    /// From the stack pointer upwards.
    pub stack: &'a [u64],
    /// Leaf first.
    pub interpreter: &'a [InterpreterFrame],
}

/// A [`StackCapture`] that can outlive its buffer.
pub struct OwnedStackCapture {
    chain: Box<[u64]>,
    registers: Option<Box<Registers>>,
    stack: Box<[u64]>,
    interpreter: Box<[InterpreterFrame]>,
}

impl StackCapture<'_> {
    /// Roughly how much memory a copy takes, with its event.
    pub fn bytes(&self) -> usize {
        512 + size_of_val(self.chain) + size_of_val(self.stack) + size_of_val(self.interpreter)
    }

    pub fn copy(&self) -> OwnedStackCapture {
        OwnedStackCapture {
            chain: self.chain.into(),
            registers: self.registers.copied().map(Box::new),
            stack: self.stack.into(),
            interpreter: self.interpreter.into(),
        }
    }
}

impl OwnedStackCapture {
    pub fn as_capture(&self) -> StackCapture<'_> {
        let registers = self.registers.as_deref();
        StackCapture { chain: &self.chain, registers, stack: &self.stack, interpreter: &self.interpreter }
    }
}

/// An event that lacks only its stack.
#[derive(Clone, Copy)]
pub struct StackEvent {
    pub track: TrackId,
    pub label: LabelId,
    pub start: Nanos,
    /// `None` for a sample.
    pub end: Option<Nanos>,
    pub open: bool,
}

impl StackEvent {
    pub fn is_sample(&self) -> bool {
        self.end.is_none()
    }

    #[inline]
    pub fn write(&self, stack: Option<StackId>, args: &[Arg], sink: &mut EventSink) {
        let (stack, joined) = (stack.map(Arg::stack), &mut Vec::new());
        let args = if args.is_empty() {
            stack.as_slice()
        } else {
            joined.extend(args.iter().copied().chain(stack));
            joined
        };
        match self.end {
            Some(end) => sink.span(self.track, self.label, self.start, end, self.open, args),
            None => sink.instant(self.track, self.label, self.start, args),
        }
    }
}
