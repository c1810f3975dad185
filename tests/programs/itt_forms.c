/* The forms of ITT's tasks that its Python package lacks. With an argument, one task has a timestamp of its own. */
#define INTEL_ITTNOTIFY_API_PRIVATE
#include <ittnotify.h>
#include <stdio.h>

static void work(void) {}

int main(int argc, char **argv) {
    __itt_domain *domain = __itt_domain_create("forms");
    __itt_string_handle *outer = __itt_string_handle_create("outer");
    __itt_task_begin(domain, __itt_null, __itt_null, outer);
    for (int i = 0; i < 3; i++) {
        __itt_task_begin_fn(domain, __itt_null, __itt_null, (void *)work);
        work();
        __itt_task_end(domain);
    }
    if (argc > 1) {
        __itt_task_begin_ex(domain, NULL, 5, __itt_null, __itt_null, __itt_string_handle_create(argv[1]));
        __itt_task_end(domain);
    }
    __itt_id id = __itt_id_make(domain, 7);
    __itt_task_begin_overlapped(domain, id, __itt_null, __itt_string_handle_create("overlapped"));
    __itt_task_end_overlapped_ex(domain, NULL, 0, id);
    __itt_marker(domain, __itt_null, __itt_string_handle_create("marker"), __itt_scope_track);
    __itt_task_end(domain);
    __itt_string_handle *first = __itt_string_handle_create("marker"), *again = __itt_string_handle_create("marker");
    printf("%d\n", first == again);
}
