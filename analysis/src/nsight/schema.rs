//! The tables, and what their codes mean.

use trace_format::Class;

/// A column is an integer unless it says otherwise. `isOpen` is ours: the event had not ended by `end`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Table {
    pub name: &'static str,
    pub columns: &'static str,
}

const fn table(name: &'static str, columns: &'static str) -> Table {
    Table { name, columns }
}

macro_rules! work {
    ($more:literal) => {
        concat!("start, end, deviceId, contextId, streamId, correlationId, globalPid, isOpen, ", $more)
    };
}

const CALL: &str = "start, end, eventClass, globalTid, correlationId, nameId, returnValue, nestingLevel, callchainId, isOpen";
const WORKLOAD: &str = work!("nameId, kindId, bytes, args TEXT");
const GROUP: &str = "start, end, globalTid, nameId";
const CHAIN: &str = "id, symbol, module, originalIP, stackDepth";

pub const STRINGS: Table = table("StringIds", "id INTEGER PRIMARY KEY, value TEXT");
pub const PROCESSES: Table = table("PROCESSES", "globalPid, pid, name TEXT, host TEXT, rank");
pub const THREADS: Table = table("ThreadNames", "nameId, priority, globalTid");
pub const START_TIME: Table = table("TARGET_INFO_SESSION_START_TIME", "utcEpochNs, systemClockNs");
pub const DETAILS: Table = table("ANALYSIS_DETAILS", "globalVid, duration, startTime, stopTime");
pub const EXPORT_FACTS: Table = table("META_DATA_EXPORT", "name TEXT, value TEXT");
pub const CAPTURE_FACTS: Table = table("META_DATA_CAPTURE", "name TEXT, value TEXT");
pub const GPUS: Table = table(
    "TARGET_INFO_GPU",
    "id, name TEXT, uuid TEXT, busLocation TEXT, smCount, totalMemory, chipName TEXT, memoryBandwidth",
);
pub const CUDA_DEVICES: Table = table("TARGET_INFO_CUDA_DEVICE", "gpuId, cudaId, pid");
pub const NVTX: Table = table(
    "NVTX_EVENTS",
    "start, end, eventType, category, color, text TEXT, globalTid, domainId, uint64Value, int64Value, \
     doubleValue REAL, jsonText TEXT, rangeId, endGlobalTid, textId, uint32Value, int32Value, floatValue REAL, \
     jsonTextId, binaryData TEXT",
);
pub const KERNELS: Table = table(
    "CUPTI_ACTIVITY_KIND_KERNEL",
    work!(
        "demangledName, shortName, registersPerThread, gridX, gridY, gridZ, blockX, blockY, blockZ, \
         staticSharedMemory, dynamicSharedMemory, mangledName, launchType, cacheConfig, localMemoryPerThread, \
         localMemoryTotal, gridId, sharedMemoryExecuted, graphNodeId, graphId"
    ),
);
pub const COPIES: Table = table(
    "CUPTI_ACTIVITY_KIND_MEMCPY",
    work!("bytes, copyKind, srcKind, dstKind, srcDeviceId, dstDeviceId, graphNodeId"),
);
pub const FILLS: Table = table("CUPTI_ACTIVITY_KIND_MEMSET", work!("bytes, memKind, value, graphNodeId"));
pub const GRAPHS: Table = table("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", work!("graphId, graphExecId"));
pub const SYNCS: Table = table("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", work!("syncType, eventId"));
const CUDA_CALLS: Table = table("CUPTI_ACTIVITY_KIND_RUNTIME", CALL);
pub const CALL_CHAINS: Table = table("OSRT_CALLCHAINS", CHAIN);
/// `weightNs` is ours: the CPU time that the sample stands for, or null where the sampling rate gives that.
pub const SAMPLES: Table =
    table("COMPOSITE_EVENTS", "id, start, globalTid, cpuCycles, cpu, threadState, weightNs");
pub const SAMPLE_CHAINS: Table = table("SAMPLING_CALLCHAINS", CHAIN);
pub const SWITCHES: Table = table("SCHED_EVENTS", "start, cpu, isSchedIn, globalTid, threadState");
pub const FRAMES: Table = table("FRAMES", "start, end, globalPid, apiId, surface, isOpen");
pub const COUNTERS: Table = table("COUNTERS", "start, end, globalTid, nameId, value");
pub const LOSSES: Table = table("LOST_EVENTS", "start, end, globalTid, sourceId, causeId, count");

/// By source: the table of its calls, and their `eventClass`.
pub const CALLS: [(&str, Table, u8); 5] = [
    ("cuda", CUDA_CALLS, 0),
    ("opencl", table("OPENCL_API", CALL), 98),
    ("opengl", table("OPENGL_API", CALL), 2),
    ("vulkan", table("VULKAN_API", CALL), 53),
    ("osrt", table("OSRT_API", CALL), 27),
];
pub const WORKLOADS: [(&str, Table); 3] = [
    ("opencl", table("OPENCL_WORKLOAD", WORKLOAD)),
    ("opengl", table("OPENGL_WORKLOAD", WORKLOAD)),
    ("vulkan", table("VULKAN_WORKLOAD", WORKLOAD)),
];
pub const GROUPS: [(&str, Table); 2] =
    [("opengl", table("KHR_DEBUG_EVENTS", GROUP)), ("vulkan", table("VULKAN_DEBUG_API", GROUP))];

/// Of `NVTX_EVENTS`.
pub const EVENT_TYPES: [(i64, Class); 3] =
    [(34, Class::PLAIN), (59, Class::PUSH_POP), (60, Class::START_END)];
pub const THREAD_NAMING: i64 = 39;
pub const DOMAIN_NAMING: i64 = 75;

/// Of `SCHED_EVENTS`: a thread that leaves its CPU in the first state was preempted.
pub const STILL_RUNNING: i64 = 1;
pub const SLEEPING: i64 = 2;

/// Each of these is indexed by its code.
pub const COPY_KINDS: [&str; 14] = [
    "Unknown",
    "Host-to-Device",
    "Device-to-Host",
    "Host-to-Array",
    "Array-to-Host",
    "Array-to-Array",
    "Array-to-Device",
    "Device-to-Array",
    "Device-to-Device",
    "Host-to-Host",
    "Peer-to-Peer",
    "Unified Host-to-Device",
    "Unified Device-to-Host",
    "Unified Device-to-Device",
];
pub const MEMORY_KINDS: [&str; 8] =
    ["Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static", "Unknown"];
pub const SYNC_KINDS: [&str; 5] =
    ["[CUDA sync]", "[CUDA event sync]", "[CUDA stream wait]", "[CUDA stream sync]", "[CUDA context sync]"];

const ENUM: &str = "id INTEGER PRIMARY KEY, name TEXT, label TEXT";
pub const ENUMS: [(Table, &[&str]); 3] = [
    (table("ENUM_CUDA_MEMCPY_OPER", ENUM), &COPY_KINDS),
    (table("ENUM_CUDA_MEM_KIND", ENUM), &MEMORY_KINDS),
    (table("ENUM_CUPTI_SYNC_TYPE", ENUM), &SYNC_KINDS),
];

/// The kernel's own arguments, as ours (a key and an item) and as columns.
pub const KERNEL_SHAPE: [(&str, u8, &str); 9] = [
    ("registers", 0, "registersPerThread"),
    ("grid", 1, "gridX"),
    ("grid", 2, "gridY"),
    ("grid", 3, "gridZ"),
    ("block", 1, "blockX"),
    ("block", 2, "blockY"),
    ("block", 3, "blockZ"),
    ("static_shared_bytes", 0, "staticSharedMemory"),
    ("dynamic_shared_bytes", 0, "dynamicSharedMemory"),
];

/// The bits of a `globalTid` that hold the tid, and above them as many for the pid.
pub const ID_BITS: u32 = 24;

pub fn global_id(pid: u32, tid: u32) -> i64 {
    1 << (2 * ID_BITS) | i64::from(pid) << ID_BITS | i64::from(tid)
}
