/* stages [fixed]: each step waits for another process, which waits for one of its threads. That one has the work,
 * unless the program is fixed. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OWN __attribute__((noinline)) static void

enum { STEPS = 40 };
static sem_t frames;
static int is_fixed;

static inline __attribute__((always_inline)) void compute(long microseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 20000; i++) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < microseconds * 1000);
}

OWN decode_frame(void) { compute(is_fixed ? 200 : 15000); }
OWN show_frame(void) { compute(3000); }

static void *decoder(void *unused) {
    pthread_setname_np(pthread_self(), "decoder");
    for (int step = 0; step < STEPS; step++) decode_frame(), sem_post(&frames);
    return unused;
}

int main(int argc, char **argv) {
    int ends[2];
    char frame = **argv;
    is_fixed = argc > 1;
    if (pipe(ends) || sem_init(&frames, 0, 0)) return 1;
    if (!fork()) {
        pthread_create(&(pthread_t){0}, NULL, decoder, NULL);
        for (int step = 0; step < STEPS; step++)
            if (sem_wait(&frames) || write(ends[1], &frame, 1) != 1) return 1;
        return 0;
    }
    for (int step = 0; step < STEPS; step++) {
        nvtxRangePushA("step");
        if (read(ends[0], &frame, 1) != 1) return 1;
        nvtxRangePushA("show"), show_frame(), nvtxRangePop();
        nvtxRangePop();
    }
    return wait(NULL) < 0;
}
