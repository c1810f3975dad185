/* Prints a word, with no start files, so that it needs no symbol of a recent glibc. */
#include <unistd.h>

__attribute__((force_align_arg_pointer)) void _start(void) { _exit(write(1, "hello\n", 6) != 6); }
