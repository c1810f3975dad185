/* The part of the real driver API that tests/gpu/workload.c uses. It is a part of driver.c.
 *
 * All work runs in turn on one clock, and a kernel is its name. STANDIN_NO_DEVICE makes it fail as the real driver does. */
#include <string.h>
#include <time.h>

#define DRIVER(name) CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_DRIVER_TRACE_CBID_##name
#define SUCCEED(effect) { effect; return CUDA_SUCCESS; }

static uint64_t gpu_is_free;
static int is_capturing, captured;

static uint64_t time_of_day(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

/* Gives the start of work that is queued now. */
static uint64_t queue(uint64_t duration) {
    uint64_t soonest = time_of_day() + 1000, start = gpu_is_free > soonest ? gpu_is_free : soonest;
    gpu_is_free = start + duration;
    return start;
}

#define PLACE(stream) .start = start, .end = gpu_is_free, .contextId = 1, .streamId = (uintptr_t)stream, .correlationId = last_correlation

/* The real one calls the injection library before it looks for a device. */
CUresult cuInit(unsigned flags) {
    if (!is_started) standin_init();
    return getenv("STANDIN_NO_DEVICE") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned shared, CUstream stream, void **parameters, void **extra) {
    const char *name = (const char *)function;
    call(DRIVER(cuLaunchKernel));
    if (is_capturing) SUCCEED(captured++)
    uint64_t start = queue(strstr(name, "spin") ? *(uint64_t *)parameters[0] : 2000);
    ADD(Kernel, .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = name, PLACE(stream), .gridX = gridX, .gridY = gridY, .gridZ = gridZ,
        .blockX = blockX, .blockY = blockY, .blockZ = blockZ, .registersPerThread = 16, .dynamicSharedMemory = shared);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    call(DRIVER(cuGraphLaunch));
    int is_whole = standin_profiler && standin_profiler->is_enabled(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    for (int node = 0; node < (is_whole ? 1 : captured); node++) {
        uint64_t start = queue(2000);
        if (is_whole) ADD(Graph, .kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE, PLACE(stream));
        else kernel("_Z4nodePf", 0, (uintptr_t)stream, start, gpu_is_free);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    uint64_t start = (call(DRIVER(cuMemcpyHtoDAsync_v2)), queue(2000));
    SUCCEED(ADD(Memcpy, .kind = CUPTI_ACTIVITY_KIND_MEMCPY, PLACE(stream), .bytes = bytes, .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE, .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE))
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    uint64_t start = (call(DRIVER(cuMemcpyDtoHAsync_v2)), queue(2000));
    SUCCEED(ADD(Memcpy, .kind = CUPTI_ACTIVITY_KIND_MEMCPY, PLACE(stream), .bytes = bytes, .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED))
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    uint64_t start = (call(DRIVER(cuMemsetD8Async)), queue(2000));
    SUCCEED(ADD(Memset, .kind = CUPTI_ACTIVITY_KIND_MEMSET, PLACE(stream), .bytes = bytes, .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE))
}

CUresult cuCtxSynchronize(void) {
    while (time_of_day() < gpu_is_free) usleep(200);
    SUCCEED(call(DRIVER(cuCtxSynchronize)))
}

/* CUPTI reports a query as a synchronisation. */
CUresult cuEventQuery(CUevent event) {
    uint64_t start = call(DRIVER(cuEventQuery));
    SUCCEED(ADD(Synchronisation, .kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, .type = CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE,
                .start = start, .end = start + 10, .contextId = 1, .correlationId = last_correlation))
}

/* Newer headers give this one another name. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent from, CUevent to) SUCCEED(*milliseconds = (*(uint64_t *)to - *(uint64_t *)from) / 1e6)
CUresult cuEventCreate(CUevent *event, unsigned flags) SUCCEED(*event = calloc(1, sizeof(uint64_t)))
CUresult cuEventRecord(CUevent event, CUstream stream) SUCCEED(*(uint64_t *)event = queue(0))
CUresult cuStreamCreate(CUstream *stream, unsigned flags) { static uintptr_t last = 12; SUCCEED(*stream = (CUstream)++last) }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) SUCCEED(is_capturing = 1)
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) SUCCEED(is_capturing = 0; *graph = NULL)
CUresult cuGraphInstantiateWithFlags(CUgraphExec *runnable, CUgraph graph, unsigned long long flags) SUCCEED(*runnable = NULL)
CUresult cuModuleLoadData(CUmodule *module, const void *text) SUCCEED(*module = (CUmodule)text)
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    *function = (CUfunction)name;
    return strstr((const char *)module, name) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads, size_t shared)
    SUCCEED(*blocks = SHARED_BYTES_IN_UNIT / (shared + 1024))
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) SUCCEED(*value = 2048)
CUresult cuGetErrorString(CUresult result, const char **text) SUCCEED(*text = "no CUDA-capable device is detected")
CUresult cuDriverGetVersion(int *version) SUCCEED(*version = CUDA_VERSION)
CUresult cuDeviceGet(CUdevice *device, int number) SUCCEED(*device = number)
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) SUCCEED(*context = NULL)
CUresult cuCtxSetCurrent(CUcontext context) SUCCEED()
CUresult cuMemAlloc(CUdeviceptr *memory, size_t bytes) SUCCEED(*memory = 0)
CUresult cuMemAllocHost(void **memory, size_t bytes) SUCCEED(*memory = NULL)
CUresult cuProfilerStart(void) SUCCEED(if (standin_profiler) standin_profiler->profile(1))
CUresult cuProfilerStop(void) SUCCEED(if (standin_profiler) standin_profiler->profile(0))
