//! Counters: numbers that are polled a few times a second, rather than reported as they change.
//!
//! One that is quick to read implements [`CounterSource`], and has a line where the pipeline lists them. One that asks
//! a driver or a device is a sensor, which the poller reads on a thread of its own.

mod counter;
mod poller;
mod sensors;
mod usage;

pub use counter::CounterSource;
pub use poller::Poller;
pub use usage::ProcessUsage;
