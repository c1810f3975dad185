/* Makes a benchmark's NVTX range two LTTng tracepoints. */
#define PEER
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "points.h"

static inline void nvtxRangePushA(const char *name) { lttng_ust_tracepoint(bench, push, (unsigned)(size_t)name); }
static inline void nvtxRangePop(void) { lttng_ust_tracepoint(bench, pop); }
