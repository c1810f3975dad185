/* Runs a fiber that has no return address, on a stack that lies right below another mapping. For each 's' of its input
   the fiber sleeps, and at a 'u' it unmaps that neighbour. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STACK_BYTES = 1 << 16 };
static char *neighbour;

__attribute__((used)) static void fiber(void) {
    for (int letter; (letter = getchar()) != EOF;)
        if (letter == 's') usleep(2000);
        else munmap(neighbour, STACK_BYTES);
    exit(0);
}

/* Its unwind table says that the return address is the word at the new stack pointer, which is the neighbour's first. */
void switch_to(char *top);
#ifdef __x86_64__
__asm__(".text; switch_to: .cfi_startproc; mov %rdi, %rsp; call fiber; ud2; .cfi_endproc");
#else
__asm__(".text; switch_to: .cfi_startproc; mov sp, x0; .cfi_def_cfa sp, 16; .cfi_offset 30, -16; bl fiber; udf 0; .cfi_endproc");
#endif

int main(void) {
    char *stacks = mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stacks == MAP_FAILED) return 1;
    neighbour = stacks + STACK_BYTES;
    switch_to(neighbour);
}
