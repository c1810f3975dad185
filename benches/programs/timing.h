/* Times a loop beside a bare read of the CPU's counter, in the same process. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static int by_size(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

/* The median of many short tries, since one that was preempted would flatter every ratio. */
static double seconds_per_tick(void) {
    enum { TRIES = 101, READS = 30000 };
    double tries[TRIES];
    for (int try = 0; try < TRIES; try++) {
        double start = seconds();
        for (int i = 0; i < READS; i++) {
#ifdef __x86_64__
            __asm__ volatile("rdtsc" ::: "rax", "rdx");
#else
            __asm__ volatile("mrs x0, cntvct_el0" ::: "x0");
#endif
        }
        tries[try] = (seconds() - start) / READS;
    }
    qsort(tries, TRIES, sizeof *tries, by_size);
    return tries[TRIES / 2];
}

/* Prints the seconds that the loop took, and the seconds of one tick. */
#define TIME(count, body)                                 \
    do {                                                  \
        double tick = seconds_per_tick(), at = seconds(); \
        for (long i = (count); i > 0; i--) {              \
            body;                                         \
        }                                                 \
        printf("%.9f %.15f\n", seconds() - at, tick);     \
    } while (0)
