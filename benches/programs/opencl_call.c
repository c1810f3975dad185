/* opencl_call COUNT: a cheap OpenCL call in a loop. */
#define CL_TARGET_OPENCL_VERSION 300
#include "timing.h"
#include <CL/cl.h>

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_device_id device;
    cl_device_type type;
    if (argc != 2 || clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 2;
    TIME(atol(argv[1]), clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL));
}
