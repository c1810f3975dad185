/* ranges SCENARIO [COUNT]: emits a known number of NVTX events in some awkward way. */
#include <assert.h>
#include <dirent.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) (!strcmp(scenario, name))
static long count;
static volatile long handled;

static void *emit(void *name) {
    for (long i = 0; i < count; i++) {
        nvtxRangePushA(name);
        nvtxRangePop();
    }
    return NULL;
}

static void on_timer(int signal) {
    (void)signal;
    nvtxRangePushA("handler");
    nvtxRangePop();
    handled++;
}

static int entries(const char *path) {
    int found = 0;
    DIR *folder = opendir(path);
    while (readdir(folder)) found++;
    closedir(folder);
    return found;
}

/* Runs `self plain 10` through each way of starting a program, with nothing in its environment. */
static void children(char *self) {
    char *args[] = {self, "plain", "10", NULL}, *empty[] = {NULL}, command[256];
    snprintf(command, sizeof command, "%s plain 10", self);
    clearenv();
    for (int way = 0; way < 8; way++) {
        if (fork() == 0) {
            if (way == 0) execve(self, args, empty);
            if (way == 1) execv(self, args);
            if (way == 2) execvp(self, args);
            if (way == 3) execvpe(self, args, NULL);
            if (way == 4) execl(self, self, "plain", "10", "4", "5", "6", "7", "8", "9", NULL);
            if (way == 5) execlp(self, self, "plain", "10", NULL);
            if (way == 6) execle(self, self, "plain", "10", "4", "5", NULL, empty);
            if (way == 7) fexecve(fileno(fopen(self, "r")), args, empty);
            abort();
        }
    }
    assert(execl("/no/such/program", "x", NULL) == -1);
    int failed = posix_spawn(NULL, self, NULL, NULL, args, empty) | posix_spawnp(NULL, self, NULL, NULL, args, empty);
    failed |= system(command) | pclose(popen(command, "r"));
    if (vfork() == 0) _exit(execve(self, args, empty));
    for (int status; wait(&status) > 0;) failed |= status;
    assert(!failed);
}

int main(int argc, char **argv) {
    const char *scenario = argv[1];
    count = argc > 2 ? atol(argv[2]) : 1000;
    if (IS("plain")) {
        emit("plain");
    } else if (IS("threads")) {
        pthread_t threads[8];
        for (int wave = 0; wave < 20; wave++) {
            for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, emit, "worker");
            for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
        }
    } else if (IS("forks")) {
        nvtxRangePushA("parent");
        for (int i = 0; i < 4; i++)
            if ((i % 2 ? fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) emit("child"), nvtxRangePop(), _exit(0);
        while (wait(NULL) > 0) {}
        nvtxRangePop();
    } else if (IS("children")) {
        children(argv[0]);
    } else if (IS("daemon")) {
        if (fork() == 0 && setsid() > 0 && fork() == 0) usleep(200000), execle(argv[0], argv[0], "plain", NULL, (char *[]){NULL});
    } else if (IS("mixed")) { /* Four events each time round. */
        for (long i = 0; i < count; i++) {
            nvtxRangePushA("outer");
            nvtxRangeId_t id = nvtxRangeStartA("crossing");
            nvtxRangePushA("inner");
            nvtxMarkA("mark");
            nvtxRangePop();
            nvtxRangeEnd(id);
            nvtxRangePop();
        }
    } else if (IS("crossing")) { /* Each begins before the last has ended. */
        for (nvtxRangeId_t last = nvtxRangeStartA("crossing"), next; count--; last = next)
            next = nvtxRangeStartA("crossing"), nvtxRangeEnd(last);
    } else if (IS("deep")) {
        for (long i = 0; i < count; i++) nvtxRangePushA("deep");
        for (long i = 0; i <= count; i++) nvtxRangePop();
        emit("after");
    } else if (IS("signals")) {
        nvtxMarkA("ready");
        signal(SIGALRM, on_timer);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
        emit("plain");
        signal(SIGALRM, SIG_IGN);
        printf("%ld\n", handled);
    } else if (IS("scribble")) { /* Overwrites the write cursor of this thread's ring, at the given word. */
        pthread_t thread;
        nvtxMarkA("first");
        pthread_create(&thread, NULL, emit, "worker");
        pthread_join(thread, NULL);
        char line[512];
        unsigned long *arena = NULL;
        for (FILE *maps = fopen("/proc/self/maps", "r"); !arena && fgets(line, sizeof line, maps);)
            if (strstr(line, "memfd:trace")) arena = (unsigned long *)strtoul(line, NULL, 16);
        for (int i = 0; i < 200; i++, usleep(1000)) arena[atoi(argv[3])] = -1;
        count = 100000;
        emit("plain");
    } else if (IS("footprint")) {
        emit("plain");
        printf("%d threads, %d descriptors\n", entries("/proc/self/task"), entries("/proc/self/fd"));
        fflush(stdout);
        return system("grep -E 'Sig(Blk|Ign)' /proc/self/status");
    } else if (IS("names")) {
        static char huge[1 << 20];
        memset(huge, 'x', sizeof huge - 1);
        char *names[] = {"quote\" comma, tab\t line\nbreak", "\033[2Jescape", "=1+1", "bad \xff byte", huge, NULL};
        for (int i = 0; i < 6; i++) emit(names[i]);
    } else { /* The rest end with a range open. */
        nvtxRangePushA("unfinished");
        emit("plain");
        if (IS("_exit")) _exit(7);
        if (IS("abort")) abort();
        if (IS("segfault")) raise(SIGSEGV);
        if (IS("kill")) raise(SIGKILL);
        if (IS("exec")) execl("/bin/sh", "sh", "-c", "exit 9", NULL);
        puts("waiting");
        fflush(stdout);
        /* For each line of input, as many ranges again. */
        if (IS("input")) {
            while (getchar() != EOF) emit("plain");
            return puts("finished") < 0;
        }
        for (;;) pause();
    }
}
