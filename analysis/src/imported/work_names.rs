//! The names that the recorder gives to GPU work that is not a kernel. Imported work gets the same, so that it compares.

use trace_vocabulary::CopyDirection;

/// `api` is an API's title, such as `CUDA`.
pub fn copy_name(api: &str, direction: CopyDirection) -> String {
    format!("[{api} memcpy {direction}]")
}

pub fn fill_name(api: &str) -> String {
    format!("[{api} memset]")
}

/// CUDA's waits, in the order of CUPTI's codes.
pub const SYNC_KINDS: [&str; 5] =
    ["[CUDA sync]", "[CUDA event sync]", "[CUDA stream wait]", "[CUDA stream sync]", "[CUDA context sync]"];
