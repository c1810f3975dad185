/* habits SCENARIO: does something to its own process that a tracer could trip over, and emits known ranges. */
#include <assert.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (!strcmp(argv[1], name))
#define ALLOW(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define KILL(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
static int done, says_goodbye;

static void emit(const char *name, long count) {
    while (count--) nvtxRangePushA(name), nvtxRangePop();
}

static void *emit_until_done(void *count) {
    for (; !__atomic_load_n(&done, __ATOMIC_RELAXED); ++*(long *)count, usleep(200)) emit("thread", 1);
    return NULL;
}

static void *emit_once(void *unused) { return emit("thread", 1), unused; }

static void *idle(void *unused) {
    for (; !__atomic_load_n(&done, __ATOMIC_RELAXED); usleep(500000)) emit("thread", 1);
    return unused;
}

static void at_exit(void) { emit("atexit", 10), usleep(100); }

__attribute__((destructor)) static void destruct(void) {
    if (says_goodbye) emit("destructor", 10), usleep(100);
}

static void confine(struct sock_filter *filter, size_t bytes) {
    struct sock_fprog program = {bytes / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program)) abort();
}

static void wait_for_all(void) {
    for (int status; wait(&status) > 0;)
        if (status) printf("a child ended with %#x\n", status);
}

int main(int argc, char **argv) {
    long count = argc > 2 ? atol(argv[2]) : 0;
    if (IS("close")) {
        char name[16];
        emit("before", 100);
        if (syscall(SYS_close_range, 3, ~0U, 0)) return 1;
        for (int i = 0; i < 50; i++) snprintf(name, sizeof name, "file%d", i), open(name, O_CREAT | O_RDWR, 0600);
        emit("after", 100000);
        if (fork() == 0) emit("child", 100), _exit(0);
        wait_for_all();
        struct stat file;
        for (int i = 3; i < 53; i++) printf("%d %ld,", fstat(i, &file), (long)file.st_size);
    } else if (IS("forks")) {
        pthread_t threads[8];
        long emitted[8] = {0}, total = 0;
        /* Traced or not, NVTX's header spins for ever in a child that was forked while another thread set it up. */
        nvtxInitialize(NULL);
        for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, emit_until_done, &emitted[i]);
        for (int i = 0; i < 500; i++, wait_for_all())
            if (fork() == 0) emit("child", 10), _exit(0);
        __atomic_store_n(&done, 1, __ATOMIC_RELAXED);
        for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL), total += emitted[i];
        printf("%ld\n", total);
    } else if (IS("exit")) {
        says_goodbye = !atexit(at_exit);
    } else if (IS("filter") || IS("strict")) {
        int slow[2];
        emit("before", 10);
        if (pipe(slow)) return 1;
        if (fork() == 0) {
            struct sock_filter filter[] = {LOAD_NUMBER, ALLOW(read), ALLOW(write), ALLOW(exit), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
            /* Deep enough that copying the stack would take a system call. */
            volatile char deep[40000];
            if (IS("filter")) confine(filter, sizeof filter);
            else if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)) abort();
            emit("confined", 100000);
            syscall(SYS_exit, read(slow[0], (char *)deep, 1) != 1 || write(1, "survived\n", 9) != 9);
        }
        usleep(100000);
        if (write(slow[1], "", 1) != 1) return 1;
        wait_for_all();
    } else if (IS("sandbox")) { /* Forbids what the agent needs, then starts a thread and a program. */
        struct sock_filter filter[] = {LOAD_NUMBER, KILL(memfd_create), KILL(socket), KILL(gettid), KILL(ftruncate), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
        pthread_t thread;
        emit("before", 10);
        confine(filter, sizeof filter);
        pthread_create(&thread, NULL, emit_once, NULL);
        pthread_join(thread, NULL);
        if (system("/bin/echo from a shell; true")) return 1;
        execl(argv[0], argv[0], "exit", NULL);
    } else if (IS("limit")) { /* In a fork, which has its parent's mappings too. */
        if (fork() == 0) {
            if (setrlimit(RLIMIT_AS, &(struct rlimit){400 << 20, 400 << 20})) return 1;
            emit("limited", 100000);
            return mmap(NULL, 300 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
        }
        wait_for_all();
    } else if (IS("lock")) {
        return mlockall(MCL_CURRENT) || system("awk '/VmLck/ { print $2 }' /proc/$PPID/status");
    } else if (IS("drop")) {
        if (setgid(65534) || setuid(65534)) return 1;
        emit("dropped", 10);
        return system("echo from a shell");
    } else if (IS("namespaces")) {
        for (int i = 0; i < 2; i++)
            if (syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0) == 0) {
                emit(i ? "second" : "first", 10);
                while (clock() < CLOCKS_PER_SEC / 5) {}
                _exit(syscall(SYS_getpid) != 1);
            }
        wait_for_all();
    } else if (IS("names")) {
        char name[32];
        for (long i = 0; i < count; i++) snprintf(name, sizeof name, "name %ld", i), emit(name, 1);
    } else if (IS("idle")) {
        pthread_t *threads = calloc(count, sizeof *threads);
        for (long i = 0; i < count; i++) pthread_create(&threads[i], NULL, idle, NULL);
        puts("started");
        fflush(stdout);
        getchar();
        __atomic_store_n(&done, 1, __ATOMIC_RELAXED);
        for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
        free(threads);
    } else if (IS("threads") || IS("processes") || IS("steady")) { /* A round for each line of input. */
        struct timespec next;
        do {
            clock_gettime(CLOCK_MONOTONIC, &next);
            for (long i = 0; i < count; i++) {
                pthread_t thread;
                if (IS("threads")) pthread_create(&thread, NULL, emit_once, NULL), pthread_join(thread, NULL);
                if (IS("processes") && fork() == 0) execl(argv[0], argv[0], "exit", NULL);
                if (IS("processes")) wait_for_all();
                if (IS("steady")) { /* A thousand ranges each millisecond. */
                    emit("steady", 1000);
                    next = (struct timespec){next.tv_sec + (next.tv_nsec >= 999000000), (next.tv_nsec + 1000000) % 1000000000};
                    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
                }
            }
            puts("done");
            fflush(stdout);
        } while (getchar() != EOF);
    }
}
