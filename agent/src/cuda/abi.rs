//! Every number that we take from CUPTI's headers.
//!
//! A test compiles each trailing comment against the 11.x, 12.x and 13.x headers, and asserts that it has the
//! value beside it. `Kernel` and the like stand for that version's newest struct. Records only ever grow at
//! their end, so we read a prefix and let CUPTI step to the next.

pub const SUCCESS: u32 = 0; // CUPTI_SUCCESS
pub const NO_MORE_RECORDS: u32 = 12; // CUPTI_ERROR_MAX_LIMIT_REACHED
pub const NOT_INITIALIZED: u32 = 15; // CUPTI_ERROR_NOT_INITIALIZED
pub const INSUFFICIENT_PRIVILEGES: u32 = 35; // CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
pub const MULTIPLE_SUBSCRIBERS: u32 = 39; // CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
pub const FLUSH_FORCED: u32 = 1; // CUPTI_ACTIVITY_FLAG_FLUSH_FORCED
pub const DEFAULT_THREAD_IDS: u32 = 0; // CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT
pub const SYSTEM_THREAD_IDS: u32 = 1; // CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM
pub const DRIVER_DOMAIN: u32 = 1; // CUPTI_CB_DOMAIN_DRIVER_API
pub const RUNTIME_DOMAIN: u32 = 2; // CUPTI_CB_DOMAIN_RUNTIME_API
pub const STATE_DOMAIN: u32 = 6; // SINCE_12(CUPTI_CB_DOMAIN_STATE, 6)
pub const FATAL_ERROR: u32 = 1; // SINCE_12(CUPTI_CBID_STATE_FATAL_ERROR, 1)
pub const GET_DEVICE: u32 = 17; // CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020
pub const GET_CONTEXT: u32 = 304; // CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent
pub const GET_CONTEXT_STATE: u32 = 392; // CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState
pub const GET_KERNEL_ATTRIBUTE: u32 = 686; // SINCE_12(CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute, 686)
pub const DEVICE_RESET: u32 = 164; // CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020
pub const RUNTIME_PROFILER_START: u32 = 171; // CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000
pub const RUNTIME_PROFILER_STOP: u32 = 172; // CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStop_v4000
pub const DRIVER_PROFILER_START: u32 = 308; // CUPTI_DRIVER_TRACE_CBID_cuProfilerStart
pub const DRIVER_PROFILER_STOP: u32 = 309; // CUPTI_DRIVER_TRACE_CBID_cuProfilerStop
pub const CALLBACK_SITE: usize = 0; // offsetof(CUpti_CallbackData, callbackSite)
pub const ENTER: u32 = 0; // CUPTI_API_ENTER
pub const ALIGNMENT: usize = 8; // ACTIVITY_RECORD_ALIGNMENT
pub const NO_ID: u32 = 0xffffffff; // CUPTI_SYNCHRONIZATION_INVALID_VALUE

pub const COPY: u32 = 1; // CUPTI_ACTIVITY_KIND_MEMCPY
pub const FILL: u32 = 2; // CUPTI_ACTIVITY_KIND_MEMSET
pub const SERIAL_KERNEL: u32 = 3; // CUPTI_ACTIVITY_KIND_KERNEL
pub const DRIVER: u32 = 4; // CUPTI_ACTIVITY_KIND_DRIVER
pub const RUNTIME: u32 = 5; // CUPTI_ACTIVITY_KIND_RUNTIME
pub const DEVICE: u32 = 8; // CUPTI_ACTIVITY_KIND_DEVICE
pub const KERNEL: u32 = 10; // CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
pub const PEER_COPY: u32 = 22; // CUPTI_ACTIVITY_KIND_MEMCPY2
pub const SYNC: u32 = 38; // CUPTI_ACTIVITY_KIND_SYNCHRONIZATION
pub const GRAPH: u32 = 51; // CUPTI_ACTIVITY_KIND_GRAPH_TRACE

pub const CALL_ID: usize = 4; // offsetof(Call, cbid)
pub const CALL_START: usize = 8; // offsetof(Call, start)
pub const CALL_END: usize = 16; // offsetof(Call, end)
pub const CALL_THREAD: usize = 28; // offsetof(Call, threadId)
pub const CALL_CORRELATION: usize = 32; // offsetof(Call, correlationId)
pub const CALL_RESULT: usize = 36; // offsetof(Call, returnValue)

pub const KERNEL_REGISTERS: usize = 6; // offsetof(Kernel, registersPerThread)
pub const KERNEL_START: usize = 16; // offsetof(Kernel, start)
pub const KERNEL_END: usize = 24; // offsetof(Kernel, end)
pub const KERNEL_DEVICE: usize = 40; // offsetof(Kernel, deviceId)
pub const KERNEL_CONTEXT: usize = 44; // offsetof(Kernel, contextId)
pub const KERNEL_STREAM: usize = 48; // offsetof(Kernel, streamId)
pub const KERNEL_GRID: usize = 52; // THREE(Kernel, gridX, gridY, gridZ)
pub const KERNEL_BLOCK: usize = 64; // THREE(Kernel, blockX, blockY, blockZ)
pub const KERNEL_STATIC_SHARED: usize = 76; // offsetof(Kernel, staticSharedMemory)
pub const KERNEL_DYNAMIC_SHARED: usize = 80; // offsetof(Kernel, dynamicSharedMemory)
pub const KERNEL_CORRELATION: usize = 92; // offsetof(Kernel, correlationId)
pub const KERNEL_NAME: usize = 104; // offsetof(Kernel, name)

pub const MEMORY_BYTES: usize = 8; // IN_MEMORY_RECORDS(bytes)
pub const MEMORY_START: usize = 16; // IN_MEMORY_RECORDS(start)
pub const MEMORY_END: usize = 24; // IN_MEMORY_RECORDS(end)
pub const MEMORY_DEVICE: usize = 32; // IN_MEMORY_RECORDS(deviceId)
pub const MEMORY_CONTEXT: usize = 36; // IN_MEMORY_RECORDS(contextId)
pub const MEMORY_STREAM: usize = 40; // IN_MEMORY_RECORDS(streamId)
pub const COPY_DIRECTION: usize = 4; // IN_BOTH(Copy, PeerCopy, copyKind)
pub const COPY_SOURCE: usize = 5; // IN_BOTH(Copy, PeerCopy, srcKind)
pub const COPY_DESTINATION: usize = 6; // IN_BOTH(Copy, PeerCopy, dstKind)
pub const MEMORY_CORRELATION: usize = 44; // IN_BOTH(Copy, Fill, correlationId)
pub const PEER_CORRELATION: usize = 60; // offsetof(PeerCopy, correlationId)
pub const FILL_MEMORY: usize = 50; // offsetof(Fill, memoryKind)

pub const SYNC_TYPE: usize = 4; // offsetof(Sync, type)
pub const SYNC_START: usize = 8; // offsetof(Sync, start)
pub const SYNC_END: usize = 16; // offsetof(Sync, end)
pub const SYNC_CORRELATION: usize = 24; // offsetof(Sync, correlationId)
pub const SYNC_CONTEXT: usize = 28; // offsetof(Sync, contextId)
pub const SYNC_STREAM: usize = 32; // offsetof(Sync, streamId)

pub const GRAPH_CORRELATION: usize = 4; // offsetof(Graph, correlationId)
pub const GRAPH_START: usize = 8; // offsetof(Graph, start)
pub const GRAPH_END: usize = 16; // offsetof(Graph, end)
pub const GRAPH_DEVICE: usize = 24; // offsetof(Graph, deviceId)
pub const GRAPH_ID: usize = 28; // offsetof(Graph, graphId)
pub const GRAPH_CONTEXT: usize = 32; // offsetof(Graph, contextId)
pub const GRAPH_STREAM: usize = 36; // offsetof(Graph, streamId)

pub const DEVICE_ID: usize = 112; // offsetof(Device, id)
pub const DEVICE_UUID: usize = 120; // offsetof(Device, uuid)
pub const DEVICE_NAME: usize = 136; // offsetof(Device, name)

/// The names of a copy's direction, by its code.
pub fn copy_name(code: u8) -> &'static str {
    match code {
        1 => "[CUDA memcpy Host-to-Device]",   // CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
        2 => "[CUDA memcpy Device-to-Host]",   // CUPTI_ACTIVITY_MEMCPY_KIND_DTOH
        3 => "[CUDA memcpy Host-to-Array]",    // CUPTI_ACTIVITY_MEMCPY_KIND_HTOA
        4 => "[CUDA memcpy Array-to-Host]",    // CUPTI_ACTIVITY_MEMCPY_KIND_ATOH
        5 => "[CUDA memcpy Array-to-Array]",   // CUPTI_ACTIVITY_MEMCPY_KIND_ATOA
        6 => "[CUDA memcpy Array-to-Device]",  // CUPTI_ACTIVITY_MEMCPY_KIND_ATOD
        7 => "[CUDA memcpy Device-to-Array]",  // CUPTI_ACTIVITY_MEMCPY_KIND_DTOA
        8 => "[CUDA memcpy Device-to-Device]", // CUPTI_ACTIVITY_MEMCPY_KIND_DTOD
        9 => "[CUDA memcpy Host-to-Host]",     // CUPTI_ACTIVITY_MEMCPY_KIND_HTOH
        10 => "[CUDA memcpy Peer-to-Peer]",    // CUPTI_ACTIVITY_MEMCPY_KIND_PTOP
        _ => "[CUDA memcpy Unknown]",
    }
}

pub fn memory_name(code: u16) -> &'static str {
    match code {
        1 => "Pageable",       // CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE
        2 => "Pinned",         // CUPTI_ACTIVITY_MEMORY_KIND_PINNED
        3 => "Device",         // CUPTI_ACTIVITY_MEMORY_KIND_DEVICE
        4 => "Array",          // CUPTI_ACTIVITY_MEMORY_KIND_ARRAY
        5 => "Managed",        // CUPTI_ACTIVITY_MEMORY_KIND_MANAGED
        6 => "Device Static",  // CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC
        7 => "Managed Static", // CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC
        _ => "Unknown",
    }
}

pub fn sync_name(code: u32) -> &'static str {
    match code {
        1 => "[CUDA event sync]",   // CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE
        2 => "[CUDA stream wait]",  // CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT
        3 => "[CUDA stream sync]",  // CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE
        4 => "[CUDA context sync]", // CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE
        _ => "[CUDA sync]",
    }
}
