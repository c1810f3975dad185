/* server ranges|plain [fixed]: a server that is mostly idle, and its client. Unless it is fixed, one request scans all
 * keys. With ranges, another waits for a database. */
#include <nvtx3/nvToolsExt.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OWN __attribute__((noinline)) static void

static volatile long done;

OWN scan_all_keys(void) {
    for (clock_t end = clock() + 300000; clock() < end;)
        for (volatile int i = 0; i < 100000; i++) {}
}

OWN ask_database(void) { usleep(250000), done++; }

OWN handle(char request) {
    if (request == 'k') scan_all_keys();
    if (request == 'd') ask_database();
    done++;
}

int main(int argc, char **argv) {
    int has_ranges = !strcmp(argv[1], "ranges"), is_faulty = argc < 3, ends[2], poller = epoll_create1(0);
    if (pipe(ends)) return 1;
    if (!fork()) {
        for (int number = 0; number < 500; number++) {
            char request = is_faulty && number == 300 ? 'k' : is_faulty && has_ranges && number == 100 ? 'd' : 'g';
            if (write(ends[1], &request, 1) != 1) return 1;
            usleep(3000);
        }
        return 0;
    }
    close(ends[1]);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
    for (char request; epoll_wait(poller, &event, 1, -1) == 1 && read(ends[0], &request, 1) == 1;) {
        if (has_ranges) nvtxRangePushA("request");
        handle(request);
        if (has_ranges) nvtxRangePop();
    }
    return wait(NULL) < 0;
}
