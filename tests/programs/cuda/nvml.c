/* A stand-in for NVML, with the real header's signatures and the stand-in driver's two GPUs.
 *
 * STANDIN_REASONS is the mask of reasons for which their clocks are at half speed. STANDIN_OLD makes it a driver that has no
 * instant reading of power. STANDIN_STUCK makes a reading never end. */
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SUCCEED(effect) { effect; return NVML_SUCCESS; }

static unsigned long long reasons(void) { return getenv("STANDIN_REASONS") ? strtoull(getenv("STANDIN_REASONS"), NULL, 0) : 0; }

nvmlReturn_t nvmlInit_v2(void) SUCCEED()
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) SUCCEED(*count = 2)
/* Its order is not CUDA's. */
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) SUCCEED(*device = (nvmlDevice_t)(size_t)(2 - index))
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) SUCCEED(snprintf(name, size, "Stand-in GPU"))
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size)
    SUCCEED(snprintf(uuid, size, "GPU-%02zx000000-0000-0000-0000-000000000000", (size_t)device))
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates)
    SUCCEED(while (getenv("STANDIN_STUCK")) pause(); rates->gpu = 100; rates->memory = 40)
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
    SUCCEED(memory->total = 80e9; memory->free = 77e9; memory->used = 3e9)
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock) SUCCEED(*clock = type == NVML_CLOCK_SM ? 1980 : 1)
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
    SUCCEED(*clock = type == NVML_CLOCK_MEM ? 2619 : type != NVML_CLOCK_SM ? 1 : reasons() ? 990 : 1980)
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *celsius)
    SUCCEED(*celsius = sensor == NVML_TEMPERATURE_GPU ? 60 + (size_t)device : 0)
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) SUCCEED(*milliwatts = 300000)
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long *mask) SUCCEED(*mask = reasons())

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *values) {
    for (nvmlFieldValue_t *value = values; value < values + count; value++) {
        int is_known = value->fieldId == NVML_FI_DEV_POWER_INSTANT && !getenv("STANDIN_OLD");
        value->nvmlReturn = is_known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        value->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        value->value.uiVal = 650500;
    }
    return NVML_SUCCESS;
}
