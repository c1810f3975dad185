/* Spins in the PLT stub of toascii for a while. A stub is a single jump, on which some CPUs hardly ever take a timer
   interrupt, so its slot in the GOT is pointed back at the stub itself. Link it with -z norelro. */
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static void finish(int signal) { _exit(signal != SIGVTALRM); }

int main(void) {
    char *stub;
    int32_t distance;
    __asm__("lea toascii@PLT(%%rip), %0" : "=r"(stub));
    /* jmp *distance(%rip), perhaps after an endbr64. */
    char *jump = memmem(stub, 16, "\xff\x25", 2);
    if (!jump) return 2;
    memcpy(&distance, jump + 2, sizeof distance);
    memcpy(jump + 6 + distance, &stub, sizeof stub);
    signal(SIGVTALRM, finish);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 200000}, NULL);
    ((void (*)(void))stub)();
}
