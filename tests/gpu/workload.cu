// workload [kill]: known CUDA work on two streams. It prints the long kernel's milliseconds, by CUDA events.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <unistd.h>
#include <vector>

#define CHECK(call)                                                           \
    if (cudaError_t error = (call)) {                                         \
        std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));   \
        std::exit(1);                                                         \
    }

template <typename T> __global__ void scale(T *values) { values[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

__global__ void node(float *values) { values[0] += 1; }

__global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}

int main(int argc, char **) {
    constexpr size_t BYTES = 1 << 20;
    float *device[2], *pinned;
    std::vector<float> pageable(BYTES / sizeof(float));
    cudaStream_t streams[2];
    CHECK(cudaMallocHost(&pinned, BYTES));
    for (int i = 0; i < 2; i++) {
        CHECK(cudaMalloc(&device[i], BYTES));
        CHECK(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
    }
    CHECK(cudaMemcpyAsync(device[0], pageable.data(), BYTES, cudaMemcpyHostToDevice, streams[0]));
    CHECK(cudaMemsetAsync(device[1], 0, BYTES, streams[1]));
    for (int i = 0; i < 1000; i++) scale<<<8, 128, 0, streams[i % 2]>>>(device[i % 2]);
    CHECK(cudaMemcpyAsync(pinned, device[1], BYTES / 2, cudaMemcpyDeviceToHost, streams[1]));
    CHECK(cudaDeviceSynchronize());
    if (argc > 1) {
        sleep(1);
        raise(SIGKILL);
    }

    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 3; i++) node<<<1, 1, 0, streams[0]>>>(device[0]);
    CHECK(cudaStreamEndCapture(streams[0], &graph));
    CHECK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    for (int i = 0; i < 5; i++) CHECK(cudaGraphLaunch(runnable, streams[0]));

    // The first spin loads the kernel, so that the events time nothing but the second.
    cudaEvent_t before, after;
    float milliseconds;
    CHECK(cudaEventCreate(&before));
    CHECK(cudaEventCreate(&after));
    spin<<<1, 1, 0, streams[0]>>>(10000000);
    CHECK(cudaEventRecord(before, streams[0]));
    spin<<<1, 1, 0, streams[0]>>>(100000000);
    CHECK(cudaEventRecord(after, streams[0]));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaEventElapsedTime(&milliseconds, before, after));
    std::printf("%f\n", milliseconds);
}
