//! The `trace` binary, end to end, on real programs and real drivers.

mod blocking;
mod commands;
mod cpu;
mod cuda;
mod diagnosis;
mod gpu_reports;
mod lifetime;
mod nvtx;
mod opencl;
mod opengl;
mod running;
mod stacks;
#[path = "../support/mod.rs"]
mod support;
mod symbols;
mod vulkan;
