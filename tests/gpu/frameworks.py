"""frameworks.py SCENARIO: steps of one framework, each in an NVTX range that ends once its GPU work has.

It exits with 77 if the framework is missing or has no GPU. With STAND_IN set, stand_in.py takes the GPU's place.
"""

import contextlib
import ctypes
import importlib
import json
import os
import sys
import tempfile
import time

STEPS = 20
MARKS = ctypes.CDLL(os.path.join(os.environ["PACKED"], "libmarks.so"))
STAND_IN = importlib.import_module("stand_in") if "STAND_IN" in os.environ else None
DEVICE = "cpu" if STAND_IN else "cuda"


def unavailable(reason):
    print(reason, file=sys.stderr)
    sys.exit(77)


def need(name):
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        unavailable(f"{sys.executable} cannot import {name}: {error}")
    if name == "torch" and not STAND_IN and not module.cuda.is_available():
        unavailable(f"PyTorch {module.__version__} has no CUDA device")
    return module


def synchronize():
    (STAND_IN or need("torch").cuda).synchronize()


def run_steps(step, wait, version):
    for name in [b"warm-up"] * 3 + [b"step"] * STEPS:
        MARKS.push(None, name)
        step()
        wait()
        MARKS.pop(None)
    print(version)


def trainer(width):
    """A function that trains a small network on a batch, and such a batch."""
    torch = need("torch")
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(width, width), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def train(batch):
        with STAND_IN.kernels_in_operators() if STAND_IN else contextlib.nullcontext():
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()

    return train, torch.randn(width, width, device=DEVICE)


def training():
    torch, (train, _) = need("torch"), trainer(128)
    rows = torch.randn(128 * (STEPS + 3), 128)
    batches = iter(
        torch.utils.data.DataLoader(rows, batch_size=128, num_workers=2, multiprocessing_context="fork")
    )
    run_steps(lambda: train(next(batches).to(DEVICE)), synchronize, f"PyTorch {torch.__version__}")


def profiler():
    """Prints the microseconds of each kernel that torch.profiler saw."""
    torch, (train, batch) = need("torch"), trainer(128)
    train(batch)
    synchronize()
    if STAND_IN:
        STAND_IN.subscribe()
    with torch.profiler.profile() as profile:
        for _ in range(5):
            train(batch)
        synchronize()
    is_kernel = (
        (lambda event: event.name == "aten::mm")
        if STAND_IN
        else (lambda event: event.device_type.name == "CUDA")
    )
    print(json.dumps([event.time_range.elapsed_us() for event in profile.events() if is_kernel(event)]))


def speed():
    """Prints the quickest of five tries of each loop."""
    torch, seconds = need("torch"), {}
    for loop, width, steps in [("GPU-bound", 4096, 10), ("launch-bound", 64, 100)]:
        (train, batch), tries = trainer(8 if STAND_IN else width), []
        with torch.profiler.profile() if "profile" in sys.argv else contextlib.nullcontext():
            for _ in range(6):
                start = time.perf_counter()
                for _ in range(1 if STAND_IN else steps):
                    train(batch)
                synchronize()
                tries.append(time.perf_counter() - start)
        seconds[loop] = min(tries[1:])
    print(json.dumps(seconds))


def cupy():
    module = need("cupy")
    values = module.ones(1 << 20)
    run_steps(lambda: values * 2 + 1, module.cuda.Device().synchronize, f"CuPy {module.__version__}")


def jax():
    module = need("jax")
    if module.default_backend() != "gpu":
        unavailable(f"JAX {module.__version__} has no GPU")
    values = module.numpy.ones((512, 512))
    layers = module.jit(lambda x: module.numpy.tanh(module.numpy.tanh(x @ x) @ x) @ x)
    run_steps(lambda: layers(values).block_until_ready(), lambda: None, f"JAX {module.__version__}")


def triton():
    torch, module = need("torch"), need("triton")
    # Triton looks for a kernel's names among the globals.
    tl = globals()["tl"] = need("triton.language")

    @module.jit
    def add_one(values):
        places = values + tl.program_id(0) * 128 + tl.arange(0, 128)
        tl.store(places, tl.load(places) + 1)

    values = torch.zeros(1024, device=DEVICE)
    run_steps(lambda: add_one[(8,)](values), synchronize, f"Triton {module.__version__}")


def compiled():
    torch, _ = need("torch"), need("triton")
    values, fused = torch.ones(1 << 20, device=DEVICE), torch.compile(lambda x: (x.sin() * x).relu())
    run_steps(lambda: fused(values), synchronize, "")


def graphs():
    torch = need("torch")
    values, graph = torch.ones(1 << 20, device=DEVICE), torch.cuda.CUDAGraph()
    values.add_(1).mul_(0.5)
    with torch.cuda.graph(graph):
        values.add_(1).mul_(0.5)
    run_steps(graph.replay, synchronize, "")


def nccl():
    torch, distributed = need("torch"), need("torch.distributed")
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as folder:
        distributed.init_process_group("nccl", init_method=f"file://{folder}/store", rank=0, world_size=1)
        values, gathered = torch.ones(1 << 20, device=DEVICE), torch.empty(1 << 20, device=DEVICE)
        version = ".".join(map(str, torch.cuda.nccl.version()))
        run_steps(
            lambda: distributed.all_gather_into_tensor(gathered, values), synchronize, f"NCCL {version}"
        )
        distributed.destroy_process_group()


if __name__ == "__main__":
    if STAND_IN and sys.argv[1] in STAND_IN.KERNELS:
        run_steps(lambda: STAND_IN.imitate(sys.argv[1], MARKS), synchronize, "stand-in")
    else:
        globals()[sys.argv[1]]()
