/* pipes COUNT: two threads on one CPU pass a byte there and back COUNT times, so it is nearly all context switches. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2], back[2];
static long count;

static void *echo(void *unused) {
    char byte;
    for (long i = 0; i < count; i++)
        if (read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1) exit(1);
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    count = atol(argv[1]);
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    pthread_t other;
    if (sched_setaffinity(0, sizeof one_cpu, &one_cpu) || pipe(there) || pipe(back)) return 1;
    if (pthread_create(&other, NULL, echo, NULL)) return 1;
    char byte = 0;
    for (long i = 0; i < count; i++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
    return pthread_join(other, NULL);
}
