/* Replays the records that tests/gpu/save.h saved, byte for byte apart from their times, names and thread. It is a part of driver.c. */
#include <assert.h>
#include <stdio.h>

struct saved {
    uint32_t size;
    CUpti_Activity *record;
    char *name;
};

/* The place of a record's start, which its end follows. */
static uint64_t *times_of(CUpti_Activity *record) {
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return (uint64_t *)((char *)record + offsetof(Kernel, start));
    case CUPTI_ACTIVITY_KIND_MEMCPY: return (uint64_t *)((char *)record + offsetof(Memcpy, start));
    case CUPTI_ACTIVITY_KIND_MEMSET: return (uint64_t *)((char *)record + offsetof(Memset, start));
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: return (uint64_t *)((char *)record + offsetof(Synchronisation, start));
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE: return (uint64_t *)((char *)record + offsetof(Graph, start));
    case CUPTI_ACTIVITY_KIND_DRIVER: return (uint64_t *)((char *)record + offsetof(Call, start));
    default: return NULL;
    }
}

void standin_replay(const char *path) {
    static struct saved all[1 << 16];
    FILE *file = fopen(path, "rb");
    assert(file);
    uint64_t first = UINT64_MAX, last = 0, count = 0;
    for (uint32_t sizes[2]; fread(sizes, sizeof sizes, 1, file) == 1; count++) {
        assert(count < sizeof all / sizeof *all);
        all[count] = (struct saved){sizes[0], malloc(sizes[0]), malloc(sizes[1])};
        size_t parts = fread(all[count].record, sizes[0], 1, file) + fread(all[count].name, sizes[1], 1, file);
        assert(parts == 2);
        const uint64_t *times = times_of(all[count].record);
        if (times && times[0] < first) first = times[0];
        if (times && times[1] > last) last = times[1];
    }
    fclose(file);
    inject();
    uint64_t shift = now() - first;
    usleep((last - first) / 1000);
    for (struct saved *saved = all; saved < all + count; saved++) {
        uint64_t *times = times_of(saved->record);
        if (times) times[0] += shift, times[1] += shift;
        if (saved->record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ((Kernel *)saved->record)->name = saved->name;
        if (saved->record->kind == CUPTI_ACTIVITY_KIND_DEVICE) ((Device *)saved->record)->name = saved->name;
        if (saved->record->kind == CUPTI_ACTIVITY_KIND_DRIVER) {
            ((Call *)saved->record)->threadId = gettid();
            standin_profiler->name_driver_call(((Call *)saved->record)->cbid, saved->name);
        }
        standin_profiler->add(saved->record, saved->size);
    }
}
