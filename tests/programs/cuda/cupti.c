/* A stand-in for CUPTI, with the real headers' signatures. It aborts when a client breaks a documented rule.
 *
 * STANDIN_REFUSE=N makes subscribing fail with N. STANDIN_HOLD delivers nothing until a forced flush. GPU work is
 * delivered before its calls, and devices come last. In a buffer, each record comes after a word with its size. */
#include "records.h"
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc clients_clock;
static CUpti_CallbackFunc subscriber;
static uint64_t enabled;
static size_t dropped;
static int wants_launch, wants_profiler, wants_reset, wants_state, system_ids, owner;
static struct { uint8_t *bytes; size_t size, used; } buffers[3];
static struct profiler profiler;
static const char *driver_calls[2048];

static uint64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static uint64_t now(void) { return clients_clock ? clients_clock() : read_clock(CLOCK_REALTIME); }

static int is_enabled(CUpti_ActivityKind kind) { return enabled >> kind & 1; }

static void deliver(int which) {
    uint64_t start = read_clock(CLOCK_MONOTONIC);
    if (buffers[which].bytes) complete(NULL, 0, buffers[which].bytes, buffers[which].size, buffers[which].used);
    memset(&buffers[which], 0, sizeof *buffers);
    profiler.seconds_in_client += (read_clock(CLOCK_MONOTONIC) - start) * 1e-9;
}

static void add(const void *record, size_t size) {
    CUpti_ActivityKind kind = ((const CUpti_Activity *)record)->kind;
    int is_call = kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER;
    int which = kind == CUPTI_ACTIVITY_KIND_DEVICE ? 2 : is_call;
    size_t most, room = sizeof(uint64_t) + (size + 7) / 8 * 8;
    pthread_mutex_lock(&lock);
    if (is_enabled(kind) || kind == CUPTI_ACTIVITY_KIND_OVERHEAD) {
        if (buffers[which].used + room > buffers[which].size) {
            deliver(which);
            request(&buffers[which].bytes, &buffers[which].size, &most);
            assert((uintptr_t)buffers[which].bytes % ACTIVITY_RECORD_ALIGNMENT == 0);
        }
        uint64_t *head = (uint64_t *)(buffers[which].bytes + buffers[which].used);
        Call *copy = memcpy(head + 1, record, size);
        *head = room;
        /* Releases 12.6 to 13.0 can do this once a client has registered a clock. */
        if (clients_clock && kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ((Kernel *)copy)->start = ((Kernel *)copy)->end = 0;
        if (is_call && !system_ids) copy->threadId = (uint32_t)pthread_self();
        buffers[which].used += room;
    }
    pthread_mutex_unlock(&lock);
}

static void drop(size_t count) { __atomic_add_fetch(&dropped, count, __ATOMIC_SEQ_CST); }

static void before_reset(void) {
    CUpti_CallbackData data = {.callbackSite = CUPTI_API_ENTER};
    if (wants_reset) subscriber(NULL, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020, &data);
}

/* The runtime's function calls the driver's. */
static void profile(int starts) {
    CUpti_CallbackId outer = starts ? CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000 : CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStop_v4000;
    CUpti_CallbackId inner = starts ? CUPTI_DRIVER_TRACE_CBID_cuProfilerStart : CUPTI_DRIVER_TRACE_CBID_cuProfilerStop;
    for (int step = 0; step < 4 && wants_profiler; step++) {
        CUpti_CallbackData data = {.callbackSite = step < 2 ? CUPTI_API_ENTER : CUPTI_API_EXIT};
        subscriber(NULL, step % 3 ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API, step % 3 ? inner : outer, &data);
    }
}

static void enter_launch(uint32_t correlation) {
    for (int step = 0; step < 2 && wants_launch; step++) {
        CUpti_CallbackData data = {.callbackSite = step ? CUPTI_API_EXIT : CUPTI_API_ENTER, .correlationId = correlation};
        subscriber(NULL, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, &data);
    }
}

static void name_driver_call(uint32_t id, const char *name) { driver_calls[id] = name; }

static void fail(void) {
    enabled = 0;
    if (wants_state) subscriber(NULL, SINCE_12(CUPTI_CB_DOMAIN_STATE, 6), SINCE_12(CUPTI_CBID_STATE_FATAL_ERROR, 1), NULL);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
    if (getenv("STANDIN_REFUSE")) return atoi(getenv("STANDIN_REFUSE"));
    if (getenv("STANDIN_NO_DEVICE")) return CUPTI_ERROR_NOT_INITIALIZED;
    if (subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    profiler = (struct profiler){now, is_enabled, add, drop, before_reset, fail, profile, enter_launch, name_driver_call, 0};
    subscriber = callback, owner = getpid(), standin_profiler = &profiler, *handle = data;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    subscriber = NULL, wants_reset = wants_launch = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    wants_state |= enable && domain == SINCE_12(CUPTI_CB_DOMAIN_STATE, 6);
    wants_profiler |= enable && domain == CUPTI_CB_DOMAIN_RUNTIME_API && id == CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000;
    wants_launch |= enable && domain == CUPTI_CB_DOMAIN_RUNTIME_API && id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000;
    wants_reset |= enable && domain == CUPTI_CB_DOMAIN_RUNTIME_API && id == CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc requested, CUpti_BuffersCallbackCompleteFunc completed) {
    assert(!buffers[0].bytes && !buffers[1].bytes);
    request = requested, complete = completed;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    assert(!enabled);
    clients_clock = clock;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    assert(owner == getpid());
    pthread_mutex_lock(&lock);
    for (int which = 0; which < 3 && (flags || !getenv("STANDIN_HOLD")); which++) deliver(which);
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + ((uint64_t *)*record)[-1] : buffer + sizeof(uint64_t);
    if (next >= buffer + valid) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
#define NAME(api, function) \
    if (domain == CUPTI_CB_DOMAIN_##api##_API && id == CUPTI_##api##_TRACE_CBID_##function) *name = #function
    NAME(DRIVER, cuMemAlloc_v2);
    NAME(DRIVER, cuLaunchKernel);
    NAME(DRIVER, cuGraphLaunch);
    NAME(DRIVER, cuMemcpyHtoDAsync_v2);
    NAME(DRIVER, cuMemcpyDtoHAsync_v2);
    NAME(DRIVER, cuMemsetD8Async);
    NAME(DRIVER, cuCtxSynchronize);
    NAME(DRIVER, cuEventQuery);
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < 2048 && driver_calls[id]) *name = driver_calls[id];
    NAME(RUNTIME, cudaLaunchKernel_v7000);
    NAME(RUNTIME, cudaMemcpyAsync_v3020);
    NAME(RUNTIME, cudaMemsetAsync_v3020);
    NAME(RUNTIME, cudaGraphLaunch_v10000);
    NAME(RUNTIME, cudaStreamSynchronize_v3020);
    return CUPTI_SUCCESS;
}

#define SUCCEED(effect) { effect; return CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) SUCCEED(enabled |= 1ull << kind)
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) SUCCEED(enabled &= ~(1ull << kind))
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) SUCCEED(system_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM)
CUptiResult cuptiGetTimestamp(uint64_t *stamp) SUCCEED(*stamp = now())
CUptiResult cuptiGetResultString(CUptiResult result, const char **text) SUCCEED(*text = NULL)
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
    SUCCEED(*count = __atomic_exchange_n(&dropped, 0, __ATOMIC_SEQ_CST))
