/* phases: runs each line of its input, and echoes it when done. "push NAME", "pop", "emit NAME COUNT",
 * "start NAME", "end", "other NAME" (a range in the domain `other`), "sleep MS", "spin MS" and "hang". */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define IS(word) (!strcmp(verb, word))

__attribute__((noinline)) static void spin(long milliseconds) {
    for (clock_t end = clock() + milliseconds * 1000; clock() < end;)
        for (volatile int i = 0; i < 100000; i++) {}
}

__attribute__((noinline)) static void hang(void) {
    for (;;) sleep(1000);
}

int main(void) {
    nvtxDomainHandle_t other = nvtxDomainCreateA("other");
    nvtxRangeId_t id = 0;
    for (char line[200], verb[50], name[50] = ""; fgets(line, sizeof line, stdin);) {
        long count = 0, depth = 0;
        if (sscanf(line, "%49s %49s %ld", verb, name, &count) < 1) return 2;
        nvtxEventAttributes_t event = {.size = sizeof event, .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = name};
        if (IS("push")) depth = nvtxRangePushA(name);
        if (IS("pop")) depth = nvtxRangePop();
        while (IS("emit") && count--) nvtxRangePushA(name), nvtxRangePop();
        if (IS("start")) id = nvtxRangeStartA(name);
        if (IS("end")) nvtxRangeEnd(id);
        if (IS("other")) nvtxDomainRangePushEx(other, &event), nvtxDomainMarkEx(other, &event), nvtxDomainRangePop(other);
        if (IS("sleep")) usleep(1000 * atol(name));
        if (IS("spin")) spin(atol(name));
        printf("%s %ld\n", verb, depth), fflush(stdout);
        if (IS("hang")) hang();
    }
}
