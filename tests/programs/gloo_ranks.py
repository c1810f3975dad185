"""One of two ranks that meet in Gloo's allreduce. Rank 1 is late each time."""

import os
import time

import torch
from torch import distributed

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
rank = int(os.environ["RANK"])
distributed.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=2)
values = torch.ones(1000)
distributed.barrier()
for _ in range(5):
    time.sleep(0.2 * rank)
    distributed.all_reduce(values)
assert values[0] == 32
distributed.destroy_process_group()
