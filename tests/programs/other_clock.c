/* Preloaded, it sets a process's UTC 50 ms back, as on a machine whose clock is wrong. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME && (now->tv_nsec -= 50000000) < 0) now->tv_nsec += 1000000000, now->tv_sec--;
    return result;
}
