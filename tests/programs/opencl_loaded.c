/* opencl_loaded dlopen|dlmopen: reaches OpenCL at run time, unloads it, and does so again. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define FIND(name) ((__typeof__(name) *)dlsym(library, #name))

int main(int argc, char **argv) {
    printf("visible before loading: %d\n", dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != NULL);
    if (argc == 2 && !strcmp(argv[1], "dlmopen")) return !dlmopen(LM_ID_NEWLM, "libOpenCL.so.1", RTLD_NOW);
    for (int round = 0; round < 3; round++) {
        void *library = dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_LOCAL);
        for (int i = 0; i < 100; i++)
            if (FIND(clRetainEvent)(NULL) != CL_INVALID_EVENT) return 1;
        dlclose(library);
    }
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW);
    cl_platform_id platform;
    if (FIND(clGetPlatformIDs)(1, &platform, NULL)) return 2;
    void *(*find)(cl_platform_id, const char *) = FIND(clGetExtensionFunctionAddressForPlatform);
    cl_int (*extension)(cl_uint, cl_platform_id *, cl_uint *) = find(platform, "clIcdGetPlatformIDsKHR");
    printf("%d %p\n", extension(1, &platform, NULL), find(platform, "clNoSuchFunction"));
}
