//! What the agent does in a Python program, for any API: it adds the Python stack to calls, and watches the GIL.
//!
//! It only reads the interpreter's memory, and calls three functions that need no GIL. It runs no Python.

mod calls;
pub mod gil;
mod interpreter;

pub use calls::{add_to_blocking_call, add_to_call, add_to_reported_call, send_stack};
pub use interpreter::{OwnMemory, adopt, before_unmap, get, has_frames};
