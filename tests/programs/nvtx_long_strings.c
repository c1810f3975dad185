/* As XLA does, gives each of 1,000 ranges a payload with a long registered string. */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <string.h>

int main(void) {
    static char module[65331];
    memset(module, 'x', sizeof module - 1);
    nvtxDomainHandle_t domain = nvtxDomainCreateA("XLA");
    nvtxStringHandle_t strings[] = {nvtxDomainRegisterStringA(domain, "thunk"), nvtxDomainRegisterStringA(domain, module)};
    nvtxPayloadSchemaEntry_t entries[] = {
        {.flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE, .type = NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE},
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE, .name = "module"},
    };
    nvtxPayloadSchemaAttr_t schema = {.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, .entries = entries, .numEntries = 2, .payloadStaticSize = sizeof strings};
    schema.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE;
    nvtxPayloadData_t data = {nvtxPayloadSchemaRegister(domain, &schema), sizeof strings, strings};
    for (int i = 0; i < 1000; i++) {
        nvtxRangePushPayload(domain, &data, 1);
        nvtxDomainRangePop(domain);
    }
}
