//! What the kernel can tell of the program: samples, context switches, and its processes and mappings.

pub mod maps;
mod perf;
mod records;
mod schedule;
mod stacks;

pub use perf::{Perf, Request};
pub use records::{Happening, State, Task};
pub use schedule::{Change, Schedule, Scheduler};
pub use stacks::{Coverage, Stacks};
