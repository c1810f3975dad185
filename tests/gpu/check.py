"""Checks trace on a real NVIDIA GPU. Every check runs, and any that fails makes the exit status 1."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
TRAIN = [sys.executable, str(HERE / "train.py")]
# The driver's mapping of GPU time to the host's is good to about this.
CLOCK_SLACK_NS = 50_000


def run(*command, status=0):
    result = subprocess.run(command, cwd=scratch, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == status, f"{command} exited {result.returncode}:\n{result.stderr}"
    return result.stdout


def record(*command, status=0):
    return run(trace, "record", "-f", "-o", "out", *command, status=status)


def report(name):
    return json.loads(run(trace, "stats", "out.trace", "-r", name, "-f", "json"))


def events(kind):
    lines = run(trace, "export", "out.trace", "--format", "jsonl").splitlines()
    return [event for event in map(json.loads, lines) if event["kind"] == kind]


def expect_warnings(*codes):
    summary = report("summary")
    warnings = [
        warning for warning in summary["warnings"] if warning["code"] not in ("no-symbols", "perf-denied")
    ]
    assert [warning["code"] for warning in warnings] == list(codes) and summary["lost"] == 0, warnings


def counts_and_order():
    milliseconds = float(record("./workload"))
    expect_warnings()
    work, calls = events("gpu"), events("call")
    found = Counter(piece["name"] for piece in work)
    expected = {
        "void scale<float>(float*)": 1000,
        "spin(long long)": 2,
        "[CUDA graph]": 5,
        "[CUDA memset]": 1,
    }
    expected |= {"[CUDA memcpy Host-to-Device]": 1, "[CUDA memcpy Device-to-Host]": 1}
    assert found == expected, found
    args = {piece["name"]: piece["args"] for piece in work}
    assert args["[CUDA memcpy Host-to-Device]"]["source_memory"] == "Pageable", args
    assert args["[CUDA memcpy Device-to-Host]"]["destination_memory"] == "Pinned", args
    assert args["void scale<float>(float*)"]["block"] == [128, 1, 1], args
    assert len({piece["args"]["queue"] for piece in work}) == 2

    launches = {call["correlation"]: call for call in calls}
    waits = [call for call in calls if call["name"] == "cudaDeviceSynchronize"]
    for piece in work:
        launch = launches[piece["correlation"]]
        wait = next(wait for wait in waits if wait["start_ns"] >= launch["end_ns"])
        assert piece["tid"] == piece["pid"] and piece["end_ns"] <= wait["end_ns"] + CLOCK_SLACK_NS, (
            piece,
            wait,
        )
        assert launch["start_ns"] <= piece["start_ns"], (piece, launch)
        assert piece["args"].get("shifted_ns", 0) <= CLOCK_SLACK_NS, piece
    ours = (
        max(piece["end_ns"] - piece["start_ns"] for piece in work if piece["name"].startswith("spin")) / 1e6
    )
    assert abs(ours / milliseconds - 1) < 0.01, (ours, milliseconds)
    return f"{work[0]['args']['device_name']}: a kernel took {ours:.3f} ms, and {milliseconds:.3f} ms by CUDA events"


def graph_nodes():
    record("--cuda-graph-trace", "node", "./workload")
    found = Counter(piece["name"] for piece in events("gpu"))
    assert (found["node(float*)"], found["[CUDA graph]"]) == (15, 0), found


def killed():
    record("./workload", "kill", status=137)
    expect_warnings("tail-missing")
    assert report("cuda_gpu_kern_sum")[0]["Instances"] == 1000


def pytorch():
    record(*TRAIN, "256", "50")
    expect_warnings()
    step = next(row for row in report("nvtx_gpu_proj_sum") if row["Range"] == "step")
    assert step["Range Instances"] == 50 and step["Avg GPU Ops"] >= 16, step


def pytorch_profiler_keeps_its_events():
    assert int(record(*TRAIN, "256", "10", "profile").split()[1]) > 0
    assert "cupti-busy" in [warning["code"] for warning in report("summary")["warnings"]]


def check_portable(source, flags, args, expected):
    """Runs a program of the ordinary tests on whichever driver the machine prefers."""
    run("cc", "-O2", "-pthread", "-o", "portable", str(HERE.parent / "programs" / source), *flags)
    assert record("--gpu-detail", "commands", "./portable", *args) == run("./portable", *args)
    expect_warnings()
    work = events("gpu")
    found = Counter(piece["name"] for piece in work)
    assert all(found[name] == count for name, count in expected.items()), found
    return work[0]["args"]["device_name"]


def opencl():
    return check_portable("opencl.c", ["-lOpenCL"], ["workers"], {"twice": 400})


def headless_egl():
    return check_portable("gl_headless.c", ["-lEGL", "-lOpenGL"], [], {"glDrawArrays": 40})


def vulkan():
    return check_portable(
        "vulkan.c", ["-lvulkan"], [], {"shared": 20, "[Vulkan render pass]": 80, "blur": 40}
    )


def vulkan_labels():
    expected = {"across": 3, "inline": 330, "multiview": 12, "secondary in a pass": 6}
    return check_portable("vulkan_labels.c", ["-lvulkan"], [], expected)


def slow_down(*args):
    """Percentages for trace and for torch.profiler: medians of interleaved rounds."""
    ways = [lambda: run(*TRAIN, *args), lambda: record(*TRAIN, *args), lambda: run(*TRAIN, *args, "profile")]
    rounds = [[float(way().split()[0]) for way in ways] for _ in range(3)]
    return [statistics.median(100 * (times[way] / times[0] - 1) for times in rounds) for way in (1, 2)]


def measure_speed():
    for name, args, target in [("GPU", ("4096", "40"), "1%"), ("launch", ("64", "500"), "torch.profiler's")]:
        ours, theirs = slow_down(*args)
        print(
            f"{name}-bound slow-down: trace {ours:.1f}%, torch.profiler {theirs:.1f}% (target: under {target})"
        )


given = sys.argv[1] if len(sys.argv) > 1 else "trace"
for needed in (given, "nvcc", "nvidia-smi"):
    if not shutil.which(needed):
        sys.exit(f"{needed} was not found; this needs trace, an NVIDIA GPU, nvcc and PyTorch")
trace, failed = str(Path(shutil.which(given)).resolve()), 0
checks = [counts_and_order, graph_nodes, killed, pytorch, pytorch_profiler_keeps_its_events]
checks += [opencl, headless_egl, vulkan, vulkan_labels]
with tempfile.TemporaryDirectory() as scratch:
    print(run("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader").strip())
    run("nvcc", "-O2", "-arch=native", "-o", "workload", str(HERE / "workload.cu"))
    for check in checks:
        try:
            print(f"ok {check.__name__} {check() or ''}", flush=True)
        except (AssertionError, LookupError, StopIteration, ValueError, subprocess.TimeoutExpired):
            failed += 1
            print(f"FAILED {check.__name__}\n{traceback.format_exc()}", flush=True)
    measure_speed()
print(f"{len(checks) - failed} passed, {failed} failed")
sys.exit(1 if failed else 0)
