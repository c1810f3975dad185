//! The names of the counters that a recording has, and of their arguments.
//!
//! A reading is a span, which stands for the time since the reading before.

/// The argument of a counter that has one number.
pub const VALUE: &str = "value";
/// Of one CPU, for all of a process's threads.
pub const CPU_PERCENT: &str = "cpu_percent";
/// A process's resident memory.
pub const RESIDENT_BYTES: &str = "resident_bytes";
/// Stands in for a thread's context switches where they could not be recorded. It has `running_ns`, `preempted_ns`
/// and `switches`.
pub const THREAD_TIMES: &str = "thread_times";
#[doc(hidden)]
pub const THREAD_KEYS: [&str; 3] = ["running_ns", "preempted_ns", "switches"];
