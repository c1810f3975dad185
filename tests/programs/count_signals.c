/* Says how many times each of a few signals came, until its input ends. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t counts[NSIG];

static void count(int number) {
    counts[number]++;
    if (write(1, "!\n", 2) < 0) _exit(1);
}

int main(void) {
    signal(SIGINT, count), signal(SIGTERM, count), signal(SIGHUP, count), signal(SIGUSR1, count), signal(SIGUSR2, count);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {}
    printf("%d %d %d %d %d\n", counts[SIGINT], counts[SIGTERM], counts[SIGHUP], counts[SIGUSR1], counts[SIGUSR2]);
}
