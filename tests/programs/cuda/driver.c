/* A stand-in for the CUDA driver. It does no work: it loads the injection library, and makes records. */
#include "records.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

struct profiler *standin_profiler;
static uint32_t last_correlation;
static __thread uint32_t tid;
static int is_started;
enum { SHARED_BYTES_IN_UNIT = 228 * 1024 };

#define ADD(type, ...) (standin_profiler ? standin_profiler->add(&(type){__VA_ARGS__}, sizeof(type)) : (void)0)
#define RUNTIME(name) CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_RUNTIME_TRACE_CBID_##name

static uint64_t now(void) { return standin_profiler ? standin_profiler->now() : 0; }

/* Makes a call, and gives its start. */
static uint64_t call(CUpti_ActivityKind kind, CUpti_CallbackId id) {
    uint64_t start = now();
    tid = tid ? tid : (uint32_t)gettid();
    ADD(Call, .kind = kind, .cbid = id, .start = start, .end = now(), .processId = 1, .threadId = tid, .correlationId = ++last_correlation);
    return start;
}

static void kernel(const char *name, int device, int stream, uint64_t start, uint64_t end) {
    ADD(Kernel, .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = name, .start = start, .end = end, .deviceId = device,
        .contextId = 1 + device, .streamId = stream, .gridX = 80, .gridY = 2, .gridZ = 1, .blockX = 128, .blockY = 1, .blockZ = 3,
        .registersPerThread = 32, .staticSharedMemory = 1000, .dynamicSharedMemory = 2000, .correlationId = last_correlation);
}

static void inject(void) {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    is_started = 1;
    if (path && ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))() != 1) abort();
}

/* Its two GPUs have the sizes of an H100. */
void standin_init(void) {
    inject();
    for (int id = 0; id < 2; id++)
        ADD(Device, .kind = CUPTI_ACTIVITY_KIND_DEVICE, .id = id, .name = "Stand-in GPU", .uuid = {{1 + id}}, .computeCapabilityMajor = 9,
            .numMultiprocessors = 132, .maxWarpsPerMultiprocessor = 64, .maxBlocksPerMultiprocessor = 32,
            .maxRegistersPerMultiprocessor = 65536, .maxSharedMemoryPerMultiprocessor = SHARED_BYTES_IN_UNIT);
    call(CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2);
}

void standin_launch(const char *name, int device, int stream, long delay, long duration) {
    if (standin_profiler) standin_profiler->enter_launch(last_correlation + 1);
    uint64_t start = call(RUNTIME(cudaLaunchKernel_v7000)) + delay;
    /* A kernel that never ends is never reported. */
    if (duration >= 0) kernel(name, device, stream, start, start + duration);
}

#define MEMORY(size) .bytes = size, .start = start + 1000, .end = start + 3000, .contextId = 1, .streamId = 7, .correlationId = last_correlation

void standin_memory(void) {
    uint64_t start = call(RUNTIME(cudaMemcpyAsync_v3020));
    ADD(Memcpy, .kind = CUPTI_ACTIVITY_KIND_MEMCPY, MEMORY(4000000), .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
        .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE, .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
    start = call(RUNTIME(cudaMemcpyAsync_v3020));
    ADD(Memcpy, .kind = CUPTI_ACTIVITY_KIND_MEMCPY, MEMORY(500), .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
        .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED);
    start = call(RUNTIME(cudaMemcpyAsync_v3020));
    ADD(PeerMemcpy, .kind = CUPTI_ACTIVITY_KIND_MEMCPY2, MEMORY(600), .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
        .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, .dstDeviceId = 1);
    start = call(RUNTIME(cudaMemsetAsync_v3020));
    ADD(Memset, .kind = CUPTI_ACTIVITY_KIND_MEMSET, MEMORY(700), .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
}

/* It takes 4 ms from pageable memory, and a quarter of that from pinned. */
void standin_upload(int is_pinned) {
    uint64_t start = call(RUNTIME(cudaMemcpyAsync_v3020)), length = is_pinned ? 1000000 : 4000000;
    ADD(Memcpy, .kind = CUPTI_ACTIVITY_KIND_MEMCPY, .bytes = 24000000, .start = start, .end = start + length, .contextId = 1, .streamId = 7,
        .correlationId = last_correlation, .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        .srcKind = is_pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
    usleep(length / 1000);
}

void standin_graph(void) {
    uint64_t start = call(RUNTIME(cudaGraphLaunch_v10000)) + 1000;
    if (standin_profiler && standin_profiler->is_enabled(CUPTI_ACTIVITY_KIND_GRAPH_TRACE))
        ADD(Graph, .kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE, .start = start, .end = start + 300, .graphId = 5, .contextId = 1,
            .streamId = 7, .correlationId = last_correlation);
    else
        for (int node = 0; node < 3; node++) kernel("node", 0, 7, start + 100 * node, start + 100 * node + 100);
}

/* A kernel that has not finished, one whose call is never reported, a strange record, and five dropped ones. */
void standin_oddities(void) {
    kernel("unfinished", 0, 7, 0, 0);
    last_correlation++;
    uint64_t start = now();
    kernel(NULL, 0, 7, start, start + 100);
    ADD(Call, .kind = CUPTI_ACTIVITY_KIND_OVERHEAD);
    if (standin_profiler) standin_profiler->drop(5);
}

void standin_synchronize(void) {
    usleep(2000);
    uint64_t start = call(RUNTIME(cudaStreamSynchronize_v3020));
    ADD(Synchronisation, .kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, .type = CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE,
        .start = start, .end = start + 10, .contextId = 1, .streamId = 7, .correlationId = last_correlation);
}

void standin_reset(void) {
    if (standin_profiler) standin_profiler->before_reset();
}

#include "api.h"
#include "replay.h"
