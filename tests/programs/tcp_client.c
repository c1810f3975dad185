/* tcp_client [unix]: each of 40 steps asks a child process over loopback TCP, or a Unix socket, and waits for its answer. */
#include <arpa/inet.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long done;

__attribute__((noinline)) static void slow_backend(void) { usleep(10000), done++; }

static int connect_over_tcp(int ends[2]) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *any = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    return bind(listener, any, size) || listen(listener, 1) || getsockname(listener, any, &size) ||
           connect(ends[0], any, size) || (ends[1] = accept(listener, NULL, NULL)) < 0;
}

int main(int argc, char **argv) {
    int ends[2];
    char byte = 0;
    (void)argv;
    if (argc > 1 ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : connect_over_tcp(ends)) return 1;
    if (!fork()) {
        close(ends[0]);
        while (read(ends[1], &byte, 1) == 1) {
            slow_backend();
            if (write(ends[1], &byte, 1) != 1) return 1;
        }
        return 0;
    }
    for (int step = 0; step < 40; step++) {
        nvtxRangePushA("step");
        if (write(ends[0], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1) return 1;
        nvtxRangePop();
    }
    close(ends[0]);
    return wait(NULL) < 0;
}
