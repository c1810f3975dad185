/* regions uneven|tasks|kinds: OpenMP regions of two threads. It prints a sum that depends on each. */
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OWN __attribute__((noinline)) static void

static long sum;

OWN heavy_rows(void) {
    for (volatile int i = 0; i < 8000000; i++) {}
}

OWN uneven(void) {
#pragma omp parallel num_threads(2) /* line of the uneven region */
    {
        usleep(omp_get_thread_num() ? 40000 : 10000);
#pragma omp barrier
        usleep(10000);
    }
    sum++;
}

OWN tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp master
    for (int task = 0; task < 4; task++) {
#pragma omp task
        heavy_rows();
        heavy_rows();
    }
    sum++;
}

OWN kinds(void) {
    long part = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : part) num_threads(2)
    for (int i = 0; i < 100; i++) part += i;
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
        sum += 7;
#pragma omp section
        part++;
    }
#pragma omp parallel num_threads(2) reduction(task, + : part)
    {
#pragma omp task in_reduction(+ : part)
        part += 100;
#pragma omp parallel num_threads(1)
        usleep(1);
    }
    sum += part;
}

int main(int argc, char **argv) {
    for (int turn = 0; turn < 5; turn++) {
        if (!strcmp(argv[argc - 1], "uneven")) uneven();
        if (!strcmp(argv[argc - 1], "tasks")) tasks();
        if (!strcmp(argv[argc - 1], "kinds")) kinds();
    }
    printf("%ld\n", sum);
}
