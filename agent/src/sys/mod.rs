//! The kernel and libc, as the rest of the agent uses them.

#[cfg_attr(target_arch = "x86_64", path = "generated_x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "generated_aarch64.rs")]
pub mod c;
mod glibc;
mod kernel;

pub use glibc::*;
pub(crate) use kernel::syscall;
pub use kernel::*;
