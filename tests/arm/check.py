#!/usr/bin/env python3
"""check.py TRACE FOLDER: reads, with this machine's trace, what the Arm guest recorded."""

import json
import subprocess
import sys
from pathlib import Path

trace, folder = sys.argv[1], Path(sys.argv[2])


def run(command, name, *flags):
    return subprocess.check_output([trace, command, folder / f"{name}.trace", *flags], text=True)


def events(name, source):
    lines = run("export", name, "--format", "jsonl").splitlines()
    return [event for event in map(json.loads, lines) if event["source"] == source]


def log(name):
    return (folder / f"{name}.log").read_text()


for name, count, status in [
    ("mixed", 4000, 0),
    ("threads", 160_000, 0),
    ("forks", 4001, 0),
    ("children", 130, 0),
    ("kill", 1001, 137),
    ("window", 501, 0),
]:
    assert len(events(name, "nvtx")) == count and log(name).endswith(f"status {status}\n"), log(name)

summary = json.loads(run("stats", "signals", "-r", "summary", "-f", "json"))
assert summary["events"]["nvtx"] + summary["lost"] == 100_001 + int(log("signals").split()[0]), log("signals")
assert len(events("arguments", "opengl")) == 200 and log("arguments").endswith("status 0\n"), log("arguments")

sleep = next(event for event in events("window", "osrt") if event["name"] == "usleep")
assert "main" in sleep["stack"] and sleep["end_ns"] - sleep["start_ns"] >= 50e6, sleep

stacks = [event["stack"] for event in events("stacks", "cpu") if event["kind"] == "sample"]
# Under emulation the loader takes a fifth of the samples, and an exec has no stack yet.
whole = [stack for stack in stacks if "[truncated]" not in stack]
print(f"{len(whole)} of {len(stacks)} stacks are whole")
assert len(whole) >= 0.95 * len(stacks) > 100
assert all("main" in stack for stack in stacks if "into_vdso" in stack or "in_handler" in stack)
assert all(
    any(name in stack for stack in whole) for name in ["compare", "in_handler", "recurse", "into_vdso"]
)

theirs, ours = (
    json.loads((folder / "mixed.json").read_text()),
    json.loads(run("stats", "mixed", "-f", "json")),
)
assert all(theirs[report] == ours[report] for report in ours if report != "summary")
print("the Arm build's traces are exact, and read the same here")
