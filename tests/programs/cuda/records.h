/* The newest record structs of the CUPTI headers in use, and what the two stand-in libraries share. */
#include <cupti.h>
#include <stddef.h>

#if CUPTI_API_VERSION < 19
#define SINCE_12(constant, otherwise) otherwise
typedef CUpti_ActivityKernel8 Kernel;
typedef CUpti_ActivityMemcpy5 Memcpy;
typedef CUpti_ActivityMemcpyPtoP4 PeerMemcpy;
typedef CUpti_ActivityMemset4 Memset;
typedef CUpti_ActivitySynchronization Synchronisation;
typedef CUpti_ActivityGraphTrace Graph;
typedef CUpti_ActivityDevice4 Device;
#elif CUPTI_API_VERSION < 130000
typedef CUpti_ActivityKernel9 Kernel;
typedef CUpti_ActivityMemcpy6 Memcpy;
typedef CUpti_ActivityMemcpyPtoP4 PeerMemcpy;
typedef CUpti_ActivityMemset4 Memset;
typedef CUpti_ActivitySynchronization2 Synchronisation;
typedef CUpti_ActivityGraphTrace2 Graph;
typedef CUpti_ActivityDevice5 Device;
#else
typedef CUpti_ActivityKernel13 Kernel;
typedef CUpti_ActivityMemcpy7 Memcpy;
typedef CUpti_ActivityMemcpyPtoP5 PeerMemcpy;
typedef CUpti_ActivityMemset5 Memset;
typedef CUpti_ActivitySynchronization2 Synchronisation;
typedef CUpti_ActivityGraphTrace2 Graph;
typedef CUpti_ActivityDevice6 Device;
#endif
#ifndef SINCE_12
#define SINCE_12(constant, otherwise) constant
#endif
typedef CUpti_ActivityAPI Call;

/* Whether a field has the same place and size in the struct that the agent reads it by, and in the newest. */
#define SAME_FIELD(old, new, field) \
    (offsetof(old, field) == offsetof(new, field) && sizeof(((old *)0)->field) == sizeof(((new *)0)->field))

/* What a stand-in CUPTI gives the stand-in driver once it has a client. */
struct profiler {
    uint64_t (*now)(void);
    int (*is_enabled)(CUpti_ActivityKind);
    void (*add)(const void *record, size_t size);
    void (*drop)(size_t count);
    void (*before_reset)(void);
    void (*fail)(void);
    void (*profile)(int starts);
    void (*enter_launch)(uint32_t correlation);
    void (*name_driver_call)(uint32_t id, const char *name);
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
void standin_replay(const char *path);
