"""Fifty annotated steps on an OpenCL device, through the loader that pyopencl bundles."""

import numpy as np
import nvtx
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
source = "kernel void add(global float *v) { v[get_global_id(0)] += 1; }"
add = cl.Kernel(cl.Program(context, source).build(), "add")
host = np.zeros(1000, np.float32)
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, host.nbytes)

whole = nvtx.start_range("training", domain="model", color="red")
cl.enqueue_copy(queue, buffer, host)
for step in range(50):
    with nvtx.annotate("step", payload=step, category="loop"):
        with nvtx.annotate("launch"):
            add(queue, host.shape, None, buffer)
            add(queue, host.shape, None, buffer)
        queue.finish()
cl.enqueue_copy(queue, host, buffer)
nvtx.end_range(whole)
nvtx.mark("done", payload=np.array([1.5, 2.5]))
print(host[0])
