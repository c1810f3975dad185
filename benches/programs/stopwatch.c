/* stopwatch FILE COMMAND...: runs a command, and writes what it cost to FILE as JSON.
 *
 * `start` and `end` are the command's own, in seconds on CLOCK_MONOTONIC. `cpu` (seconds) and `switches` also cover
 * every process that it started. The stopwatch is a subreaper and waits for them all, so a daemon counts too.
 *
 * With one stopwatch around a recorder and another inside it, around the program, the difference is the recorder's. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_SECONDS = 180 };
static volatile sig_atomic_t timed_out;

static void on_alarm(int number) { timed_out = number; }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static double seconds(struct timeval time) { return time.tv_sec + time.tv_usec * 1e-6; }

/* A child's pid cannot be reused until we reap it, so this reaches only processes of our own. */
static void kill_children(void) {
    FILE *children = fopen("/proc/thread-self/children", "r");
    if (!children) _exit(1);
    for (int pid; fscanf(children, "%d", &pid) == 1;) kill(pid, SIGKILL);
    fclose(children);
}

int main(int argc, char **argv) {
    if (argc < 3 || prctl(PR_SET_CHILD_SUBREAPER, 1)) return 2;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    alarm(MAX_SECONDS);

    double start = now(), end = start;
    pid_t command = fork();
    if (command < 0) return 2;
    if (command == 0) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    int exit_code = 1;
    for (;;) {
        int status;
        pid_t ended = wait(&status);
        if (ended < 0 && errno != EINTR) break;
        if (ended == command) {
            end = now();
            exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        }
        if (timed_out) kill_children();
    }
    if (timed_out) {
        fprintf(stderr, "%s, or a process that it started, was still running after %d s\n", argv[2], MAX_SECONDS);
        return 124;
    }

    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    FILE *file = fopen(argv[1], "w");
    if (!file) {
        perror(argv[1]);
        return 2;
    }
    fprintf(file, "{\"start\": %.6f, \"end\": %.6f, \"cpu\": %.6f, \"switches\": %ld}\n", start, end,
            seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_nvcsw + usage.ru_nivcsw);
    return fclose(file) ? 2 : exit_code;
}
