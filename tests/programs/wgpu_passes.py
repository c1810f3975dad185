"""wgpu_passes.py [labels]: two compute passes and a render pass in each submission, with the queue kept full.

With `labels`, wgpu gives Vulkan the names of its objects.
"""

import sys

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

COMPUTE = """
@group(0) @binding(0) var<storage, read_write> values: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) at: vec3<u32>) {
    var value = values[at.x];
    for (var i = 0; i < ROUNDS; i++) { value = sin(value) + 1.0; }
    values[at.x] = value;
}"""
DRAW = """
@vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4<f32> {
    return vec4<f32>(f32(i & 1u) * 4.0 - 1.0, f32(i & 2u) * 2.0 - 1.0, 0.0, 1.0);
}
@fragment fn shade(@builtin(position) at: vec4<f32>) -> @location(0) vec4<f32> {
    var value = at.x;
    for (var i = 0; i < 100; i++) { value = sin(value) + at.y; }
    return vec4<f32>(value);
}"""

if "labels" in sys.argv:
    set_instance_extras(flags=["Debug"])
device = wgpu.gpu.request_adapter_sync().request_device_sync()
values = device.create_buffer(size=1 << 18, usage="STORAGE|COPY_SRC")
passes = []
for name, rounds in [("blur", 50), ("sharpen", 100)]:
    module = device.create_shader_module(label=name, code=COMPUTE.replace("ROUNDS", str(rounds)))
    pipeline = device.create_compute_pipeline(label=name, layout="auto", compute={"module": module})
    entries = [{"binding": 0, "resource": {"buffer": values}}]
    passes.append(
        (pipeline, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries))
    )
module = device.create_shader_module(code=DRAW)
fragment = {"module": module, "targets": [{"format": "rgba8unorm"}]}
drawing = device.create_render_pipeline(layout="auto", vertex={"module": module}, fragment=fragment)
view = device.create_texture(size=(512, 512, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT").create_view()
for _ in range(15):
    encoder = device.create_command_encoder()
    for pipeline, group in passes:
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, group)
        compute.dispatch_workgroups(1024)
        compute.end()
    target = {"view": view, "load_op": "clear", "store_op": "store", "clear_value": (0, 0, 0, 1)}
    render = encoder.begin_render_pass(color_attachments=[target])
    render.set_pipeline(drawing)
    render.draw(3)
    render.end()
    device.queue.submit([encoder.finish()])
device.queue.read_buffer(values)
