"""python_loops.py MODE: loops that time themselves under 30 Python frames, and print one figure.

gaps       the percentage of two seconds that the thread lost to interruptions
calls      the nanoseconds that a clFinish takes
traced     the nanoseconds that PyTorch's callbacks add to an operator
empty      the same, with an empty callback added
profiler   the same under torch.profiler, without the time that it takes to stop
stop       the nanoseconds that torch.profiler takes to stop, for each operator
"""

import contextlib
import importlib
import statistics
import sys
import time
from collections.abc import Callable

DEPTH = 30


def nested(depth: int, work: Callable[[], float]) -> float:
    return work() if depth == 0 else nested(depth - 1, work)


def gaps() -> float:
    """Unlike the time of a fixed task, this does not move with the speed of the machine."""
    shares = []
    for _ in range(100):
        lost, start = 0, time.perf_counter_ns()
        last = start
        while (now := time.perf_counter_ns()) - start < 20_000_000:
            lost += now - last if now - last > 2000 else 0
            last = now
        shares.append(100 * lost / (now - start))
    return statistics.median(shares)


def nanoseconds(work: Callable[[], object], count: int) -> float:
    start = time.perf_counter_ns()
    for _ in range(count):
        work()
    return (time.perf_counter_ns() - start) / count


def calls() -> float:
    opencl = importlib.import_module("pyopencl")
    queue = opencl.CommandQueue(opencl.Context(opencl.get_platforms()[0].get_devices()[:1]))
    return min(nanoseconds(queue.finish, 200) for _ in range(2000))


def operators() -> float:
    """Steps with callbacks and without them take turns, and the quickest of each kind count."""
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    model, inputs = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0), torch.ones(4, 2, 8)

    def step() -> None:
        model(inputs).sum().backward()

    step()
    with torch.profiler.profile() as counted:
        step()
    if sys.argv[1] == "stop":
        profiler = torch.profiler.profile()
        profiler.start()
        nanoseconds(step, 100)
        return nanoseconds(profiler.stop, 1) / (100 * len(counted.events()))
    if sys.argv[1] == "empty":
        torch.autograd._set_empty_test_observer(True, 1.0)
    times: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(15):
        with torch.profiler.profile() if sys.argv[1] == "profiler" else contextlib.nullcontext():
            for has_callbacks in [False, True] * 10:
                torch.autograd._enable_record_function(has_callbacks)
                times[has_callbacks] += [nanoseconds(step, 1) for _ in range(3)]
    return (min(times[True]) - min(times[False])) / len(counted.events())


print(nested(DEPTH - 3, {"gaps": gaps, "calls": calls}.get(sys.argv[1], operators)))
