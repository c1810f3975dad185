/* A plug-in that burns CPU and sleeps in a function called NAME, which is as long in every build. */
#include <time.h>
#include <unistd.h>

#ifndef SECONDS
#define SECONDS 0.1
#endif

static volatile long sink;

__attribute__((noipa)) static void NAME(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC * SECONDS; clock() < end;)
        for (int i = 0; i < 100000; i++) sink++;
    usleep(1000);
    sink++;
}

void run(void) { NAME(); }
