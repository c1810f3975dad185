//! Our names for CUPTI's codes.

use super::generated::*;
use trace_vocabulary::{CopyDirection, MemoryKind};

/// A copy's direction and its name.
pub fn copy(kind: u8) -> (CopyDirection, &'static str) {
    match kind.into() {
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOD => (CopyDirection::HostToDevice, "[CUDA memcpy Host-to-Device]"),
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOH => (CopyDirection::DeviceToHost, "[CUDA memcpy Device-to-Host]"),
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOA => (CopyDirection::HostToArray, "[CUDA memcpy Host-to-Array]"),
        CUPTI_ACTIVITY_MEMCPY_KIND_ATOH => (CopyDirection::ArrayToHost, "[CUDA memcpy Array-to-Host]"),
        CUPTI_ACTIVITY_MEMCPY_KIND_ATOA => (CopyDirection::ArrayToArray, "[CUDA memcpy Array-to-Array]"),
        CUPTI_ACTIVITY_MEMCPY_KIND_ATOD => (CopyDirection::ArrayToDevice, "[CUDA memcpy Array-to-Device]"),
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOA => (CopyDirection::DeviceToArray, "[CUDA memcpy Device-to-Array]"),
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOD => (CopyDirection::DeviceToDevice, "[CUDA memcpy Device-to-Device]"),
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOH => (CopyDirection::HostToHost, "[CUDA memcpy Host-to-Host]"),
        CUPTI_ACTIVITY_MEMCPY_KIND_PTOP => (CopyDirection::PeerToPeer, "[CUDA memcpy Peer-to-Peer]"),
        _ => (CopyDirection::Unknown, "[CUDA memcpy Unknown]"),
    }
}

pub fn memory(kind: u32) -> MemoryKind {
    match kind {
        CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE => MemoryKind::Pageable,
        CUPTI_ACTIVITY_MEMORY_KIND_PINNED => MemoryKind::Pinned,
        CUPTI_ACTIVITY_MEMORY_KIND_DEVICE => MemoryKind::Device,
        CUPTI_ACTIVITY_MEMORY_KIND_ARRAY => MemoryKind::Array,
        CUPTI_ACTIVITY_MEMORY_KIND_MANAGED => MemoryKind::Managed,
        CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC => MemoryKind::DeviceStatic,
        CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC => MemoryKind::ManagedStatic,
        _ => MemoryKind::Unknown,
    }
}

pub fn synchronisation(kind: u32) -> &'static str {
    match kind {
        CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE => "[CUDA event sync]",
        CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT => "[CUDA stream wait]",
        CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE => "[CUDA stream sync]",
        CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE => "[CUDA context sync]",
        _ => "[CUDA sync]",
    }
}

/// A function's name, from CUPTI's. That has the runtime's version on the end, as in `cudaLaunchKernel_v7000`.
pub fn call(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    // The driver's `_v2` is part of a function's name.
    let bare = name[..name.len() - digits].strip_suffix(b"_v").filter(|_| digits >= 4);
    Some(bare.unwrap_or(name)).filter(|name| !name.is_empty()).unwrap_or(b"[unknown CUDA call]")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_runtimes_version_is_taken_off_a_name() {
        let names = ["cudaLaunchKernel_v7000", "cuMemAlloc_v2", "cudaMalloc3D_v3020", "cuMemsetD32", ""];
        let expected =
            ["cudaLaunchKernel", "cuMemAlloc_v2", "cudaMalloc3D", "cuMemsetD32", "[unknown CUDA call]"];
        assert_eq!(names.map(|name| super::call(name.as_bytes())), expected.map(str::as_bytes));
    }
}
