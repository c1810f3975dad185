/* planted FAULT [fixed]: a program with one fault, or its twin without it. */
#include "opencl_setup.h"
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (!strcmp(fault, name))
#define OWN __attribute__((noinline)) static void

enum { MILLISECOND = 400000, LARGE = 32 << 20 };
static const char *fault;
static int fixed;
static cl_command_queue queue;
static cl_kernel kernels[3];
static sem_t batches;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static volatile long done;

static inline __attribute__((always_inline)) void compute(long milliseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 50000; i++) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < milliseconds * 1000000);
}

OWN prepare_batch(void) { nvtxRangePushA("prepare"), compute(10), nvtxRangePop(); }
OWN poll_for_input(void) { usleep(10000), done++; }
OWN take_batch(void) { sem_wait(&batches), done++; }
OWN wait_for_data(void) { usleep(10100000), done++; }
OWN crunch(void) { compute(200); }

OWN update_ledger(void) {
    pthread_mutex_lock(locks);
    if (!fixed) usleep(2000);
    pthread_mutex_unlock(locks);
    if (fixed) usleep(2000);
    done++;
}

OWN transfer(long from) {
    int first = fixed ? 0 : from;
    pthread_mutex_lock(locks + first), usleep(100000), pthread_mutex_lock(locks + !first);
    pthread_mutex_unlock(locks), pthread_mutex_unlock(locks + 1), done++;
}

static void *worker(void *number) {
    for (int i = 0; IS("lock") && i < 50; i++) update_ledger();
    if (IS("crowd")) crunch();
    if (IS("deadlock")) transfer((long)number);
    if (IS("loader")) pthread_setname_np(pthread_self(), "loader");
    for (int i = 0; IS("loader") && i < 40; i++) usleep(fixed ? 0 : 10000), sem_post(&batches);
    return NULL;
}

static void build(void) {
    const char *source = "#define K(name) kernel void name(global float *v, int n) { float x = *v; while (n--) x = x * .9f + 1; *v = x; }\n"
                         "K(advect) K(diffuse) K(project)";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    if (!kernels[0]) CHECK(clCreateKernelsInProgram(program, 3, kernels, NULL));
}

static void run(int which, int length) {
    static size_t one = 1;
    /* PoCL compiles a kernel again for each size of work-group, after the launch has returned. */
    if (IS("sizes") && !fixed && which % 4 == 3) one++;
    CHECK(clSetKernelArg(kernels[which % 3], 0, sizeof *buffers, buffers));
    CHECK(clSetKernelArg(kernels[which % 3], 1, sizeof length, &length));
    CHECK(clEnqueueNDRangeKernel(queue, kernels[which % 3], 1, NULL, &one, &one, 0, NULL, NULL));
}

static void use_gpu(void) {
    static char data[LARGE] = {1};
    if (IS("startup") && !fixed) wait_for_data();
    set_up(), build();
    for (int i = 0; IS("build") && !fixed && i < 4; i++) build();
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem large = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, LARGE, data, NULL);
    for (int i = 0; i < 3; i++) run(i, 1), clFinish(queue);
    if (IS("loader")) pthread_create(&(pthread_t){0}, NULL, worker, NULL);
    for (int step = 0; step < 40; step++) {
        if (IS("running") && !fixed) prepare_batch();
        if (IS("sleep") && !fixed) poll_for_input();
        if (IS("loader")) take_batch();
        if (IS("compile") && !fixed && step % 4 == 3) build();
        for (int i = 0; IS("tiny") && !fixed && i < 1000; i++) run(i, 1);
        for (int i = 0; IS("sync") && i < 300; i++) run(i, 1000), fixed || clFinish(queue);
        for (int i = 0; IS("small") && i < (fixed ? 1 : 1000); i++)
            CHECK(clEnqueueWriteBuffer(queue, large, !fixed, 256 * i, fixed ? 256000 : 256, data, 0, NULL, NULL));
        if (IS("copy") && !fixed) CHECK(clEnqueueWriteBuffer(queue, large, 1, 0, LARGE, data, 0, NULL, NULL));
        if (fixed || !(IS("tiny") || IS("sync"))) run(IS("kernel") && !fixed ? 0 : step, (fixed || IS("kernel") ? 5 : 1) * MILLISECOND);
    }
    CHECK(clFinish(queue));
}

int main(int argc, char **argv) {
    fault = argv[1], fixed = argc > 2;
    /* PoCL's usual device is a thread, which on two cores can wait longer for a CPU than for these launches. */
    if (IS("tiny")) setenv("POCL_DEVICES", "basic", 1);
    if ((IS("build") || IS("sizes")) && !fixed) setenv("POCL_KERNEL_CACHE", "0", 1);
    cpu_set_t one_core;
    CPU_ZERO(&one_core);
    CPU_SET(sched_getcpu(), &one_core);
    if (IS("crowd")) sched_setaffinity(0, sizeof one_core, &one_core);
    sem_init(&batches, 0, 0);
    pthread_t threads[4];
    long count = IS("lock") ? 4 : IS("crowd") ? (fixed ? 1 : 4) : IS("deadlock") ? 2 : 0;
    for (long i = 0; i < count; i++) pthread_create(threads + i, NULL, worker, (void *)i);
    for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
    if (!count) use_gpu();
    (void)launch;
}
