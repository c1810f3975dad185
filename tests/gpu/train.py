"""train.py WIDTH STEPS [profile]: trains a small network, and prints the seconds that its timed steps took."""

import contextlib
import sys
import time

import torch

width, steps = int(sys.argv[1]), int(sys.argv[2])
layers = [layer for _ in range(8) for layer in (torch.nn.Linear(width, width), torch.nn.ReLU())]
model = torch.nn.Sequential(*layers).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
batch = torch.randn(width, width, device="cuda")


def train(name, count):
    for _ in range(count):
        with torch.cuda.nvtx.range(name):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
    torch.cuda.synchronize()


train("warm-up", 10)
with torch.profiler.profile() if "profile" in sys.argv else contextlib.nullcontext() as profiler:
    start = time.perf_counter()
    train("step", steps)
    seconds = time.perf_counter() - start
on_gpu = (
    sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events()) if profiler else 0
)
print(seconds, on_gpu)
