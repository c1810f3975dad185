/* Uses every form of NVTX event once. */
#include <assert.h>
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static nvtxEventAttributes_t named(const char *name) {
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = name;
    return event;
}

static void *end_elsewhere(void *id) {
    nvtxNameOsThreadW(gettid(), L"worker with a long name ✓");
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void payloads(nvtxDomainHandle_t domain) {
    nvtxEventAttributes_t event = named("number");
#define MARK(type, field, value) event.payloadType = NVTX_PAYLOAD_TYPE_##type, event.payload.field = value, nvtxMarkEx(&event)
    MARK(UNSIGNED_INT64, ullValue, 1ull << 63);
    MARK(INT64, llValue, -2);
    MARK(DOUBLE, dValue, 0.25);
    MARK(UNSIGNED_INT32, uiValue, 4000000000u);
    MARK(INT32, iValue, -5);
    MARK(FLOAT, fValue, 1.5f);

    struct batch { const char *name; int16_t layer; float loss; uint32_t shape[3]; char tag[8]; } batch = {"structured", -3, 0.5f, {2, 4, 8}, "train"};
    nvtxPayloadSchemaEntry_t entries[] = {
        {.flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_POINTER, .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING},
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT16, .name = "layer"},
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_FLOAT, .name = "loss"},
        {.flags = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE, .type = NVTX_PAYLOAD_ENTRY_TYPE_UINT32, .name = "shape", .arrayOrUnionDetail = 3},
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, .name = "tag", .arrayOrUnionDetail = 8, .offset = offsetof(struct batch, tag)},
    };
    nvtxPayloadSchemaAttr_t schema = {.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, .entries = entries, .numEntries = 5, .payloadStaticSize = sizeof batch};
    schema.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE;
    nvtxPayloadData_t data = {nvtxPayloadSchemaRegister(domain, &schema), sizeof batch, &batch};
    nvtxRangePushPayload(domain, &data, 1);
    nvtxRangePopPayload(domain, NULL, 0);
}

int main(void) {
    errno = EDOM;
    assert(nvtxRangePushA("outer") == 0 && nvtxRangePushW(L"wide ✓") == 1);
    assert(nvtxRangePop() == 1 && errno == EDOM);

    /* Domains nest independently, so this range crosses the end of "outer". */
    nvtxDomainHandle_t domain = nvtxDomainCreateA("io");
    nvtxDomainNameCategoryA(domain, 7, "disk");
    nvtxEventAttributes_t event = named(NULL);
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringW(domain, L"registered");
    event.category = 7, event.colorType = NVTX_COLOR_ARGB, event.color = 0xff102030;
    event.payloadType = NVTX_PAYLOAD_TYPE_INT64, event.payload.llValue = 42;
    assert(nvtxDomainRangePushEx(domain, &event) == 0);
    assert(nvtxRangePop() == 0);
    assert(nvtxDomainRangePop(nvtxDomainCreateW(L"io")) == 0);

    nvtxRangeId_t id = nvtxRangeStartA("crossing");
    pthread_t thread;
    pthread_create(&thread, NULL, end_elsewhere, &id);
    pthread_join(thread, NULL);
    nvtxMarkA("mark");
    payloads(domain);

    /* One buffer for several names, which ends where its mapping does. */
    char *pages = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + (1 << 16), 1 << 16);
    const char *names[] = {"reuse", "reused", "reuse", "reuse", "a name that differs only at the end 1", "a name that differs only at the end 2"};
    for (int i = 0; i < 12; i++) {
        nvtxRangePushA(strcpy(i < 6 ? pages : pages + (1 << 16) - strlen(names[i % 6]) - 1, names[i % 6]));
        nvtxRangePop();
    }
}
