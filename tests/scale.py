#!/usr/bin/env python3
"""scale.py [SOAK_MINUTES]: measures the recorder under many threads, many processes and a long run.

It prints figures and judges only the counts. Run `tests/install` and `cargo build --release` first.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRACE = os.environ.get("TRACE", ROOT / "target/release/trace")
RECORD = [TRACE, "record", "--strict", "-f", "-o", "out"]


def megabytes(pid, key="Pss"):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:")) / 1024


def start(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, **pipes)
    process.stdout.readline()
    return process


def finish(process):
    process.communicate()
    assert process.returncode == 0


def ranges():
    report = subprocess.check_output([TRACE, "stats", "out.trace", "-r", "nvtx_sum", "-f", "json"])
    return sum(row["Instances"] for row in json.loads(report))


def idle_memory(prefix, threads):
    """Of the program and the recorder together."""
    process = start([*prefix, "./habits", "idle", str(threads)])
    time.sleep(5)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    total = sum(megabytes(pid) for pid in [process.pid, *children])
    finish(process)
    return total


def rounds(scenario, count, each, ranges_each):
    recorder = start([*RECORD, "./habits", scenario, str(each)])
    for number in range(1, count + 1):
        if number > 1:
            recorder.stdin.write(b"\n")
            recorder.stdin.flush()
            recorder.stdout.readline()
        descriptors = len(os.listdir(f"/proc/{recorder.pid}/fd"))
        shared, own = megabytes(recorder.pid, "Pss_Shmem"), megabytes(recorder.pid, "Pss_Anon")
        print(
            f"{scenario} {number * each:>7}: {descriptors} descriptors, {shared:.1f} MB of rings, {own:.1f} MB else"
        )
    finish(recorder)
    assert ranges() == count * each * ranges_each


def exec_cost():
    script = "TIMEFORMAT=%R; time sh -c 'i=0; while [ $i -lt 1000 ]; do /bin/true; i=$((i + 1)); done'"

    def milliseconds(prefix):
        return float(
            subprocess.run([*prefix, "bash", "-c", script], check=True, capture_output=True).stderr.split()[0]
        )

    return sorted(milliseconds(RECORD) - milliseconds([]) for _ in range(9))[4]


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    flags = ["-O2", "-D_GNU_SOURCE", "-pthread", "-isystem", ROOT / "target/test-tools/include"]
    subprocess.check_call(["cc", *flags, "-o", "habits", ROOT / "tests/programs/habits.c"])
    print(f"an exec costs {exec_cost():.2f} ms more")
    added = [idle_memory(RECORD, threads) - idle_memory([], threads) for threads in (1, 2000)]
    print(f"recording takes {added[0]:.0f} MB with one idle thread, and {added[1]:.0f} MB with 2,000")
    rounds("threads", 5, 20_000, 1)
    rounds("processes", 5, 1000, 20)
    rounds("steady", int(sys.argv[1]) if len(sys.argv) > 1 else 10, 60_000, 1000)
