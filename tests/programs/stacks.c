/* stacks SCENARIO: burns CPU at the end of call chains that are hard to unwind or to name. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (!strcmp(argv[1], name))
#define APART __attribute__((noipa))
#define FOR_SECONDS(seconds) for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;)
static volatile long sink;

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static inline __attribute__((always_inline)) void inlined_loop(void) {
    for (int i = 0; i < 200000; i++) sink += i; /* The hot line. */
}

APART static void burn(double seconds) { FOR_SECONDS(seconds) inlined_loop(); }

APART static int compare(const void *left, const void *right) {
    for (int i = 0; i < 20; i++) sink++;
    return *(const int *)left - *(const int *)right;
}

APART static void through_libc(void) {
    static int numbers[4096];
    FOR_SECONDS(0.15) {
        for (int i = 0; i < 4096; i++) numbers[i] = i * 7919 % 4099;
        qsort(numbers, 4096, sizeof *numbers, compare);
    }
}

APART static void into_vdso(void) {
    struct timespec now;
    FOR_SECONDS(0.15) for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

APART static void in_handler(int signal) {
    burn(0.15);
    sink += signal;
}

APART static void recurse(int depth, int frame_bytes) {
    volatile char frame[frame_bytes];
    frame[0] = 0;
    if (depth > 0) recurse(depth - 1, frame_bytes);
    else burn(0.15);
    sink += frame[0];
}

APART static void *old_thread(void *unused) {
    pthread_setname_np(pthread_self(), "old");
    for (;; usleep(2000)) burn(0.002);
    return unused;
}

APART static void *new_thread(void *unused) {
    pthread_setname_np(pthread_self(), "new");
    burn(0.2);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    if (IS("mixed")) {
        through_libc();
        into_vdso();
        signal(SIGUSR1, in_handler);
        raise(SIGUSR1);
        recurse(100, 100);
    } else if (IS("burn")) {
        burn(0.25);
    } else if (IS("deep")) {
        recurse(40, 1000);
    } else if (IS("unlink")) {
        usleep(50000);
        unlink(argv[0]);
        burn(0.25);
    } else if (IS("plugins")) {
        for (int i = 2; i < argc; i++) {
            void *plugin = dlopen(argv[i], RTLD_NOW), (*run)(void) = (void (*)(void))dlsym(plugin, "run");
            printf("%p\n", (void *)run);
            run();
            dlclose(plugin);
        }
    } else if (IS("generated")) { /* Copies a countdown loop, and lists it among the lines of argv[2]. */
#ifdef __x86_64__
        static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
        static const unsigned loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
        char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
        memcpy(code, loop, sizeof loop);
        __builtin___clear_cache(code, code + sizeof loop);
        FOR_SECONDS(0.2)((void (*)(long))code)(1000000);
        snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
        FILE *map = argc > 2 ? fopen(path, "w") : NULL;
        if (map) fprintf(map, "%s\n%p %zx count down\r\n%s", argv[2], (void *)code, sizeof loop, argv[2]), puts(path);
    } else if (IS("server")) { /* For each line of input, runs a new thread and answers. */
        pthread_create(&thread, NULL, old_thread, NULL);
        usleep(20000);
        do {
            puts("ready");
            fflush(stdout);
        } while (getchar() != EOF && !pthread_create(&thread, NULL, new_thread, NULL) && !pthread_join(thread, NULL));
    }
    return sink == 42;
}
