//! The tables, and what their codes mean. This is the only file that knows which API has which of Nsight's tables.
//!
//! The events of any other API go in the `OTHER_` tables, which are ours and have a column for the source.

use crate::imported::work_names::SYNC_KINDS;
use trace_format::Class;
use trace_vocabulary::{Api, ArgKey, AttributeKey, CopyDirection, MemoryKind};

/// A column is an integer unless it says otherwise. Nsight does not have `isOpen`, which is set when the event had not
/// ended by `end`.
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

macro_rules! call {
    ($more:literal) => {
        concat!(
            "start, end, eventClass, globalTid, correlationId, nameId, returnValue, nestingLevel, \
             callchainId, isOpen",
            $more
        )
    };
}

const CALL: &str = call!("");
/// `textId` is the name again, for a debug group.
const WORKLOAD: &str = work!("nameId, kindId, bytes, args TEXT, textId");
const GROUP: &str = "start, end, globalTid, nameId, textId, eventClass, id, correlationId";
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
    "id, name TEXT, uuid TEXT, busLocation TEXT, smCount, totalMemory, chipName TEXT, memoryBandwidth, \
     computeMajor, computeMinor, maxWarpsPerSm, maxBlocksPerSm, maxRegistersPerSm, maxShmemPerSm",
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
         localMemoryTotal, gridId, sharedMemoryExecuted, graphNodeId, graphId, greenContextId"
    ),
);
pub const COPIES: Table = table(
    "CUPTI_ACTIVITY_KIND_MEMCPY",
    work!("bytes, copyKind, srcKind, dstKind, srcDeviceId, dstDeviceId, graphNodeId, greenContextId"),
);
pub const FILLS: Table =
    table("CUPTI_ACTIVITY_KIND_MEMSET", work!("bytes, memKind, value, graphNodeId, greenContextId"));
pub const GRAPHS: Table =
    table("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", work!("graphId, graphExecId, greenContextId"));
pub const SYNCS: Table =
    table("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", work!("syncType, eventId, greenContextId"));
const CUDA_CALLS: Table = table("CUPTI_ACTIVITY_KIND_RUNTIME", CALL);
pub const CALL_CHAINS: Table = table("OSRT_CALLCHAINS", CHAIN);
/// `weightNs` is ours: the CPU time that the sample stands for, or null where the sampling rate gives that.
pub const SAMPLES: Table =
    table("COMPOSITE_EVENTS", "id, start, globalTid, cpuCycles, cpu, threadState, weightNs");
pub const SAMPLE_CHAINS: Table = table("SAMPLING_CALLCHAINS", CHAIN);
pub const SWITCHES: Table = table("SCHED_EVENTS", "start, cpu, isSchedIn, globalTid, threadState");
pub const FRAMES: Table = table("FRAMES", "start, end, globalPid, apiId, surface, isOpen");
pub const COUNTERS: Table = table("COUNTERS", "start, end, globalTid, nameId, value, unitId, deviceId");
pub const LOSSES: Table = table("LOST_EVENTS", "start, end, globalTid, sourceId, causeId, count");

pub const OTHER_CALLS: Table = table("OTHER_API_CALLS", call!(", sourceId, args TEXT"));
/// Ranges and marks. `kindCode` and `classCode` are the codes of the trace format, and `trackId` is the track's name.
pub const OTHER_RANGES: Table = table(
    "OTHER_API_RANGES",
    "start, end, globalTid, sourceId, nameId, domainId, trackId, kindCode, classCode, isOpen, args TEXT",
);
pub const OTHER_WORK: Table =
    table("OTHER_API_WORKLOAD", work!("nameId, kindId, bytes, args TEXT, sourceId, classCode"));
/// The attributes of each source, as a JSON object. They include its API's description.
pub const SOURCES: Table = table("SOURCES", "name TEXT, attributes TEXT");

/// The API whose work is in `KERNELS`, `COPIES`, `FILLS`, `GRAPHS` and `SYNCS`.
pub const CUPTI_API: Api = Api::Cuda;
/// The API whose ranges and marks are in `NVTX`.
pub const NVTX_API: Api = Api::Nvtx;
/// The only one of Nsight's tables of calls whose `callchainId` refers to `CALL_CHAINS`.
pub const BLOCKING_CALLS: Table = table("OSRT_API", CALL);

/// By API: the table of its calls, and their `eventClass`.
pub const CALLS: [(Api, Table, u8); 5] = [
    (Api::Cuda, CUDA_CALLS, 0),
    (Api::OpenCl, table("OPENCL_API", CALL), 98),
    (Api::OpenGl, table("OPENGL_API", CALL), 2),
    (Api::Vulkan, table("VULKAN_API", CALL), 53),
    (Api::Osrt, BLOCKING_CALLS, 27),
];
pub const WORKLOADS: [(Api, Table); 3] = [
    (Api::OpenCl, table("OPENCL_WORKLOAD", WORKLOAD)),
    (Api::OpenGl, table("OPENGL_WORKLOAD", WORKLOAD)),
    (Api::Vulkan, table("VULKAN_WORKLOAD", WORKLOAD)),
];
pub const GROUPS: [(Api, Table); 2] =
    [(Api::OpenGl, OPENGL_GROUPS), (Api::Vulkan, table("VULKAN_DEBUG_API", GROUP))];
pub const OPENGL_GROUPS: Table = table("KHR_DEBUG_EVENTS", GROUP);
/// The `eventClass` of its rows that are in CPU time, and of those in GPU time.
pub const CPU_GROUP_CLASS: i64 = 62;
pub const GPU_GROUP_CLASS: i64 = 63;
/// In a table of calls, rows of these classes only mark where the tracing of an API starts and finishes.
pub const MARKER_CLASSES: [i64; 8] = [8, 9, 10, 11, 31, 32, 55, 56];

/// Nsight's own messages, and the time that it took itself. They are only read.
pub const DIAGNOSTICS: Table = table("DIAGNOSTIC_EVENT", "");
pub const OVERHEAD: Table = table("PROFILER_OVERHEAD", "");

/// The table and the `eventClass` of a call. `None` if Nsight has no table for its source.
pub fn table_of_call(source: &str, function: &str) -> Option<(Table, u8)> {
    const DRIVER_CLASS: u8 = 1;
    let &(api, table, class) = CALLS.iter().find(|(api, ..)| api.name() == source)?;
    Some((table, if api == Api::Cuda && !function.starts_with("cuda") { DRIVER_CLASS } else { class }))
}

/// The name that the recorder gives to the rows of `GRAPHS`.
pub const GRAPH_NAME: &str = "[CUDA graph]";

/// What to say of a database with no events.
pub const NO_EVENTS_ADVICE: &str = "its CUDA, NVTX, OS runtime, graphics and CPU tables are missing or empty\n\
     capture again with `-t cuda,nvtx`";

/// The columns of `GPUS` after the UUID, in order, and the attributes that they hold.
pub const GPU_ATTRIBUTES: [(&str, AttributeKey); 11] = [
    ("busLocation", AttributeKey::PciAddress),
    ("smCount", AttributeKey::ComputeUnits),
    ("totalMemory", AttributeKey::MemoryBytes),
    ("chipName", AttributeKey::Chip),
    ("memoryBandwidth", AttributeKey::MemoryBytesPerSecond),
    ("computeMajor", AttributeKey::ComputeMajor),
    ("computeMinor", AttributeKey::ComputeMinor),
    ("maxWarpsPerSm", AttributeKey::WarpsPerUnit),
    ("maxBlocksPerSm", AttributeKey::BlocksPerUnit),
    ("maxRegistersPerSm", AttributeKey::RegistersPerUnit),
    ("maxShmemPerSm", AttributeKey::SharedBytesPerUnit),
];

/// Of `NVTX_EVENTS`.
pub const EVENT_TYPES: [(i64, Class); 3] =
    [(34, Class::PLAIN), (59, Class::PUSH_POP), (60, Class::START_END)];
pub const THREAD_NAMING: i64 = 39;
pub const DOMAIN_NAMING: i64 = 75;

/// Of `SCHED_EVENTS`: a thread that leaves its CPU in the first state was preempted.
pub const STILL_RUNNING: i64 = 1;
pub const SLEEPING: i64 = 2;
/// Nsight does not have this one. The thread went into a state from a later version of our format.
pub const UNKNOWN_STATE: i64 = -1;

/// Each of these is indexed by its code.
pub const COPY_KINDS: [CopyDirection; 14] = {
    use CopyDirection::*;
    [
        Unknown,
        HostToDevice,
        DeviceToHost,
        HostToArray,
        ArrayToHost,
        ArrayToArray,
        ArrayToDevice,
        DeviceToArray,
        DeviceToDevice,
        HostToHost,
        PeerToPeer,
        UnifiedHostToDevice,
        UnifiedDeviceToHost,
        UnifiedDeviceToDevice,
    ]
};
pub const MEMORY_KINDS: [MemoryKind; 8] = {
    use MemoryKind::*;
    [Pageable, Pinned, Device, Array, Managed, DeviceStatic, ManagedStatic, Unknown]
};

const ENUM: &str = "id INTEGER PRIMARY KEY, name TEXT, label TEXT";

/// The tables that say what those codes mean. Each has the start of its names, their ends, and its labels.
pub fn enums() -> [(Table, &'static str, &'static str, Vec<&'static str>); 3] {
    [
        (
            table("ENUM_CUDA_MEMCPY_OPER", ENUM),
            "CUDA_MEMCPY_KIND_",
            "UNKNOWN HTOD DTOH HTOA ATOH ATOA ATOD DTOA DTOD HTOH PTOP UVM_HTOD UVM_DTOH UVM_DTOD",
            COPY_KINDS.map(CopyDirection::name).into(),
        ),
        (
            table("ENUM_CUDA_MEM_KIND", ENUM),
            "CUDA_MEMOPR_MEMORY_KIND_",
            "PAGEABLE PINNED DEVICE ARRAY MANAGED DEVICE_STATIC MANAGED_STATIC UNKNOWN",
            MEMORY_KINDS.map(MemoryKind::name).into(),
        ),
        (
            table("ENUM_CUPTI_SYNC_TYPE", ENUM),
            "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_",
            "UNKNOWN EVENT_SYNCHRONIZE STREAM_WAIT_EVENT STREAM_SYNCHRONIZE CONTEXT_SYNCHRONIZE",
            SYNC_KINDS.into(),
        ),
    ]
}

/// The kernel's own arguments, as ours (a key and an item) and as columns.
pub const KERNEL_SHAPE: [(ArgKey, u8, &str); 9] = [
    (ArgKey::Registers, 0, "registersPerThread"),
    (ArgKey::Grid, 1, "gridX"),
    (ArgKey::Grid, 2, "gridY"),
    (ArgKey::Grid, 3, "gridZ"),
    (ArgKey::Block, 1, "blockX"),
    (ArgKey::Block, 2, "blockY"),
    (ArgKey::Block, 3, "blockZ"),
    (ArgKey::StaticShared, 0, "staticSharedMemory"),
    (ArgKey::DynamicShared, 0, "dynamicSharedMemory"),
];

/// The bits of a `globalTid` that hold the tid, and above them as many for the pid.
pub const ID_BITS: u32 = 24;

pub fn global_id(pid: u32, tid: u32) -> i64 {
    1 << (2 * ID_BITS) | i64::from(pid) << ID_BITS | i64::from(tid)
}
