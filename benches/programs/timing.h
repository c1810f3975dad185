/* Times a loop beside a bare read of the CPU's counter, in the same process. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static double seconds_per_tick(void) {
    enum { READS = 3000000 };
    double start = seconds();
    for (int i = 0; i < READS; i++) {
#ifdef __x86_64__
        __asm__ volatile("rdtsc" ::: "rax", "rdx");
#else
        __asm__ volatile("mrs x0, cntvct_el0" ::: "x0");
#endif
    }
    return (seconds() - start) / READS;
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
