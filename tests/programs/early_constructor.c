/* A library whose constructor runs before the agent's, in a program that keeps __gmon_start__ for itself. */
#ifdef LIBRARY
#include <nvtx3/nvToolsExt.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((constructor)) static void early(void) {
    char *args[] = {"sleep", "0.01", NULL};
    if (posix_spawnp(NULL, args[0], NULL, NULL, args, environ) == 0) wait(NULL);
    nvtxRangePushA("early");
    nvtxRangePop();
}
#else
void __gmon_start__(void) {}
int main(void) {}
#endif
