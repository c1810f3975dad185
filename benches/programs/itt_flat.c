/* itt_flat COUNT: empty ITT tasks in a loop. */
#include "timing.h"
#include <ittnotify.h>

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    __itt_domain *domain = __itt_domain_create("bench");
    __itt_string_handle *name = __itt_string_handle_create("forward_pass");
    TIME(atol(argv[1]), __itt_task_begin(domain, __itt_null, __itt_null, name); __itt_task_end(domain));
}
