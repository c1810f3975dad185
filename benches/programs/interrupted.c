/* Reads the clock for two seconds, and prints the share of them, in percent, that passed in jumps of over 1 µs. */
#include "timing.h"

int main(void) {
    double start = seconds(), last = start, away = 0;
    for (double now; (now = seconds()) < start + 2; last = now)
        if (now - last > 1e-6) away += now - last;
    printf("%f %.15f\n", 100 * away / (last - start), seconds_per_tick());
}
