/* Prints a word, however it is built. */
#include <stdio.h>

int main(void) { return puts("hello") < 0; }
