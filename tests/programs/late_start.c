/* Sheds the agent, runs for a while without it, and then loads and starts it by hand. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc == 1) {
        char *args[] = {argv[0], getenv("LD_PRELOAD"), getenv("TRACE_SESSION"), NULL}, *nothing[] = {NULL};
        return syscall(SYS_execve, argv[0], args, nothing);
    }
    usleep(2000);
    bool (*start)(const char *) = (bool (*)(const char *))dlsym(dlopen(argv[1], RTLD_NOW), "trace_agent_start");
    usleep(2000);
    printf("%d ", start("no session"));
    printf("%d\n", start(argv[2]));
    for (int i = 0; i < 3; i++) usleep(2000);
}
