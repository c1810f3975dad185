/* ITT's structs, from the headers of the part that is linked into programs. tools/generate_bindings.py reads this. */
#include <stdio.h>
#include <ittnotify_config.h>
