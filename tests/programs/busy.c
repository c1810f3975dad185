/* Spends known shares of its time in two functions, and sleeps on a named thread. */
#include <pthread.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

#define SPINNER(name, seconds)                                      \
    __attribute__((noipa)) static void name(void) {                 \
        for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;) \
            for (volatile int i = 0; i < 200000; i++) {}            \
    }
SPINNER(hot_function, 0.45)
SPINNER(warm_function, 0.15)

static void *sleeper(void *unused) {
    pthread_setname_np(pthread_self(), "sleeper");
    for (int i = 0; i < 10; i++) usleep(20000);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, sleeper, NULL);
    hot_function();
    warm_function();
    return pthread_join(thread, NULL);
}
