/* load SCENARIO COUNT: keeps one part of the recorder busy, in a way whose right result is known. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (!strcmp(argv[1], name))
#define APART __attribute__((noipa))
enum { THREADS = 4 };
static long count;
static volatile long sink;
static nvtxRangeId_t handed_over[THREADS];
static pthread_barrier_t together;
static int there[2], back[2];

/* Each thread has ranges open throughout, and ends a range that its neighbour started. Later threads do more. */
static void *nest(void *argument) {
    long own = (long)argument;
    char name[16];
    snprintf(name, sizeof name, "thread %ld", own);
    handed_over[own] = nvtxRangeStartA("handed over");
    nvtxRangePushA(name);
    for (long i = 0; i < count * (own + 1); i++) {
        nvtxRangePushA("outer");
        nvtxRangePushA("inner"), nvtxRangePop();
        if (i % 1000 == 0) nvtxMarkA("mark");
        nvtxRangePop();
    }
    nvtxRangePop();
    pthread_barrier_wait(&together);
    nvtxRangeEnd(handed_over[(own + 1) % THREADS]);
    return NULL;
}

/* Whatever `bytes` its caller took from the stack, this call is made at the same depth, under 20 KB of changing data. */
APART static void nap(int bytes) {
    char padding[20000 - bytes];
    memset(padding, ++sink, 20000 - bytes);
    usleep(100);
    sink += padding[0];
}

APART static void middle(int bytes) {
    volatile char padding[bytes];
    padding[0] = 0;
    nap(bytes);
    sink += padding[0];
}

APART static void left(int bytes) { middle(bytes), sink++; }
APART static void right(int bytes) { middle(bytes), sink++; }

static void take_turns(long turns) {
    for (long i = 0; i < turns; i++) (i % 3 ? right : left)(i % 2 ? 64 : 1024);
}

static void *echo(void *unused) {
    char byte;
    pthread_setname_np(pthread_self(), "echo");
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {}
    return unused;
}

static void *spin(void *unused) {
    for (;;) sink++;
    return unused;
}

/* With every thread on one CPU, each hand-over is a context switch. */
static void stay_on_one_cpu(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one)) abort();
}

static void pass_bytes(void) {
    pthread_t other;
    char byte = 0;
    if (pipe(there) || pipe(back) || pthread_create(&other, NULL, echo, NULL)) abort();
    for (long i = 0; i < count; i++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) abort();
    close(there[1]);
    pthread_join(other, NULL);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    count = atol(argv[2]);
    pthread_t threads[THREADS];
    if (IS("nest")) {
        nvtxInitialize(NULL);
        pthread_barrier_init(&together, NULL, THREADS);
        for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, nest, (void *)i);
        for (long i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    } else if (IS("callers")) { /* Six turns for each 'w' of its input, and COUNT for any other letter. */
        for (int letter; (letter = getchar()) != EOF; puts("done"), fflush(stdout)) take_turns(letter == 'w' ? 6 : count);
    } else if (IS("pipes")) {
        stay_on_one_cpu();
        pass_bytes();
    } else if (IS("timers")) { /* Each timer interrupts another thread, which must not be taken for the waker. */
        stay_on_one_cpu();
        pthread_create(&threads[0], NULL, spin, NULL);
        for (long i = 0; i < count; i++) nanosleep(&(struct timespec){0, 3000000}, NULL);
    }
    return 0;
}
