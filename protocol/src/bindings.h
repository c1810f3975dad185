/* ELF's structs and constants. tools/generate_bindings.py reads this. */
#include <elf.h>
