/* A CUPTI client that saves records as they come, for the stand-in driver to replay.
 *
 * Each is its size and the size of a name, as 32-bit numbers, then its bytes and that name with its NUL. The name is the
 * one that a kernel's or a device's record points to, or that of a call. */
#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *cupti;
static FILE *saved;

#define CUPTI(function) ((__typeof__(function) *)dlsym(cupti, #function))

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *size = 1 << 20, *max_records = 0;
    *buffer = calloc(1, *size);
}

static void save_record(const CUpti_Activity *record, uint32_t size) {
    const char *name = NULL;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) name = ((const CUpti_ActivityKernel8 *)record)->name;
    if (record->kind == CUPTI_ACTIVITY_KIND_DEVICE) name = ((const CUpti_ActivityDevice4 *)record)->name;
    if (record->kind == CUPTI_ACTIVITY_KIND_DRIVER)
        CUPTI(cuptiGetCallbackName)(CUPTI_CB_DOMAIN_DRIVER_API, ((const CUpti_ActivityAPI *)record)->cbid, &name);
    name = name ? name : "";
    uint32_t sizes[2] = {size, strlen(name) + 1};
    fwrite(sizes, sizeof sizes, 1, saved), fwrite(record, size, 1, saved), fwrite(name, sizes[1], 1, saved);
}

static void CUPTIAPI save_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL, *previous = NULL;
    for (; valid && CUPTI(cuptiActivityGetNextRecord)(buffer, valid, &record) == CUPTI_SUCCESS; previous = record)
        if (previous) save_record(previous, (uint8_t *)record - (uint8_t *)previous);
    if (previous) save_record(previous, buffer + valid - (uint8_t *)previous);
    free(buffer);
}

static void CUPTIAPI ignore_callback(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *about) {
    (void)data, (void)domain, (void)id, (void)about;
}

static void start_saving(const char *library, const char *path) {
    cupti = dlopen(library, RTLD_NOW), saved = fopen(path, "wb");
    CUpti_SubscriberHandle subscriber;
    if (!cupti || !saved || CUPTI(cuptiSubscribe)(&subscriber, ignore_callback, NULL) ||
        CUPTI(cuptiActivityRegisterCallbacks)(lend_buffer, save_buffer))
        fprintf(stderr, "cannot save the records of %s to %s\n", library, path), exit(1);
    CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_DEVICE,      CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                  CUPTI_ACTIVITY_KIND_MEMCPY,      CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                                  CUPTI_ACTIVITY_KIND_GRAPH_TRACE};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) CUPTI(cuptiActivityEnable)(kinds[i]);
}

static void finish_saving(void) {
    CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    fflush(saved);
}
