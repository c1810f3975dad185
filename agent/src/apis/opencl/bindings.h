/* OpenCL's constants. tools/generate_bindings.py reads this. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
