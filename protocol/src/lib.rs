//! How the recorder gets its agent into a program, and how the two find each other.
//!
//! The recorder does this for the program that it launches, and the agent does it again for each program that its
//! process starts. The agent may then be between `fork` and `exec`, so what it uses from here never allocates.
//!
//! Both also read a Python interpreter's frames, with the code in [`python`].
//!
//! The agent and the collector are always built together, so nothing here is a stable interface.

#![deny(unsafe_code)]

mod attach;
mod environment;
#[allow(unsafe_code)]
mod generated;
mod hello;
mod jetson;
mod libc;
mod program;
pub mod python;
mod seccomp;
mod session;

pub use attach::{ATTACH_FUNCTION, Attached};
pub use environment::Variable;
pub use hello::{Child, Hello};
pub use jetson::is_jetson;
pub use libc::LibcNeed;
pub use program::{Obstacle, Program};
pub use seccomp::FilterCount;
pub use session::{Domains, GpuDetail, Session, trigger_digest};
