//! Gives events their call stacks.
//!
//! ```text
//! capture --> seen before? --no--> unwind --> add an interpreter's frames --> id
//!                  '--yes-----------------------------------------------------^
//! ```
//!
//! Each recorder thread that handles stacks has a [`StackResolver`], which unwinds a capture without copying it out of
//! its buffer. A capture is copied only if it must wait for its modules or mappings. Function names are found later, by
//! [`Naming`].

mod cache;
mod capture;
mod interpreter;
mod locations;
mod naming;
mod resolver;
mod unwind;

pub use capture::{OwnedStackCapture, StackCapture, StackEvent};
pub use interpreter::InterpreterFrame;
pub use naming::Naming;
pub use resolver::StackResolver;
