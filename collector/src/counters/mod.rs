//! Counters: numbers that are polled a few times a second, rather than reported as they change.
//!
//! A new kind is one type that implements [`CounterSource`], and one line where the pipeline lists them.

mod counter;
mod usage;

pub use counter::CounterSource;
pub use usage::ProcessUsage;
