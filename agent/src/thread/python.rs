//! What a thread has told the collector of its Python stack, and the operators that it is in.

use trace_protocol::python::{KnownFrames, Stack};
use trace_ringbuf::PYTHON_PLACES;

/// It is valid, and empty, as zeros.
#[repr(C)]
pub struct PythonState {
    pub is_waiting_for_gil: bool,
    /// The latest walk.
    pub stack: Stack,
    /// The frames that the collector has.
    pub sent: KnownFrames,
    /// The digest of the place in each of the ring's slots.
    pub places: [u64; PYTHON_PLACES],
}

pub const MAX_OPERATOR_DEPTH: usize = 512;
pub const MAX_MODULE_DEPTH: usize = 64;

/// A call of a framework's module, such as a layer.
#[derive(Clone, Copy, PartialEq)]
pub struct ModuleCall {
    /// The address of its class's name, which is a C string.
    pub class: u64,
    /// These two tell it from the call before. The second stands for the first operator in it.
    pub identity: u64,
    pub first_operator: u64,
}

/// It is valid, and empty, as zeros.
#[repr(C)]
pub struct Operators {
    pub depth: usize,
    pub module_depth: usize,
    /// The address of each open operator's record, and whether its start was written.
    pub open: [(usize, bool); MAX_OPERATOR_DEPTH],
    /// The modules that the last outermost operator ran in, outermost first.
    pub modules: [ModuleCall; MAX_MODULE_DEPTH],
}
