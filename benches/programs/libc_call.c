/* libc_call lock|call COUNT: takes a free lock, or makes a blocking call that returns at once, in a loop. */
#include "timing.h"
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

static void *nothing(void *unused) { return unused; }

int main(int argc, char **argv) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t thread;
    sem_t semaphore;
    /* libc leaves the atomic instructions out of a lock until there has been a second thread. */
    if (argc != 3 || pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL)) return 2;
    sem_init(&semaphore, 0, atol(argv[2]));
    if (!strcmp(argv[1], "lock")) TIME(atol(argv[2]), (pthread_mutex_lock(&lock), pthread_mutex_unlock(&lock)));
    else TIME(atol(argv[2]), sem_wait(&semaphore));
}
