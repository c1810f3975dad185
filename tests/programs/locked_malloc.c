/* An allocator that does everything behind one mutex, and makes wrapped calls while it holds it. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum { HEADER = 64 };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void *malloc(size_t size) {
    pthread_mutex_lock(&lock);
    char *memory = mmap(NULL, HEADER + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *(size_t *)memory = size;
    pthread_mutex_unlock(&lock);
    return memory + HEADER;
}

static size_t size_of(char *memory) { return *(size_t *)(memory - HEADER); }

void free(void *memory) {
    pthread_mutex_lock(&lock);
    if (memory) munmap((char *)memory - HEADER, HEADER + size_of(memory));
    pthread_mutex_unlock(&lock);
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }

void *realloc(void *old, size_t size) {
    void *memory = malloc(size);
    if (old) memcpy(memory, old, size < size_of(old) ? size : size_of(old));
    free(old);
    return memory;
}
