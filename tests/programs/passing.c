/* passing NAMES THREADS PER_SECOND: a service through which names and threads pass without end.
   For each line of input it makes NAMES ranges with new names, at that rate, and THREADS short threads among them.
   One range, one start/end range and one thread are begun first, and are ended only at the end of the input. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t ending;

/* The range's name holds its thread's tid, and the thread's own name holds its number. */
static void *visit(void *number) {
    char name[64];
    snprintf(name, sizeof name, "t%ld", (long)number);
    pthread_setname_np(pthread_self(), name);
    snprintf(name, sizeof name, "t%ld is %ld", (long)number, syscall(SYS_gettid));
    nvtxRangePushA(name), nvtxRangePop();
    return NULL;
}

static void *stay(void *unused) {
    nvtxNameOsThreadA(syscall(SYS_gettid), "resident");
    nvtxMarkA("resident's mark");
    pthread_barrier_wait(&ending);
    nvtxMarkA("resident's mark");
    return unused;
}

static void *start_and_exit(void *id) {
    *(nvtxRangeId_t *)id = nvtxRangeStartA("outlives its thread");
    return NULL;
}

static void run(void *(*work)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, argument) || pthread_join(thread, NULL)) abort();
}

int main(int argc, char **argv) {
    if (argc < 4) return 2;
    long names = atol(argv[1]), threads = atol(argv[2]), rate = atol(argv[3]), number = 0, visitors = 0;
    pthread_t resident;
    nvtxRangeId_t id;
    pthread_barrier_init(&ending, NULL, 2);
    pthread_create(&resident, NULL, stay, NULL);
    run(start_and_exit, &id);
    nvtxRangePushA("whole run");
    do {
        struct timespec next;
        clock_gettime(CLOCK_MONOTONIC, &next);
        for (long i = 0; i < names; i++) {
            char name[64];
            snprintf(name, sizeof name, "request %ld", number++);
            nvtxRangePushA(name), nvtxRangePop();
            if (i % (names / threads) == 0) run(visit, (void *)visitors++);
            if (i % 1000) continue;
            if (i % 10000 == 0 && fork() == 0) nvtxMarkA("child"), _exit(0);
            wait(NULL);
            next.tv_nsec += 1000000000000 / rate;
            next.tv_sec += next.tv_nsec / 1000000000, next.tv_nsec %= 1000000000;
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
        }
        printf("%ld\n", number), fflush(stdout);
    } while (getchar() != EOF);
    pthread_barrier_wait(&ending);
    pthread_join(resident, NULL);
    nvtxRangeEnd(id);
    nvtxRangePop();
}
