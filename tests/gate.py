#!/usr/bin/env python3
"""gate.py [COMPARISONS]: counts the wrong verdicts of `trace diff --fail-over 10%`, while other processes keep every CPU busy.

The program does a fixed amount of work, or a fifth more. Run `tests/install` and `cargo build --release` first.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRACE = os.environ.get("TRACE", ROOT / "target/release/trace")
PROGRAM = """
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    volatile unsigned long result = argc;
    for (int step = 0; step < 20; step++) {
        nvtxRangePushA("step");
        unsigned long value = result;
        for (long left = 100000 * atol(argv[1]); left--;) value = value * value + 3;
        result = value;
        nvtxRangePop();
    }
}
"""
SETS = {"old": "100", "same": "100", "more": "120"}


def compare(new, repeats, metric):
    old, new = ([f"{name}{number}.trace" for number in range(repeats)] for name in ["old", new])
    command = [TRACE, "diff", "--fail-over", "10%", "--metric", metric, "--old", *old, "--new", *new]
    return subprocess.run(command, capture_output=True, check=False).returncode


def measure(comparisons):
    right = {(repeats, metric): [0, 0] for repeats in [1, 3] for metric in ["wall", "cpu"]}
    for _ in range(comparisons):
        for number in range(3):
            for name, work in SETS.items():
                command = [TRACE, "record", "-f", "-o", f"{name}{number}", "./work", work]
                subprocess.run(command, capture_output=True, check=True)
        for way, counts in right.items():
            counts[0] += compare("same", *way) == 0
            counts[1] += compare("more", *way) == 1
    for (repeats, metric), (passed, failed) in right.items():
        print(
            f"{repeats} run(s) of each, {metric} time: {passed} unchanged passed, {failed} with more work failed"
        )
    return all(counts == [comparisons] * 2 for counts in right.values())


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    compiler = ["cc", "-O2", "-I", ROOT / "target/test-tools/include", "-o", "work", "-x", "c", "-", "-ldl"]
    subprocess.run(compiler, input=PROGRAM, text=True, check=True)
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    try:
        sys.exit(not measure(int(sys.argv[1]) if sys.argv[1:] else 50))
    finally:
        for spinner in spinners:
            spinner.kill()
