//! What the kernel can tell of a program: samples, context switches, and its processes and mappings.

mod buffer;
mod events;
mod perf;
mod records;
mod schedule;
mod wakeups;

pub use perf::Perf;
pub use records::{Happening, State, Task};
pub use schedule::{Change, Runner, Schedule, Scheduler, Waker};
