/* The newest record structs of the CUPTI headers in use, and what the two stand-in libraries share. */
#include <cupti.h>
#include <stddef.h>

#if CUPTI_API_VERSION < 19
#define SINCE_12(constant, otherwise) otherwise
typedef CUpti_ActivityKernel8 Kernel;
typedef CUpti_ActivityMemcpy5 Copy;
typedef CUpti_ActivityMemcpyPtoP4 PeerCopy;
typedef CUpti_ActivityMemset4 Fill;
typedef CUpti_ActivitySynchronization Sync;
typedef CUpti_ActivityGraphTrace Graph;
typedef CUpti_ActivityDevice4 Device;
#elif CUPTI_API_VERSION < 130000
typedef CUpti_ActivityKernel9 Kernel;
typedef CUpti_ActivityMemcpy6 Copy;
typedef CUpti_ActivityMemcpyPtoP4 PeerCopy;
typedef CUpti_ActivityMemset4 Fill;
typedef CUpti_ActivitySynchronization2 Sync;
typedef CUpti_ActivityGraphTrace2 Graph;
typedef CUpti_ActivityDevice5 Device;
#else
typedef CUpti_ActivityKernel13 Kernel;
typedef CUpti_ActivityMemcpy7 Copy;
typedef CUpti_ActivityMemcpyPtoP5 PeerCopy;
typedef CUpti_ActivityMemset5 Fill;
typedef CUpti_ActivitySynchronization2 Sync;
typedef CUpti_ActivityGraphTrace2 Graph;
typedef CUpti_ActivityDevice6 Device;
#endif
#ifndef SINCE_12
#define SINCE_12(constant, otherwise) constant
#endif
typedef CUpti_ActivityAPI Call;

/* For the assertions on agent/src/cuda/abi.rs: an offset, or -1 if the fields are not laid out alike. */
#define IN_BOTH(a, b, field) (offsetof(a, field) == offsetof(b, field) ? (long)offsetof(a, field) : -1)
#define IN_MEMORY_RECORDS(field) (IN_BOTH(Copy, PeerCopy, field) == IN_BOTH(Copy, Fill, field) ? IN_BOTH(Copy, Fill, field) : -1)
#define THREE(type, x, y, z) \
    (offsetof(type, y) == offsetof(type, x) + 4 && offsetof(type, z) == offsetof(type, x) + 8 ? (long)offsetof(type, x) : -1)

/* What a stand-in CUPTI gives the stand-in driver once it has a client. */
struct profiler {
    uint64_t (*now)(void);
    int (*is_enabled)(CUpti_ActivityKind);
    void (*add)(const void *record);
    void (*drop)(size_t count);
    void (*before_reset)(void);
    void (*fail)(void);
    void (*profile)(int starts);
    double seconds_in_client;
};

/* The stand-in driver. */
extern struct profiler *standin_profiler;
void standin_init(void);
void standin_launch(const char *name, int device, int stream, long delay, long duration);
void standin_memory(void);
void standin_upload(int is_pinned);
void standin_graph(void);
void standin_oddities(void);
void standin_synchronize(void);
void standin_reset(void);
