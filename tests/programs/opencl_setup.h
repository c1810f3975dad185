/* A context on the first device, a kernel and two buffers. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                 \
    do {                                                            \
        cl_int failure = (call);                                    \
        if (failure) exit(fprintf(stderr, "%s: %d\n", #call, failure)); \
    } while (0)

enum { BYTES = 4096 };
static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_kernel kernel;
static cl_mem buffers[2];

static void set_up(void) {
    const char *source = "kernel void twice(global int *v) { v[get_global_id(0)] *= 2; }";
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    kernel = clCreateKernel(program, "twice", NULL);
    for (int i = 0; i < 2; i++) buffers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof *buffers, buffers));
}

static void launch(cl_command_queue queue, cl_event *after, cl_event *event) {
    size_t global = 64, local = 16;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, after != NULL, after, event));
}
