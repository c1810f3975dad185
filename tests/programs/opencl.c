/* opencl SCENARIO: puts known work on an OpenCL device, and prints what it can observe. */
#include "opencl_setup.h"
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) (!strcmp(argv[1], name))

static void commands(cl_command_queue queue) {
    int host[BYTES / 4] = {0}, three = 3;
    size_t origin[3] = {0}, region[3] = {16, 4, 2};
    CHECK(clEnqueueWriteBuffer(queue, buffers[0], CL_FALSE, 0, BYTES, host, 0, NULL, NULL));
    CHECK(clEnqueueFillBuffer(queue, buffers[0], &three, 4, 0, 1024, 0, NULL, NULL));
    launch(queue, NULL, NULL);
    CHECK(clEnqueueCopyBuffer(queue, buffers[0], buffers[1], 0, 0, 512, 0, NULL, NULL));
    CHECK(clEnqueueReadBufferRect(queue, buffers[1], CL_TRUE, origin, origin, region, 0, 0, 0, 0, host, 0, NULL, NULL));
    int *mapped = clEnqueueMapBuffer(queue, buffers[0], CL_TRUE, CL_MAP_READ, 0, 256, 0, NULL, NULL, NULL);
    printf("%d %d\n", host[31], mapped[0]);
    CHECK(clEnqueueUnmapMemObject(queue, buffers[0], mapped, 0, NULL, NULL));
    printf("%d\n", clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, 2 * BYTES, host, 0, NULL, NULL));
    CHECK(clFinish(queue));
}

/* Everything that could give away that profiling is on, or that someone else holds the event. */
static void observe(cl_command_queue queue) {
    cl_event gate = clCreateUserEvent(context, NULL), event;
    cl_ulong bits = 0, list[8] = {0}, stamp = 1;
    cl_uint waiting, finished, queue_references = 0;
    size_t size = 99;
    launch(queue, &gate, &event);
    CHECK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, 4, &waiting, NULL));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    launch(queue, NULL, NULL);
    CHECK(clFinish(queue));
    /* The driver lets go of its own references a moment after the wait returns. */
    for (int tries = 0; tries < 2000; tries++, usleep(1000)) {
        CHECK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, 4, &finished, NULL));
        CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, 4, &queue_references, NULL));
        if (finished == 1 && queue_references <= 2) break;
    }
    errno = ERANGE;
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
    cl_int error = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof stamp, &stamp, NULL);
    printf("properties %lu, list of %zu: %lu %lu %lu, profiling %d %d, references %u %u %u, errno %d\n", bits, size, list[0],
           list[1], list[2], error, stamp == 1, waiting, finished, queue_references, errno);
}

static volatile cl_int seen_in_callback = 1;

static void CL_CALLBACK on_completion(cl_event event, cl_int status, void *data) {
    cl_ulong stamp;
    cl_int error = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof stamp, &stamp, NULL);
    CHECK(clReleaseContext(data));
    seen_in_callback = error + status;
}

int main(int argc, char **argv) {
    if (argc != 2 || IS("idle")) return 0;
    if (IS("workers")) {
        int workers = 0;
        while (workers < 4 && fork() != 0) workers++;
        while (workers == 4 && wait(NULL) > 0) {}
        if (workers == 4) return 0;
    }
    set_up();
    cl_queue_properties out_of_order[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0}, none[] = {0};
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    if (IS("commands")) commands(queue);
    if (IS("observe")) {
        observe(queue);
        observe(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL));
        observe(clCreateCommandQueueWithProperties(context, device, NULL, NULL));
        observe(clCreateCommandQueueWithProperties(context, device, none, NULL));
        observe(clCreateCommandQueueWithProperties(context, device, out_of_order, NULL));
    }
    if (IS("workers")) {
        for (int i = 0; i < 100; i++) launch(queue, NULL, NULL);
        _exit(clFinish(queue));
    }
    if (IS("callback")) {
        cl_event gate = clCreateUserEvent(context, NULL), event;
        launch(queue, &gate, &event);
        CHECK(clRetainContext(context));
        CHECK(clSetEventCallback(event, CL_COMPLETE, on_completion, context));
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        for (alarm(60); seen_in_callback == 1;) usleep(1000);
        printf("%d\n", seen_in_callback);
    }
    if (IS("failed")) { /* One kernel's gate fails, and another's is still shut at exit. */
        cl_event gates[2] = {clCreateUserEvent(context, NULL), clCreateUserEvent(context, NULL)};
        launch(queue, NULL, NULL);
        CHECK(clFinish(queue));
        launch(queue, &gates[0], NULL);
        CHECK(clSetUserEventStatus(gates[0], -1));
        launch(clCreateCommandQueue(context, device, 0, NULL), &gates[1], NULL);
        exit(0);
    }
    if (IS("late")) { /* A range launches one kernel that runs a second after it, and one that never does. */
        cl_event gates[2] = {clCreateUserEvent(context, NULL), clCreateUserEvent(context, NULL)};
        launch(queue, NULL, NULL);
        CHECK(clFinish(queue));
        nvtxRangePushA("hot"), launch(queue, &gates[0], NULL);
        launch(clCreateCommandQueue(context, device, 0, NULL), &gates[1], NULL), nvtxRangePop();
        sleep(1);
        CHECK(clSetUserEventStatus(gates[0], CL_COMPLETE));
        CHECK(clFinish(queue));
        pause();
    }
    if (IS("stuck")) {
        cl_event never = clCreateUserEvent(context, NULL);
        launch(queue, NULL, NULL);
        CHECK(clFinish(queue));
        launch(queue, &never, NULL);
        ualarm(500000, 0);
        clFinish(queue);
    }
}
