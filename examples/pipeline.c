/* Smooths 200 images with OpenCL. With an argument, it shades them from a table instead of calling pow. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>

enum { PIXELS = 1 << 19, IMAGES = 200 };
static float image[PIXELS], shades[256];

__attribute__((noinline)) static void decode_image(int number, int by_table) {
    for (int i = 0; i < PIXELS; i++) {
        int level = (i + number) % 256;
        image[i] = by_table ? shades[level] : pow(level / 255.0, 2.2);
    }
}

int main(int argc, char **argv) {
    const char *source = "kernel void smooth(global float *v) { size_t i = get_global_id(0); float x = v[i];"
                         " for (int n = 0; n < 12; n++) x = 0.9f * x + 0.05f; v[i] = x; }";
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return fprintf(stderr, "%s: there is no OpenCL device\n", argv[0]) > 0;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "smooth", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof image, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    for (int level = 0; level < 256; level++) shades[level] = pow(level / 255.0, 2.2);

    for (int number = 0; number < IMAGES; number++) {
        decode_image(number, argc > 1);
        clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof image, image, 0, NULL, NULL);
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){PIXELS}, NULL, 0, NULL, NULL);
    }
    return clFinish(queue) != CL_SUCCESS;
}
