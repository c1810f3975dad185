//! Hooks libc. The core watches the calls after which the agent may do less than before, and an API may wrap others.
//!
//! libc's symbol table is rewritten as any other library's is. Each version of a function has its own symbol, so each
//! reaches its own code, and a preload of the user's or a sanitizer stays in front of us.

mod guards;
mod identity;
mod limits;
mod sandbox;
mod table;
mod wrapper;

pub use guards::{guard_for, guard_system_call};
pub use table::{LibcWrappers, SONAMES, hook};
pub use wrapper::{Arguments, Plan, forward};
pub(crate) use wrapper::{system_call_wrapper, wrapper};
