/* sorting ROUNDS: sorts and formats at the end of varied call chains, with no system call. */
#include "timing.h"

static unsigned state = 1, numbers[512];
static volatile unsigned sink;

static unsigned next(void) { return (state = state * 1664525 + 1013904223) >> 8; }

static int compare(const void *left, const void *right) {
    return (*(const unsigned *)left > *(const unsigned *)right) - (*(const unsigned *)left < *(const unsigned *)right);
}

__attribute__((noipa)) static void sort(void) {
    for (int i = 0; i < 512; i++) numbers[i] = next();
    qsort(numbers, 512, sizeof *numbers, compare);
}

__attribute__((noipa)) static void format(void) {
    char text[64];
    for (int i = 0; i < 50; i++) sink += snprintf(text, sizeof text, "%u %g", next(), next() / 7.0);
}

__attribute__((noipa)) static void descend(int depth) {
    volatile char frame[200] = {0};
    if (depth > 0) descend(depth - 1);
    else next() % 2 ? sort() : format();
    sink += frame[0];
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    TIME(atol(argv[1]), descend(10 + next() % 8));
}
