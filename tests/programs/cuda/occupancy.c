/* Prints a torch.profiler trace of many launches on many GPUs. Each kernel is named by what NVIDIA's own calculator says
 * of it: a serial number, its occupancy, and whether registers, shared memory and the block's size limit it. */
#include <stdbool.h>
#include <stdio.h>
#include <cuda_occupancy.h>

/* A compute capability, then the threads and the KiB of shared memory of a multiprocessor. */
static const int GPUS[][4] = {{5, 2, 2048, 96},  {6, 0, 2048, 64},  {6, 1, 2048, 96},  {7, 0, 2048, 96},  {7, 5, 1024, 64},   {8, 0, 2048, 164},
                              {8, 6, 1536, 100}, {8, 7, 1536, 164}, {8, 9, 1536, 100}, {9, 0, 2048, 228}, {10, 0, 2048, 228}, {12, 0, 1536, 100}};
enum { GPU_COUNT = sizeof GPUS / sizeof *GPUS };

static int pick(int limit) {
    static unsigned long long seed = 1;
    seed = seed * 6364136223846793005ull + 1442695040888963407ull;
    return (seed >> 33) % limit;
}

int main(void) {
    printf("{\"deviceProperties\": [");
    for (int id = 0; id < GPU_COUNT; id++)
        printf("%s{\"id\": %d, \"name\": \"GPU\", \"computeMajor\": %d, \"computeMinor\": %d, \"maxThreadsPerMultiprocessor\": %d, \"warpSize\": 32,"
               "\"regsPerMultiprocessor\": 65536, \"sharedMemPerMultiprocessor\": %d, \"numSms\": 100}",
               id ? "," : "", id, GPUS[id][0], GPUS[id][1], GPUS[id][2], GPUS[id][3] * 1024);
    printf("], \"traceEvents\": [");
    for (int serial = 0; serial < 6000;) {
        const int id = pick(GPU_COUNT), *gpu = GPUS[id], reserved = gpu[0] >= 8 ? 1024 : 0;
        int threads = 1 + pick(pick(2) ? 128 : 1024), registers = pick(pick(2) ? 48 : 256), shared = pick(3) ? pick(1 << (8 + pick(11))) : 0;
        cudaOccDeviceProp device = {.computeMajor = gpu[0], .computeMinor = gpu[1], .maxThreadsPerBlock = 1024, .maxThreadsPerMultiprocessor = gpu[2],
                                    .regsPerBlock = 65536, .regsPerMultiprocessor = 65536, .warpSize = 32, .sharedMemPerBlock = 49152,
                                    .sharedMemPerMultiprocessor = gpu[3] * 1024, .numSms = 100,
                                    .sharedMemPerBlockOptin = gpu[3] * 1024 - reserved, .reservedSharedMemPerBlock = reserved};
        cudaOccFuncAttributes kernel = {.maxThreadsPerBlock = 1024, .numRegs = registers, .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                        .maxDynamicSharedSizeBytes = shared};
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &(cudaOccDeviceState){.carveoutConfig = -1}, threads, shared)) return 1;
        /* Such a kernel cannot be launched. */
        if (result.activeBlocksPerMultiprocessor == 0) continue;
        printf("%s{\"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"%d %f %d %d %d\", \"pid\": %d, \"tid\": 7, \"ts\": %d, \"dur\": 1, \"args\": {\"device\": %d, \"stream\": 7, \"correlation\": 1,"
               "\"registers per thread\": %d, \"shared memory\": %d, \"grid\": [%d, 5, 5], \"block\": [%d, 1, 1]}}",
               serial ? "," : "", serial, 100.0 * result.activeBlocksPerMultiprocessor * ((threads + 31) / 32) * 32 / gpu[2],
               !!(result.limitingFactors & OCC_LIMIT_REGISTERS), !!(result.limitingFactors & OCC_LIMIT_SHARED_MEMORY),
               !!(result.limitingFactors & (OCC_LIMIT_WARPS | OCC_LIMIT_BLOCKS)), id, serial, id, registers, shared,
               result.activeBlocksPerMultiprocessor, threads);
        serial++;
    }
    puts("]}");
}
