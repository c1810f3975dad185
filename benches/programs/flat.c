/* flat registered|plain COUNT: empty ranges in a loop. */
#include "timing.h"
#include <nvtx3/nvToolsExt.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    nvtxDomainHandle_t domain = nvtxDomainCreateA("bench");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "forward_pass");
    if (!strcmp(argv[1], "registered"))
        TIME(atol(argv[2]), (nvtxDomainRangePushEx(domain, &event), nvtxDomainRangePop(domain)));
    else
        TIME(atol(argv[2]), (nvtxRangePushA("forward_pass"), nvtxRangePop()));
}
