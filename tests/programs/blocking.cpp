// blocking SCENARIO: makes blocking calls in some way that a wrapper could get wrong, and prints what it saw.
#include <atomic>
#include <cassert>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <fcntl.h>
#include <linux/futex.h>
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <string>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

#define APART extern "C" __attribute__((noipa))

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static int never[2];
static char byte;
static sigjmp_buf back;

static timespec after(clockid_t clock, long milliseconds) {
    timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += milliseconds * 1000000;
    return {time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000};
}

// Runs a handler once this thread, the first, is blocked.
static void soon(void (*handler)(int), int flags = 0) {
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_NODEFER | flags;
    sigaction(SIGALRM, &action, nullptr);
    std::thread([thread = pthread_self()] {
        // The first thread's state is its process's.
        for (char state = 0; state != 'S'; sched_yield()) {
            FILE *stat = fopen("/proc/self/stat", "r");
            if (fscanf(stat, "%*d %*s %c", &state) != 1) abort();
            fclose(stat);
        }
        pthread_kill(thread, SIGALRM);
    }).detach();
}

APART void nap() {
    usleep(2000);
    byte++;
}

APART void wait_for_holder() {
    pthread_mutex_lock(&first);
    pthread_mutex_unlock(&first);
    byte++;
}

APART void take_both(pthread_mutex_t *one, pthread_mutex_t *other, pthread_barrier_t *together) {
    pthread_mutex_lock(one);
    pthread_barrier_wait(together);
    pthread_mutex_lock(other);
    byte++;
}

static void each_kind() {
    for (int i = 0; i < 10; i++) nap();
    pollfd nothing = {never[0], POLLIN, 0};
    poll(&nothing, 1, 2);
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    timespec until = after(CLOCK_REALTIME, 20), span = {0, 2000000};
    sem_timedwait(&semaphore, &until);
    int word = 0;
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &span);
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
    for (int i = 0; i < 100000; i++) wait_for_holder();
    pthread_mutex_lock(&first);
    std::thread waiter(wait_for_holder);
    // The lock word reads 2 once someone is waiting.
    while (__atomic_load_n(&first.__data.__lock, __ATOMIC_RELAXED) != 2) sched_yield();
    poll(&nothing, 1, 2);
    pthread_mutex_unlock(&first);
    waiter.join();
}

#ifdef __x86_64__
__asm__(".symver old_init, pthread_cond_init@GLIBC_2.2.5");
__asm__(".symver old_wait, pthread_cond_timedwait@GLIBC_2.2.5");
extern "C" int old_init(pthread_cond_t *, void *), old_wait(pthread_cond_t *, pthread_mutex_t *, const timespec *);
#else
#define old_init pthread_cond_init
#define old_wait pthread_cond_timedwait
#endif

static void conditions() {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_t monotonic, old;
    pthread_cond_init(&monotonic, &attributes);
    pthread_mutex_lock(&first);
    timespec until = after(CLOCK_MONOTONIC, 30);
    printf("%s\n", strerror(pthread_cond_timedwait(&monotonic, &first, &until)));
    timespec now = after(CLOCK_MONOTONIC, 0);
    assert(now.tv_sec * 1000000000 + now.tv_nsec >= until.tv_sec * 1000000000 + until.tv_nsec);
    // The old kind is one pointer long, and the new code would write past it.
    memset(&old, 0x55, sizeof old);
    old_init(&old, nullptr);
    until = after(CLOCK_REALTIME, 30);
    int result = old_wait(&old, &first, &until);
    printf("%s %x\n", strerror(result), old.__size[32]);
}

static void undisturbed() {
    std::atomic<bool> done{false};
    std::thread spinner([&] {
        while (!done) {}
    });
    pollfd nothing = {never[0], POLLIN, 0};
    int sink = open("/dev/null", O_WRONLY);
    for (int i = 0; i < 50; i++) {
        errno = 1000 + i;
        int results = poll(&nothing, 1, 2) | (write(sink, "", 1) - 1) | pthread_mutex_lock(&first) | pthread_mutex_unlock(&first);
        assert(results == 0 && errno == 1000 + i);
        results = read(-1, &byte, 1);
        assert(results == -1 && errno == EBADF);
    }
    done = true;
    spinner.join();
}

APART void on_fiber() { nap(); }

static void leaving() {
    soon([](int) { throw 7; });
    try {
        printf("%zd\n", read(never[0], &byte, 1));
    } catch (int thrown) {
        printf("caught %d\n", thrown);
    }

    soon([](int) { siglongjmp(back, 1); });
    if (!sigsetjmp(back, 1)) printf("%zd\n", read(never[0], &byte, 1));

    pthread_t thread;
    pthread_create(&thread, nullptr, [](void *) -> void * {
        struct Cleanup {
            ~Cleanup() { puts("cleaned up"); }
        } cleanup;
        return (void *)read(never[0], &byte, 1);
    }, nullptr);
    void *result;
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("cancelled: %d\n", result == PTHREAD_CANCELED);

    // A handler on a stack above the call that it interrupts.
    char alternate[20000];
    stack_t stack = {alternate, 0, sizeof alternate};
    sigaltstack(&stack, nullptr);
    soon([](int) { nap(); }, SA_ONSTACK);
    printf("%d\n", pause());

    // A fiber of one page, with nothing mapped on either side.
    char *pages = (char *)mmap(nullptr, 3 * getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + getpagesize(), getpagesize(), PROT_READ | PROT_WRITE);
    ucontext_t fiber, own;
    getcontext(&fiber);
    fiber.uc_stack = {pages + getpagesize(), 0, (size_t)getpagesize()};
    fiber.uc_link = &own;
    makecontext(&fiber, on_fiber, 0);
    swapcontext(&own, &fiber);

    nvtxRangePushA("afterwards");
    nap();
    nvtxRangePop();
}

// Leaves calls at any instruction, many times over.
static void at_random() {
    for (int i = 0; i < 300; i++) {
        pthread_t thread;
        pthread_create(&thread, nullptr, [](void *) -> void * {
            pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
            for (;;) usleep(50);
        }, nullptr);
        usleep(i);
        pthread_cancel(thread);
        pthread_join(thread, nullptr);
    }
    static volatile int jumps;
    signal(SIGALRM, [](int) { siglongjmp(back, 1); });
    if (!sigsetjmp(back, 1)) ualarm(333, 333);
    for (jumps = jumps + 1; jumps < 1000;) byte = jumps % 2 ? usleep(50) : write(-1, "", 0);
    signal(SIGALRM, SIG_IGN);
    for (int i = 0; i < 10; i++) poll(nullptr, 0, 1);
}

int main(int, char **argv) {
    std::string scenario = argv[1];
    if (pipe(never)) return 2;
    if (scenario == "each") each_kind();
    if (scenario == "conditions") conditions();
    if (scenario == "undisturbed") undisturbed();
    if (scenario == "leaving") leaving();
    if (scenario == "random") at_random();
    if (scenario == "deadlock") {
        pthread_barrier_t together;
        pthread_barrier_init(&together, nullptr, 2);
        std::thread other(take_both, &second, &first, &together);
        take_both(&first, &second, &together);
    }
    if (scenario == "malloc") {
        std::vector<pthread_t> threads(64);
        for (auto &thread : threads)
            pthread_create(&thread, nullptr, [](void *) -> void * {
                for (int i = 0; i < 200; i++) {
                    void *volatile memory = malloc(1 << (i % 22));
                    free(memory);
                }
                return nullptr;
            }, nullptr);
        for (auto thread : threads) pthread_join(thread, nullptr);
    }
    puts("done");
}
