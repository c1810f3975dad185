/* Something to record with no GPU and no libraries: three threads that share a lock while they count primes. */
#include <pthread.h>
#include <stdio.h>

enum { LIMIT = 4000000, BATCH = 20000, THREADS = 3 };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int next_batch = 2, primes;

static int is_prime(int number) {
    for (int divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return 0;
    return 1;
}

static void *count_primes(void *unused) {
    for (int found = 0;;) {
        pthread_mutex_lock(&lock);
        int first = next_batch;
        next_batch += BATCH;
        primes += found;
        pthread_mutex_unlock(&lock);
        if (first >= LIMIT) return unused;
        found = 0;
        for (int number = first; number < first + BATCH && number < LIMIT; number++) found += is_prime(number);
    }
}

int main(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, count_primes, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    printf("%d primes below %d\n", primes, LIMIT);
}
