//! The `trace` binary, end to end, on real programs and real drivers.

mod agent_start;
mod blocking;
mod capture;
mod commands;
mod cpu;
mod cuda;
mod databases;
mod diagnosis;
mod exports;
mod golden;
mod gpu_reports;
mod habits;
mod invented;
mod itt;
mod lifetime;
mod name_cache;
mod new_apis;
mod nsight;
mod nvtx;
mod opencl;
mod opengl;
mod overhead;
mod pipeline;
mod privileges;
mod ranks;
mod real_programs;
mod running;
mod stacks;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;
mod symbols;
mod unknown;
mod viewer;
mod vulkan;
mod weights;
