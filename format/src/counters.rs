//! The names of the counters that a recording has, and of their arguments.
//!
//! A reading is a span, which stands for the time since the reading before.

use trace_vocabulary::ArgKey;

/// The argument of a counter that has one number.
pub const VALUE: &str = ArgKey::Value.name();
/// The CPU use of all of a process's threads. 100 is one CPU fully used.
pub const CPU_PERCENT: &str = "cpu_percent";
/// A process's resident memory.
pub const RESIDENT_BYTES: &str = "resident_bytes";
/// Stands in for a thread's context switches where they could not be recorded. It has `running_ns`, `preempted_ns`
/// and `switches`.
pub const THREAD_TIMES: &str = "thread_times";
#[doc(hidden)]
pub const THREAD_KEYS: [&str; 3] =
    [ArgKey::RunningNs.name(), ArgKey::PreemptedNs.name(), ArgKey::Switches.name()];
