//! Gives events their call stacks.
//!
//! ```text
//! capture --> seen before? --no--> unwind --> add an interpreter's frames --> id
//!                  '--yes-----------------------------------------------------^
//! ```
//!
//! Each thread of ours that handles stacks has a [`StackResolver`], which works on the capture where it lies. Only an
//! event whose modules or mappings are not known yet is copied, to wait for them. Names come later still, from
//! [`Naming`].

mod cache;
mod capture;
mod interpreter;
mod locations;
mod naming;
mod resolver;
mod unwind;

pub use capture::{StackCapture, StackEvent};
pub use naming::Naming;
pub use resolver::StackResolver;
