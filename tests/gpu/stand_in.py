"""Takes the GPU's place in frameworks.py, through the stand-in driver, so that the checks' own logic can be tested."""

import ctypes
import importlib
import os

DRIVER = ctypes.CDLL(os.path.join(os.environ["STAND_IN"], "libcuda.so.1"))
DRIVER.cuInit(0)
# The scenarios that cannot run on a CPU, and a kernel such as each would launch.
KERNELS = {
    "cupy": b"cupy_add",
    "jax": b"loop_fusion",
    "triton": b"add_one",
    "compiled": b"triton_poi",
    "graphs": None,
    "nccl": b"copy",
}


def launch(name):
    # The name must outlive the process's last flush.
    kept = ctypes.CDLL(None).strdup
    kept.restype = ctypes.c_void_p
    DRIVER.standin_launch(ctypes.c_void_p(kept(name)), 0, 7, ctypes.c_long(1000), ctypes.c_long(1000))


def synchronize():
    DRIVER.standin_synchronize()


def imitate(scenario, marks):
    if scenario == "compiled":
        # It is recorded with --pytorch.
        importlib.import_module("torch").ones(1)
    marks.push(b"NCCL", scenario.encode())
    if KERNELS[scenario]:
        launch(KERNELS[scenario])
    else:
        DRIVER.standin_graph()
    marks.pop(b"NCCL")


def kernels_in_operators():
    """While it is entered, each product of matrices launches a kernel."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Launching(TorchDispatchMode):
        def __torch_dispatch__(self, operator, _types, args=(), keywords=None):
            if "mm" in operator.name():
                launch(b"sgemm")
            return operator(*args, **(keywords or {}))

    return Launching()


def subscribe():
    """As torch.profiler does on a GPU."""
    cupti = ctypes.CDLL(os.path.join(os.environ["STAND_IN"], "lib/libcupti.so"))
    assert cupti.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), None, None) == 0
