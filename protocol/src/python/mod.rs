//! Reads CPython's frames from its memory. The agent does that for its own thread, and the collector from outside.
//!
//! Nothing here allocates, or calls the interpreter.

mod code;
mod frames;
mod generated;
mod layout;
mod memory;

pub use code::{CodeIdentity, MAX_TEXT, Place};
pub use frames::{Frame, KnownFrames, MAX_FRAMES, Marker, Stack};
pub use generated::Field;
pub use layout::{Layout, RUNTIME_SYMBOL, UnknownVersion};
pub use memory::Memory;
