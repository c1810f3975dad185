/* program SCENARIO [COUNT]: a CUDA program, as far as the stand-in driver is concerned. */
#include "records.h"
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (!strcmp(argv[1], name))
#define FIND(name) ((__typeof__(name) *)dlsym(dlopen("lib/libcupti.so", RTLD_NOW), #name))

static void launch(long count) {
    for (long i = 0; i < count; i++) standin_launch("_Z5scaleIfEvPT_i", 0, 7 + i % 2, 5000, 1000);
}

static void ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *about) {}

/* Starts a profiler of the program's own, and says whether it got CUPTI with its usual clock. */
static void profile(void) {
    CUpti_SubscriberHandle handle;
    uint64_t stamp = 0;
    CUptiResult result = FIND(cuptiSubscribe)(&handle, ignore, NULL);
    FIND(cuptiGetTimestamp)(&stamp);
    printf("subscribed with %d, real time %d\n", result, labs((long)(stamp / 1000000000) - time(NULL)) < 100);
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    if (IS("replay")) return standin_replay(argv[2]), 0;
    if (IS("profile-first")) profile();
    int worker = 0;
    while (IS("workers") && worker < 3 && fork() != 0) worker++;
    if (!IS("idle")) standin_init();
    launch(argc > 2 ? atol(argv[2]) : 100);
    if (IS("all")) {
        nvtxRangePushA("step");
        standin_launch("early", 0, 7, -50000, 700);
        standin_launch("ncclDevKernel_AllReduce", 1, 20, 1000, 9000);
        standin_memory();
        standin_graph();
        nvtxRangePop();
    }
    if (IS("nccl")) { /* The real NCCL gives its range and refuses the communicator. The kernel is the stand-in's. */
        int (*all_reduce)(void *, void *, size_t, int, int, void *, void *) = dlsym(dlopen(argv[3], RTLD_NOW), "ncclAllReduce");
        enum { FLOAT = 7, SUM = 0 };
        for (int step = 0; step < 3; step++) {
            all_reduce(NULL, NULL, 1000, FLOAT, SUM, NULL, NULL);
            standin_launch("ncclDevKernel_Generic", 0, 20, 1000, 9000);
        }
    }
    if (IS("capture")) { /* The last kernel of the range runs after it. */
        standin_profiler->profile(1), launch(29), standin_launch("late", 0, 9, 50000000, 1000), standin_profiler->profile(0);
        for (;;) launch(1), usleep(1000);
    }
    if (IS("endless")) standin_profiler->profile(1), launch(3), standin_launch("endless", 0, 9, 1000, -1), standin_profiler->profile(0);
    for (int step = 0; IS("pageable") && step < 30; step++) standin_upload(argc > 3), launch(1);
    for (int i = 0; IS("graphs") && i < 300; i++) standin_graph();
    /* A full grid, 2 ms at a time for 0.6 s. */
    for (int i = 0; IS("dominant") && i < 300; i++) standin_launch("_Z5scaleIdEvPT_i", 0, 7, 1000, 2000000), usleep(2000);
    if (IS("oddities")) standin_oddities();
    if (IS("profile-later")) profile(), launch(50);
    if (IS("fatal")) standin_profiler->fail(), launch(50);
    if (IS("early")) standin_launch("first", 0, 7, -90000, 30000), standin_launch("second", 0, 7, -55000, 30000);
    if (IS("fork") && fork() == 0) exit(0);
    if (IS("reset")) standin_reset(), _exit(0);
    if (IS("kill")) puts("launched"), fflush(stdout), getchar(), raise(SIGKILL);
    /* With pauses, the rings never fill, and the time is that of the buffer callback alone. */
    for (int burst = 0; IS("bursts") && burst < 199; burst++) usleep(15000), launch(atol(argv[2]));
    if (IS("bursts")) printf("%.9f\n", standin_profiler->seconds_in_client);
    standin_synchronize();
    for (int status; wait(&status) > 0;)
        if (status) return 1;
}
