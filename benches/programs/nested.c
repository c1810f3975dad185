/* nested COUNT: ranges four deep, with 47 names of skewed frequencies, around varied real work. */
#include "timing.h"
#include <nvtx3/nvToolsExt.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHASE = 1 << 23 };
/* The first name of each depth, and the end of the last. */
static const int FIRST_NAME[] = {0, 1, 5, 17, 47};
static char names[47][24], from[8192], to[8192];
static uint32_t chase[CHASE], position;
static uint64_t state = 88172645463325252u;
static long left;

static uint32_t next(void) {
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state >> 32;
}

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static void work(int name) {
    int values[16], count = 6 + next() % 10;
    switch (name % 6) {
    case 0: memcpy(to, from, 512 + next() % 7680); break;
    case 1:
        for (int i = 0; i < count; i++) values[i] = next() % 1000;
        qsort(values, count, sizeof *values, compare);
        break;
    case 2:
        for (int i = 0; i < count; i++) {
            void *volatile block = malloc(16 + next() % 4096);
            free(block);
        }
        break;
    case 3: snprintf(to, 64, "%u %f", next(), next() / 7.0); break;
    case 4: syscall(SYS_getppid); break;
    default:
        for (int i = 0; i < count / 3; i++) position = (chase[position] + next()) % CHASE;
    }
    __asm__ volatile("" : : "r"(to), "r"(position) : "memory");
}

static void range(int depth) {
    /* Cubing a uniform number makes a depth's first names far more common than its last. */
    double pick = next() / 4294967296.0;
    int name = FIRST_NAME[depth] + (int)(pick * pick * pick * (FIRST_NAME[depth + 1] - FIRST_NAME[depth]));
    left--;
    nvtxRangePushA(names[name]);
    if (depth == 3)
        work(name);
    else
        for (int children = 2 + next() % 5; children > 0 && left > 0; children--) range(depth + 1);
    nvtxRangePop();
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    left = atol(argv[1]);
    for (int i = 0; i < 47; i++) snprintf(names[i], sizeof *names, "stage_%d", i);
    for (int i = 0; i < CHASE; i++) chase[i] = next();
    TIME(1, while (left > 0) range(0));
}
