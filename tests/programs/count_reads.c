/* A preload of the user's own, which wraps `read` through RTLD_NEXT and reports each call of one byte. */
#include <dlfcn.h>
#include <unistd.h>

ssize_t read(int file, void *buffer, size_t size) {
    ssize_t (*next)(int, void *, size_t) = (ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read");
    if (size == 1 && write(1, "r", 1) != 1) return -1;
    return next(file, buffer, size);
}
