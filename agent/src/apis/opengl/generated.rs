//! Written by `tools/generate_bindings.py` from `bindings.h`. Do not edit it.

#![allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all)]
#![allow(clippy::undocumented_unsafe_blocks)]

pub const GL_RENDERER: u32 = 7937;
pub const GL_VERSION: u32 = 7938;
pub const GL_EXTENSIONS: u32 = 7939;
pub const GL_QUERY_COUNTER_BITS: u32 = 34916;
pub const GL_QUERY_RESULT: u32 = 34918;
pub const GL_QUERY_RESULT_AVAILABLE: u32 = 34919;
pub const GL_NUM_EXTENSIONS: u32 = 33309;
pub const GL_TIMESTAMP: u32 = 36392;
pub const GL_QUERY_BUFFER: u32 = 37266;
pub const GL_QUERY_BUFFER_BINDING: u32 = 37267;
pub const GL_DEVICE_UUID_EXT: u32 = 38295;
pub const GL_UUID_SIZE_EXT: u32 = 16;
