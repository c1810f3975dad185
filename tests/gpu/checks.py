"""The checks, in the order in which they run. Each may return a line that is worth keeping."""

import json
import re
from collections import Counter

from machine import CannotRun

CHECKS = {}
# The driver's mapping of GPU time to the host's is good to about this.
CLOCK_SLACK_NS = 50_000
SCALE = "void scale<float>(float*)"
STEPS = 20


def check(function):
    CHECKS[function.__name__] = function
    return function


def of_kind(events, kind):
    return [event for event in events if event["kind"] == kind]


def work_by_name(events):
    return Counter(piece["name"] for piece in of_kind(events, "gpu"))


def assert_between_launch_and_wait(events):
    calls = sorted(
        (call for call in of_kind(events, "call") if call["source"] == "cuda"),
        key=lambda call: call["start_ns"],
    )
    launches = {(call["pid"], call["correlation"]): call for call in calls}
    waits = [call for call in calls if call["name"].startswith("cuCtxSynchronize")]
    for piece in of_kind(events, "gpu"):
        launch = launches[piece["pid"], piece["correlation"]]
        wait = next(
            wait for wait in waits if wait["pid"] == piece["pid"] and wait["start_ns"] >= launch["end_ns"]
        )
        assert piece["tid"] == launch["tid"] == piece["pid"], (piece, launch)
        assert launch["start_ns"] <= piece["start_ns"] < piece["end_ns"] <= wait["end_ns"] + CLOCK_SLACK_NS, (
            piece,
            wait,
        )
        assert piece["args"].get("shifted_ns", 0) <= CLOCK_SLACK_NS, piece


def assert_steps_have(machine, pattern):
    """Each step of frameworks.py waits for its work, so that must lie inside the step."""
    machine.expect_warnings()
    events = machine.events()
    steps = [
        event for event in of_kind(events, "range") if (event["source"], event["name"]) == ("nvtx", "step")
    ]
    work = [piece for piece in of_kind(events, "gpu") if re.search(pattern, piece["name"])]
    assert len(steps) == STEPS, len(steps)
    for step in steps:
        inside = [piece for piece in work if step["start_ns"] <= piece["start_ns"] <= step["end_ns"]]
        assert inside and all(
            piece["tid"] and piece["end_ns"] <= step["end_ns"] + CLOCK_SLACK_NS for piece in inside
        ), (
            step,
            work_by_name(events),
        )
    return events


def check_framework(machine, scenario, pattern, *flags):
    version = machine.record(*flags, *machine.framework(scenario)).splitlines()[-1]
    return version, assert_steps_have(machine, pattern)


@check
def kernels(machine):
    """counts, arguments and order of kernels, copies and graphs, and a kernel's time against CUDA events"""
    driver = json.loads(machine.record_workload("all"))
    machine.expect_warnings()
    events = machine.events()
    expected = {SCALE: 1000, "spin(long long)": 2, "[CUDA graph]": 5, "[CUDA memset]": 1}
    expected |= {"[CUDA memcpy Host-to-Device]": 1, "[CUDA memcpy Device-to-Host]": 1}
    assert work_by_name(events) == expected, work_by_name(events)
    work = of_kind(events, "gpu")
    args = {piece["name"]: piece["args"] for piece in work}
    assert args["[CUDA memcpy Host-to-Device]"]["source_memory"] == "Pageable", args
    assert args["[CUDA memcpy Device-to-Host]"]["destination_memory"] == "Pinned", args
    assert (args[SCALE]["block"], args[SCALE]["dynamic_shared_bytes"]) == ([96, 1, 1], 20000), args
    assert len({piece["args"]["queue"] for piece in work}) == 2, args
    assert not [event for event in events if event["name"] == "[CUDA event sync]"], (
        "a poll is shown as a wait"
    )
    assert_between_launch_and_wait(events)
    ours = max(piece["end_ns"] - piece["start_ns"] for piece in work) / 1e6
    assert abs(ours / driver["milliseconds"] - 1) < 0.01, (ours, driver)
    return f"{args[SCALE]['device_name']}: a kernel took {ours:.3f} ms, and {driver['milliseconds']:.3f} ms by CUDA events"


@check
def save_records(machine):
    """saves CUPTI's own records of that work, for tests/gpu/saved"""
    machine.run(machine.packed / "workload", "save", machine.cupti, "workload.cupti")
    saved = (machine.out / "workload.cupti").read_bytes()
    assert saved.count(b"_Z5scaleIfEvPT_") == 1000
    return f"workload.cupti has {len(saved):,} bytes from {machine.cupti.name}"


@check
def pytorch(machine):
    """a training loop whose DataLoader forks its workers after CUDA has started"""
    return check_framework(machine, "training", "gemm|cutlass|nvjet")[0]


@check
def operators(machine):
    """--pytorch credits GPU time to operators, modules, their backward passes and Python lines"""
    check_framework(machine, "training", ".", "--pytorch")
    by_operator, by_module = (
        {row["Name"]: row for row in machine.report(name)} for name in ["torch_op_sum", "torch_module_sum"]
    )
    assert by_operator["aten::addmm"]["GPU Time (ns)"] > 0, by_operator
    assert 0 < by_module["Linear"]["Backward GPU Time (ns)"] < by_module["Linear"]["GPU Time (ns)"], by_module
    lines = machine.report("python_gpu_sum")
    assert any(
        str(row["File"]).endswith("stand_in.py" if machine.stand_in else "frameworks.py") for row in lines
    ), lines


@check
def handover(machine):
    """torch.profiler sees the same kernels after trace has handed CUPTI over"""
    command = machine.framework("profiler")
    plain, traced = (json.loads(run(*command).splitlines()[-1]) for run in [machine.run, machine.record])
    assert "cupti-busy" in [warning["code"] for warning in machine.report("summary")["warnings"]]
    assert len(traced) == len(plain) > 0 and min(traced) > 0, (plain, traced)
    medians = [sorted(times)[len(times) // 2] for times in [plain, traced]]
    assert machine.stand_in or 0.5 < medians[1] / medians[0] < 2, medians
    return f"{len(plain)} kernels, with a median of {medians[0]:.1f} µs untraced and {medians[1]:.1f} traced"


@check
def counters(machine):
    """NVML's counters belong to the GPU that ran the work"""
    machine.record_workload("busy")
    gpu = f"GPU {machine.report('summary')['devices'][0]['id']} "
    rows = {row["Name"]: row for row in machine.report("counter_sum") if row["Owner"].startswith(gpu)}
    for name, low, high in [
        ("utilization", 80, 100),
        ("clock", 2e8, 5e9),
        ("power", 5, 2000),
        ("temperature", 5, 110),
    ]:
        assert low <= rows[f"gpu_{name}"]["Max"] <= high, rows
    assert rows["gpu_memory_used"]["Max"] > 0 and rows["gpu_throttled_by_heat"]["Readings"] >= 5, rows
    return ", ".join(f"{name} {row['Max']:g}" for name, row in rows.items())


@check
def occupancy(machine):
    """a kernel's occupancy is what the driver says"""
    driver = json.loads(machine.record_workload("all"))
    row = next(row for row in machine.report("gpu_occupancy_sum") if row["Name"] == SCALE)
    assert abs(row["Occupancy (%)"] - driver["occupancy"]) < 0.01, (row, driver)
    return f"{row['Occupancy (%)']}%, limited by {row['Limited By']}"


@check
def graph_nodes(machine):
    """--cuda-graph-trace node"""
    machine.record_workload("all", flags=["--cuda-graph-trace", "node"])
    found = work_by_name(machine.events())
    assert (found["node(float*)"], found["[CUDA graph]"]) == (15, 0), found


@check
def capture_range(machine):
    """-c cudaProfilerApi keeps only the kernels inside"""
    machine.record_workload("capture", flags=["-c", "cudaProfilerApi", "--capture-range-end", "stop"])
    assert work_by_name(machine.events()) == {SCALE: 30}, work_by_name(machine.events())


@check
def forked_workers(machine):
    """three processes share one GPU"""
    machine.record_workload("fork")
    machine.expect_warnings()
    events = machine.events()
    assert list(Counter(piece["pid"] for piece in of_kind(events, "gpu")).values()) == [100] * 3, (
        work_by_name(events)
    )
    assert len(machine.report("summary")["devices"]) == 1
    assert_between_launch_and_wait(events)


@check
def killed(machine):
    """a killed program keeps its kernels"""
    machine.record_workload("kill", status=137)
    machine.expect_warnings("tail-missing")
    assert work_by_name(machine.events()) == {SCALE: 1000}


@check
def long_idle(machine):
    """kernels have the right times after 20 s without any"""
    machine.record_workload("idle", "0.5" if machine.stand_in else "20")
    machine.expect_warnings()
    events = machine.events()
    assert work_by_name(events) == {SCALE: 20}
    assert_between_launch_and_wait(events)


@check
def cupy(machine):
    """CuPy, whose CUDA runtime is linked statically"""
    return check_framework(machine, "cupy", "cupy_")[0]


@check
def jax(machine):
    """JAX, with XLA's graphs and its long NVTX payloads"""
    return check_framework(machine, "jax", ".")[0]


@check
def triton(machine):
    """a Triton kernel"""
    return check_framework(machine, "triton", "add_one")[0]


@check
def torch_graphs(machine):
    """PyTorch's CUDA graphs"""
    check_framework(machine, "graphs", r"\[CUDA graph\]")


@check
def nccl(machine):
    """NCCL on one rank, with its own NVTX ranges"""
    version, events = check_framework(machine, "nccl", ".")
    assert sum(event["args"].get("domain") == "NCCL" for event in events) >= STEPS, (
        "NCCL's ranges are missing"
    )
    return version


@check
def torch_compile(machine):
    """torch.compile's fused kernels, under --pytorch"""
    check_framework(machine, "compiled", "triton_", "--pytorch")


def check_portable(machine, words, expected):
    """Runs a program of the ordinary tests on whichever driver the machine prefers."""
    command = [machine.packed / words[0], *words[1:]]
    try:
        untraced = machine.run(*command)
    except AssertionError as failure:
        raise CannotRun(
            f"it fails untraced too, as without a driver: {str(failure)[-200:].strip()}"
        ) from None
    assert machine.record("--gpu-detail", "commands", *command) == untraced
    machine.expect_warnings()
    events = machine.events()
    assert all(work_by_name(events)[name] == count for name, count in expected.items()), work_by_name(events)
    return of_kind(events, "gpu")[0]["args"]["device_name"]


@check
def opencl(machine):
    """OpenCL, with no warning about CUDA"""
    return check_portable(machine, ["opencl", "workers"], {"twice": 400})


@check
def opengl(machine):
    """OpenGL through headless EGL"""
    return check_portable(machine, ["gl_headless"], {"glDrawArrays": 40})


@check
def vulkan(machine):
    """Vulkan's submits, passes and labels"""
    check_portable(
        machine, ["vulkan_labels"], {"across": 3, "inline": 330, "multiview": 12, "secondary in a pass": 6}
    )
    return check_portable(machine, ["vulkan"], {"shared": 20, "[Vulkan render pass]": 80, "blur": 40})


@check
def speed(machine):
    """the slow-down of a GPU-bound and a launch-bound loop, beside torch.profiler's"""
    command = machine.framework("speed")
    outputs = [machine.run(*command), machine.record(*command), machine.run(*command, "profile")]
    plain, ours, theirs = (json.loads(output.splitlines()[-1]) for output in outputs)
    # Its trace is large, and says nothing that the others do not.
    (machine.out / "speed.trace").unlink()
    return "; ".join(
        f"{loop}: trace {ours[loop] / time - 1:.1%}, torch.profiler {theirs[loop] / time - 1:.1%}"
        for loop, time in plain.items()
    )
