//! The accumulators that several reports share, or that `trace diff` uses too. Any other is in the file of its report.

mod batches;
pub mod counts;
pub mod frames;
pub mod samples;
pub mod spans;
pub mod threads;
