/* extremes SCENARIO [COUNT]: programs that are larger, briefer or stranger than a tracer expects. */
#include <assert.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (!strcmp(argv[1], name))
enum { DOMAINS = 250, PAGE = 65536 };
static nvtxDomainHandle_t domains[DOMAINS];

static void *use_every_domain(void *unused) {
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    for (int i = 0; i < DOMAINS; i++) nvtxDomainRangePushEx(domains[i], &event), nvtxDomainRangePop(domains[i]);
    nvtxMarkA("done");
    return unused;
}

static long cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noipa)) static void *brief(void *unused) {
    while (cpu_ns() < 400000)
        for (volatile int i = 0; i < 20000; i++) {}
    return unused;
}

static void in_turn(void *(*work)(void *), long count) {
    for (pthread_t thread; count--; pthread_join(thread, NULL)) pthread_create(&thread, NULL, work, NULL);
}

/* It has pages to itself, so that they can be replaced. */
__attribute__((section("movable"), noipa, aligned(PAGE))) static void moved(long turns) {
    for (volatile long i = 0; i < turns; i++) {}
}
__asm__(".pushsection movable, \"ax\"\n.subsection 1\n.balign 65536\n.popsection");

static void *map_code(void *at, int flags) {
    return mmap(at, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static void stop_recorder(pid_t recorder) {
    char path[64], stat[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", recorder);
    for (kill(recorder, SIGSTOP); !strstr(stat, ") T "); usleep(1000)) {
        FILE *file = fopen(path, "r");
        assert(file);
        if (!fgets(stat, sizeof stat, file)) abort();
        fclose(file);
    }
}

int main(int argc, char **argv) {
    long count = argc > 2 ? atol(argv[2]) : 0;
    char name[64];
    if (IS("tracks")) {
        for (int i = 0; i < DOMAINS; i++) sprintf(name, "domain %d", i), domains[i] = nvtxDomainCreateA(name);
        in_turn(use_every_domain, count);
    } else if (IS("brief")) {
        in_turn(brief, count);
    } else if (IS("move")) { /* As a program does to put its code on huge pages. */
        static char copy[PAGE];
        void *code = (void *)moved;
        memcpy(copy, code, PAGE);
        memcpy(map_code(code, MAP_FIXED), copy, PAGE);
        __builtin___clear_cache(code, (char *)code + PAGE);
        moved(300000000);
    } else if (IS("generate")) { /* Puts COUNT functions in turn at one address. A third argument
                                    lists a fleeting one before each. Prints the path of their map. */
        char *code = map_code(NULL, 0);
        memcpy(code, (void *)moved, PAGE);
        __builtin___clear_cache(code, code + PAGE);
        sprintf(name, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(name, "w");
        assert(map);
        for (int i = 0; i < count; i++) {
            if (argc > 3) fprintf(map, "%lx %x fleeting %d\n", (long)code, PAGE, i);
            fprintf(map, "%lx %x function %d\n", (long)code, PAGE, i), fflush(map);
            long start = cpu_ns();
            while (cpu_ns() - start < 400000000) ((void (*)(long))code)(1000000);
        }
        fclose(map);
        puts(name);
    } else if (IS("unwatched")) { /* Stops the recorder, runs COUNT children, and exits. The test wakes the recorder. */
        nvtxMarkA("first");
        stop_recorder(getppid());
        for (; count--; wait(NULL))
            if (fork() == 0) nvtxMarkA("child"), _exit(0);
        nvtxRangePushA("slow"), usleep(20000), nvtxRangePop();
        printf("%d\n", getpid());
    }
}
