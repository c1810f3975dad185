/* NVTX ranges for frameworks.py, so that it needs no package for them. */
#include <nvtx3/nvToolsExt.h>

void push(const char *domain, const char *name) {
    nvtxEventAttributes_t range = {.version = NVTX_VERSION, .size = sizeof range, .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = name};
    nvtxDomainRangePushEx(domain ? nvtxDomainCreateA(domain) : NULL, &range);
}

void pop(const char *domain) { nvtxDomainRangePop(domain ? nvtxDomainCreateA(domain) : NULL); }
