/* short_threads COUNT: starts that many threads, one after another. Each has one range. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdlib.h>

static void *work(void *unused) {
    nvtxRangePushA("work");
    nvtxRangePop();
    return unused;
}

int main(int argc, char **argv) {
    for (long count = argc > 1 ? atol(argv[1]) : 0; count > 0; count--) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL)) return 1;
    }
    return 0;
}
