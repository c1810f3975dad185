//! Gives the samples of Python threads their Python frames.
//!
//! A thread's frames must be read while it stands still. So each CPU has a reader thread that is pinned to it, and that
//! every sample wakes. The reader preempts the sampled thread, and copies its frames with `process_vm_readv`.
//!
//! ```text
//! pipeline --mappings, forks, exits--> chooser --opens a thread's timers--> each CPU's reader
//!    ^------------------------------------- samples with frames ---------------------'
//! ```
//!
//! Only threads that have a Python thread state are sampled in this way. Their ordinary samples are dropped.

mod chooser;
mod frames;
mod interpreter;
mod memory;
mod reader;
mod sampler;
mod shared;

pub use sampler::PythonSampler;
pub use shared::{Problem, PythonRecord};
