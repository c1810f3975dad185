//! The reports of `trace stats`. Their names and columns are a contract with users' scripts.
//!
//! To add one, write a file with a `reports` function, as `wakeups.rs` has, and name that function in `list.rs`.

mod call_trees;
mod collectives;
mod cores;
mod counters;
mod cpu;
mod critical_path;
mod durations;
mod frames;
mod gil;
mod gpu_trace;
mod kernel_execution;
pub mod list;
mod memory_sizes;
mod occupancy;
mod operator_times;
mod operators;
mod processes;
mod projection;
mod python;
mod range_percentiles;
mod ranks;
mod regions;
mod report;
pub mod steering;
mod summary;
mod threads;
mod wakeups;
pub mod write;
