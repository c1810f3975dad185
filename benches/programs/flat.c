/* flat registered|plain COUNT [THREADS]: empty ranges in a loop, shared out between the threads. */
#include "timing.h"
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <string.h>

static long each;

static void *plain(void *unused) {
    for (long i = each; i > 0; i--) nvtxRangePushA("forward_pass"), nvtxRangePop();
    return unused;
}

static void *registered(void *unused) {
#ifndef PEER
    nvtxDomainHandle_t domain = nvtxDomainCreateA("bench");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "forward_pass");
    for (long i = each; i > 0; i--) nvtxDomainRangePushEx(domain, &event), nvtxDomainRangePop(domain);
#endif
    return unused;
}

static void on_threads(void *(*work)(void *), int count) {
    pthread_t others[count];
    for (int i = 1; i < count; i++) pthread_create(&others[i], NULL, work, NULL);
    work(NULL);
    for (int i = 1; i < count; i++) pthread_join(others[i], NULL);
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    int threads = argc > 3 ? atoi(argv[3]) : 1;
    each = atol(argv[2]) / threads;
    TIME(1, on_threads(strcmp(argv[1], "plain") ? registered : plain, threads));
}
