"""Records a command, and finds the recording's size, its lost events and the tool's peak memory."""

import json
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from commands import Failed, run
from recorders import OUT, Tool, delete_recording, recording_size


@dataclass
class Run:
    output: str
    seconds: float
    megabytes: float
    lost: float = 0
    size: int = 0


def with_peak_memory(command: list[str]) -> Run:
    start = time.perf_counter()
    output = run(["time", "-o", "peak", "-f", "%M", *command])
    seconds = time.perf_counter() - start
    return Run(output, seconds, int(Path("peak").read_text()) / 1024)


def record(tool: Tool, command: list[str]) -> Run:
    delete_recording()
    if tool.kind == "lttng":
        result = record_with_lttng(command)
    else:
        result = with_peak_memory([*tool.recorder(opengl_api="egl"), *command])
    if tool.kind == "trace":
        result.lost = json.loads(run([*tool.reader(), "-r", "summary", "-f", "json"]))["lost"]
    elif tool.kind == "uftrace":
        result.lost = sum(map(int, re.findall(r"LOST (\d+)", result.output))) / 2
    result.size = recording_size()
    return result


def peak_of(pid: int) -> float:
    """The peak memory of a daemon and its children, in MB."""
    children = [
        child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
    ]
    own = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return int(own) / 1024 + sum(peak_of(int(child)) for child in children)


def record_with_lttng(command: list[str]) -> Run:
    """With 16 MB of buffers for each CPU, since its default of 2 MB loses events here."""
    with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"]) as daemon:
        try:
            while subprocess.run(["lttng", "-n", "list"], capture_output=True, check=False).returncode != 0:
                time.sleep(0.05)
            if daemon.poll() is not None:
                raise Failed("another lttng-sessiond is running; stop it first")
            for step in [
                f"create bench -o {Path(OUT).absolute()}",
                "enable-channel -u --subbuf-size 4M --num-subbuf 4 big",
                "enable-event -u -c big bench:*",
                "start",
            ]:
                run(["lttng", "-n", *step.split()])
            result = with_peak_memory(command)
            result.megabytes = max(result.megabytes, peak_of(daemon.pid))
            result.lost = (
                sum(map(int, re.findall(r"(\d+) events were discarded", run(["lttng", "stop"])))) / 2
            )
            run(["lttng", "destroy"])
        finally:
            daemon.terminate()
    return result
