"""Trains a small model on data that has a slow transform.

train.py STEPS [profile] [compile] [workers]: `profile` prints torch.profiler's counts of the same steps as JSON.
"""

import contextlib
import json
import sys

import torch
from torch import nn


def slow_transform(values):
    for _ in range(150):
        values = [value * 0.999 + 0.001 for value in values]  # the slow line
    return values


class Points(torch.utils.data.Dataset):
    def __len__(self):
        return 1 << 20

    def __getitem__(self, index):
        return torch.tensor(slow_transform([float(index % 7)] * 256)), index % 10


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(256, 256), nn.LayerNorm(256)

    def forward(self, inputs):
        return inputs + self.norm(torch.relu(self.linear(inputs)))


def main(steps, *modes):
    torch.manual_seed(1)
    torch.set_num_threads(1)
    model = nn.Sequential(Block(), Block(), nn.Linear(256, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    graphs = []
    if "compile" in modes:
        model = torch.compile(
            model, backend=lambda graph, _: graphs.append(len(graph.graph.nodes)) or graph.forward
        )
    batches = iter(torch.utils.data.DataLoader(Points(), batch_size=16, num_workers=int("workers" in modes)))
    profiler = torch.profiler.profile() if "profile" in modes else contextlib.nullcontext()
    with profiler as profile, torch.profiler.record_function("all steps"):
        for _ in range(int(steps)):
            with torch.profiler.record_function("step"):
                inputs, labels = next(batches)
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(model(inputs), labels)
                loss.backward()
                optimizer.step()
    counts = {row.key: row.count for row in profile.key_averages()} if profile else {}
    print(json.dumps({"loss": loss.item(), "graphs": graphs, "counts": counts}))


if __name__ == "__main__":
    main(*sys.argv[1:])
