//! Written by `tools/generate_bindings.py` from `bindings.h`. Do not edit it.

#![allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all)]
#![allow(clippy::undocumented_unsafe_blocks)]

pub const CL_DEVICE_NOT_FOUND: i32 = -1;
pub const CL_PROFILING_INFO_NOT_AVAILABLE: i32 = -7;
pub const CL_INVALID_VALUE: i32 = -30;
pub const CL_DEVICE_NAME: u32 = 4139;
pub const CL_DEVICE_EXTENSIONS: u32 = 4144;
pub const CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE: u32 = 1;
pub const CL_QUEUE_PROFILING_ENABLE: u32 = 2;
pub const CL_QUEUE_ON_DEVICE: u32 = 4;
pub const CL_CONTEXT_REFERENCE_COUNT: u32 = 4224;
pub const CL_QUEUE_DEVICE: u32 = 4241;
pub const CL_QUEUE_REFERENCE_COUNT: u32 = 4242;
pub const CL_QUEUE_PROPERTIES: u32 = 4243;
pub const CL_QUEUE_PROPERTIES_ARRAY: u32 = 4248;
pub const CL_MEM_REFERENCE_COUNT: u32 = 4357;
pub const CL_IMAGE_ELEMENT_SIZE: u32 = 4369;
pub const CL_PROGRAM_REFERENCE_COUNT: u32 = 4448;
pub const CL_KERNEL_FUNCTION_NAME: u32 = 4496;
pub const CL_KERNEL_REFERENCE_COUNT: u32 = 4498;
pub const CL_EVENT_COMMAND_QUEUE: u32 = 4560;
pub const CL_EVENT_REFERENCE_COUNT: u32 = 4562;
pub const CL_EVENT_COMMAND_EXECUTION_STATUS: u32 = 4563;
pub const CL_PROFILING_COMMAND_QUEUED: u32 = 4736;
pub const CL_PROFILING_COMMAND_START: u32 = 4738;
pub const CL_PROFILING_COMMAND_END: u32 = 4739;
pub const CL_PLATFORM_NOT_FOUND_KHR: i32 = -1001;
pub const CL_DEVICE_UUID_KHR: u32 = 4202;
