//! The CPU time and the GPU time of a framework's operators, and of the modules that they ran in.
//!
//! Ranges and launches are swept together in order of their start. Only the open ranges and the recent forward operators
//! are held.

mod forward;
mod modules;
mod ranges;
mod sweep;
mod totals;

pub use ranges::Grouping;
pub use sweep::add_up;
pub use totals::{Times, Totals};
