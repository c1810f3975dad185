/* workload MODE [ARGUMENT...]: known CUDA work through the driver API, with kernels in PTX, so that it needs no toolkit.
 *
 *   version            prints the driver's CUDA version
 *   all                kernels on two streams, copies, a graph and polls; prints what the driver says of them, as JSON
 *   save CUPTI FILE    the same under a CUPTI client of its own, which saves the records
 *   kill               is killed after 1,000 kernels
 *   idle SECONDS       launches before and after a pause
 *   fork               has three workers, each with 100 kernels
 *   capture            has 30 of its 50 kernels between cuProfilerStart and cuProfilerStop
 *   busy               keeps the GPU busy for 1.5 s
 *
 * It exits with 77 if there is no GPU. */
#include "kernels.h"
#include "save.h"
#include <cuda.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call)                                                              \
    do {                                                                         \
        CUresult failure = (call);                                               \
        if (failure) fprintf(stderr, "%s: error %d\n", #call, failure), exit(1); \
    } while (0)
#define IS(mode) (!strcmp(argv[1], mode))

/* These two have a header of their own, which the wheels lack. */
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);

enum { BYTES = 1 << 20, THREADS = 96, SHARED_BYTES = 20000 };
static CUfunction scale, node, spin;
static CUstream streams[2];
static CUdeviceptr memory[2];

static void start(void) {
    CUresult result = cuInit(0);
    if (result) fprintf(stderr, "cuInit failed with error %d%s\n", result, result == CUDA_ERROR_NO_DEVICE ? ": no device" : ""), exit(77);
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, KERNELS));
    CHECK(cuModuleGetFunction(&scale, module, "_Z5scaleIfEvPT_"));
    CHECK(cuModuleGetFunction(&node, module, "_Z4nodePf"));
    CHECK(cuModuleGetFunction(&spin, module, "_Z4spinx"));
    for (int i = 0; i < 2; i++) {
        CHECK(cuMemAlloc(&memory[i], BYTES));
        CHECK(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
    }
}

static void launch_scales(int count) {
    for (int i = 0; i < count; i++)
        CHECK(cuLaunchKernel(scale, 8, 1, 1, THREADS, 1, 1, SHARED_BYTES, streams[i % 2], (void *[]){&memory[i % 2]}, NULL));
    CHECK(cuCtxSynchronize());
}

static void launch_spin(long long nanoseconds) {
    CHECK(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, streams[0], (void *[]){&nanoseconds}, NULL));
}

static void launch_graphs(void) {
    CUgraph graph;
    CUgraphExec runnable;
    CHECK(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < 3; i++) CHECK(cuLaunchKernel(node, 1, 1, 1, 1, 1, 1, 0, streams[0], (void *[]){&memory[0]}, NULL));
    CHECK(cuStreamEndCapture(streams[0], &graph));
    CHECK(cuGraphInstantiateWithFlags(&runnable, graph, 0));
    for (int i = 0; i < 5; i++) CHECK(cuGraphLaunch(runnable, streams[0]));
}

static void do_all(void) {
    static char pageable[BYTES];
    void *pinned;
    CHECK(cuMemAllocHost(&pinned, BYTES));
    CHECK(cuMemcpyHtoDAsync(memory[0], pageable, BYTES, streams[0]));
    CHECK(cuMemsetD8Async(memory[1], 0, BYTES, streams[1]));
    launch_scales(1000);
    CHECK(cuMemcpyDtoHAsync(pinned, memory[1], BYTES / 2, streams[1]));
    launch_graphs();

    /* The first spin loads the kernel, so that the events time nothing but the second. */
    CUevent before, after;
    CHECK(cuEventCreate(&before, 0));
    CHECK(cuEventCreate(&after, 0));
    launch_spin(5000000);
    CHECK(cuEventRecord(before, streams[0]));
    launch_spin(100000000);
    CHECK(cuEventRecord(after, streams[0]));
    CHECK(cuCtxSynchronize());
    for (int i = 0; i < 10; i++) CHECK(cuEventQuery(after));

    float milliseconds;
    int blocks, threads;
    CHECK(cuEventElapsedTime(&milliseconds, before, after));
    CHECK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, scale, THREADS, SHARED_BYTES));
    CHECK(cuDeviceGetAttribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 0));
    printf("{\"milliseconds\": %f, \"occupancy\": %f}\n", milliseconds, 100.0 * blocks * THREADS / threads);
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    int version, worker = 0;
    if (IS("save") && argc == 4) start_saving(argv[2], argv[3]);
    while (IS("fork") && worker < 2 && fork() != 0) worker++;
    start();
    if (IS("version") && !cuDriverGetVersion(&version)) printf("%d\n", version);
    if (IS("all") || IS("save")) do_all();
    if (IS("save")) finish_saving();
    if (IS("kill")) launch_scales(1000), sleep(1), raise(SIGKILL);
    if (IS("idle") && argc == 3) launch_scales(10), usleep(1e6 * atof(argv[2])), launch_scales(10);
    if (IS("fork")) launch_scales(100);
    if (IS("capture")) launch_scales(10), cuProfilerStart(), launch_scales(30), cuProfilerStop(), launch_scales(10);
    for (int i = 0; IS("busy") && i < 15; i++) launch_spin(100000000);
    CHECK(cuCtxSynchronize());
    for (int status; wait(&status) > 0;)
        if (status) return 1;
}
