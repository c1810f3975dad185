/* extremes SCENARIO [COUNT]: programs that are larger, briefer or stranger than a tracer expects. */
#include <assert.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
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

static void run_for_400_ms(void *code) {
    for (long start = cpu_ns(); cpu_ns() - start < 400000000;) ((void (*)(long))code)(1000000);
}

/* Appends a record to a jitdump: its kind and size, then `count` words, then `bytes` of `tail`. */
static void dump_record(FILE *dump, uint32_t kind, const uint64_t *words, int count, const void *tail, int bytes) {
    fwrite((uint32_t[]){kind, 8 + 8 * count + bytes}, 4, 2, dump);
    fwrite(words, 8, count, dump), fwrite(tail, 1, bytes, dump), fflush(dump);
}

static void *vfork_and_sleep(void *unused) {
    if (vfork() == 0) usleep(1000), _exit(0);
    return unused;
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
            run_for_400_ms(code);
        }
        fclose(map);
        puts(name);
    } else if (IS("jitdump")) { /* Two functions in turn at one address. The second then moves. */
        char *code = map_code(NULL, 0), *other = map_code(NULL, 0);
        for (int i = 0; i < 2; i++) {
            char *copy = memcpy(i ? other : code, (void *)moved, PAGE);
            __builtin___clear_cache(copy, copy + PAGE);
        }
        sprintf(name, "jit-%d.dump", getpid());
        FILE *dump = fopen(name, "w+");
        assert(dump);
        fwrite((uint32_t[10]){0x4a695444, 1, 40}, 4, 10, dump), fflush(dump);
        if (mmap(NULL, 40, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED) abort();
        for (int i = 0; i < 2; i++) {
            char name_and_code[16 + PAGE] = "";
            int bytes = sprintf(name_and_code, "dumped %d", i) + 1 + PAGE;
            dump_record(dump, 2, (uint64_t[]){0, (uint64_t)code, 0}, 3, "", 0);
            dump_record(dump, 0, (uint64_t[]){0, 0, (uint64_t)code, (uint64_t)code, PAGE, i}, 6, name_and_code, bytes);
            run_for_400_ms(code);
        }
        dump_record(dump, 1, (uint64_t[]){0, 0, (uint64_t)other, (uint64_t)code, (uint64_t)other, PAGE, 1}, 7, "", 0);
        run_for_400_ms(other);
        fclose(dump);
    } else if (IS("unpack")) { /* Loads a library that it has already deleted, and runs its `main`. */
        FILE *library = fopen(argv[2], "r");
        assert(library);
        unlink(argv[2]);
        sprintf(name, "/proc/self/fd/%d", fileno(library));
        int (*run)(int, char **) = dlsym(dlopen(name, RTLD_NOW), "main");
        fclose(library);
        return run(argc - 2, argv + 2);
    } else if (IS("spawn")) { /* Runs a program with its input, which may keep it waiting. */
        pid_t child;
        if (posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ)) abort();
        wait(NULL);
    } else if (IS("vfork")) {
        in_turn(vfork_and_sleep, 1);
    } else if (IS("unwatched")) { /* Stops the recorder, runs COUNT children, and exits. The test wakes the recorder. */
        nvtxMarkA("first");
        stop_recorder(getppid());
        for (; count--; wait(NULL))
            if (fork() == 0) nvtxMarkA("child"), _exit(0);
        nvtxRangePushA("slow"), usleep(20000), nvtxRangePop();
        printf("%d\n", getpid());
    }
}
