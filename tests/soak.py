#!/usr/bin/env python3
"""soak.py [MINUTES]: runs a flight recorder while names and threads pass through it.

Each minute brings 500,000 new names and 50,000 threads. It prints the recorder's memory, and fails if that grows or
if the last snapshot lacks a name. Run `tests/install` and `cargo build --release` first.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRACE = os.environ.get("TRACE", ROOT / "target/release/trace")
NAMES, THREADS = 500_000, 50_000


def megabytes(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss_Anon:")) / 1024


def report(file, name):
    return json.loads(subprocess.check_output([TRACE, "stats", file, "-r", name, "-f", "json"]))


def soak(minutes):
    program = ["./passing", str(NAMES), str(THREADS), str(NAMES // 60)]
    command = [TRACE, "record", "--strict", "--keep-last", "10s", "-o", "out", *program]
    recorder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    memory = []
    for minute in range(1, minutes + 1):
        if minute > 1:
            recorder.stdin.write(b"\n")
            recorder.stdin.flush()
        names = int(recorder.stdout.readline())
        memory.append(megabytes(recorder.pid))
        print(f"{names:>10,} names and {minute * THREADS:>9,} threads: {memory[-1]:.1f} MB", flush=True)
    snapshot = subprocess.check_output([TRACE, "snapshot", "--session", str(recorder.pid)], text=True).strip()
    recorder.communicate()
    assert recorder.returncode == 0

    ranges = [row["Range"].split() for row in report(snapshot, "nvtx_sum")]
    requests = sorted(int(words[1]) for words in ranges if words[0] == "request")
    assert requests == list(range(requests[0], names)), "some names are missing"
    assert not any("limit" in words for words in ranges)
    print(
        f"the last snapshot has all its {len(requests):,} names, and {report(snapshot, 'summary')['lost']} lost"
    )
    assert max(memory) < 1.25 * max(memory[: (minutes + 3) // 4]), "the memory grew"


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    flags = ["-O2", "-D_GNU_SOURCE", "-pthread", "-isystem", ROOT / "target/test-tools/include"]
    subprocess.check_call(["cc", *flags, "-o", "passing", ROOT / "tests/programs/passing.c"])
    soak(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
