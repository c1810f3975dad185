//! The `trace` binary, end to end, on real programs and real drivers.

mod commands;
mod cpu;
mod diagnosis;
mod lifetime;
mod nvtx;
mod opencl;
#[path = "../support/mod.rs"]
mod support;
