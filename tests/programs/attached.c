/* attached MODE: runs until its input ends, and exits 1 if anything disturbs it. Each mode does one thing all the time. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (!strcmp(mode, name))
#define CHECK(condition) ((condition) || (fprintf(stderr, "failed: %s\n", #condition), exit(1), 0))
#define OWN __attribute__((noinline)) static void

static volatile sig_atomic_t is_over;
static int poller;

static void end(int signal) { is_over = signal; }

OWN wait_for_work(void) {
    struct epoll_event event;
    CHECK(epoll_wait(poller, &event, 1, 20) == 0 || is_over);
    CHECK(nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL) == 0 || is_over);
}

/* Its sums are in vector registers, and must come out the same each time. */
OWN compute(void) {
    static double first;
    double sum = 0;
    *(volatile int *)&errno = EDOM;
    for (int i = 1; i < 20000000; i++) sum += 1.0 / i;
    CHECK(*(volatile int *)&errno == EDOM && (!first || first == sum));
    first = sum;
    usleep(100);
}

OWN churn(void) {
    for (int i = 0; i < 10000; i++) {
        void *volatile block = malloc(2000 + i);
        free(block);
    }
    void *library = dlopen("libz.so.1", RTLD_NOW);
    CHECK(library && !dlclose(library));
    usleep(100);
}

static int sleep_in_callback(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)object, (void)size, (void)unused;
    while (!is_over) pause();
    return 1;
}

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

__attribute__((noinline)) static void *take_both(void *first) {
    pthread_mutex_lock(locks + !!first), usleep(100000);
    if (first) puts("ready"), fflush(stdout);
    return (void *)(long)pthread_mutex_lock(locks + !first);
}

static void *tick(void *unused) {
    for (;;) usleep(10000);
    return unused;
}

int main(int argc, char **argv) {
    const char *mode = argv[argc - 1];
    signal(SIGIO, end);
    fcntl(0, F_SETOWN, getpid()), fcntl(0, F_SETFL, O_ASYNC);
    poller = epoll_create1(0);
    if (IS("parent") && !fork()) {
        while (!poll(&(struct pollfd){.events = POLLIN}, 1, 0)) wait_for_work();
        return 0;
    }
    if (IS("deadlocks")) {
        pthread_create(&(pthread_t){0}, NULL, tick, NULL), pthread_create(&(pthread_t){0}, NULL, take_both, locks);
        return !!take_both(NULL);
    }
    puts("ready"), fflush(stdout);
    while (!is_over) {
        if (IS("waits") || IS("parent")) wait_for_work();
        if (IS("computes")) compute();
        if (IS("allocates")) churn();
        if (IS("loader")) dl_iterate_phdr(sleep_in_callback, NULL);
        if (IS("hangs")) pause();
    }
}
