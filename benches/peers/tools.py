"""Records a command with each tool, and reads the recording back."""

import json
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRACE = str(ROOT / "target/release/trace")
OUT = "out.trace"


@dataclass
class Run:
    output: str
    seconds: float
    megabytes: float
    lost: float = 0
    size: int = 0


Tool = Callable[[list[str]], Run]


def run(command: list[str]) -> Run:
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-o", "peak", "-f", "%M", *command], capture_output=True, text=True, check=False
    )
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return Run(done.stdout + done.stderr, seconds, int(Path("peak").read_text()) / 1024)


def clear() -> None:
    for name in [OUT, f"{OUT}.old"]:
        shutil.rmtree(name) if Path(name).is_dir() else Path(name).unlink(missing_ok=True)


def size() -> int:
    return sum(path.stat().st_size for path in [Path(OUT), *Path(OUT).rglob("*")] if path.is_file())


def record(prefix: list[str], command: list[str]) -> Run:
    clear()
    result = run([*prefix, *command])
    result.size = size()
    return result


def trace(command: list[str]) -> Run:
    result = record([TRACE, "record", "-o", OUT], command)
    result.lost = json.loads(run([TRACE, "stats", OUT, "-r", "summary", "-f", "json"]).output)["lost"]
    return result


def uftrace(command: list[str]) -> Run:
    result = record(
        ["uftrace", "record", "--force", "--no-event", "-F", "empty_function", "-d", OUT], command
    )
    result.lost = sum(map(int, re.findall(r"LOST (\d+)", result.output))) / 2
    return result


def apitrace(command: list[str]) -> Run:
    return record(
        ["apitrace", "trace", "--api", "gl" if command[0] == "glmark2" else "egl", "-o", OUT], command
    )


def perf(command: list[str]) -> Run:
    return record(
        ["perf", "record", "-q", "-N", "--no-bpf-event", "-F", "1000", "--call-graph", "dwarf", "-o", OUT],
        command,
    )


def peak_of(pid: int) -> float:
    """Of a daemon and its children, in MB."""
    children = [
        child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
    ]
    own = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return int(own) / 1024 + sum(peak_of(int(child)) for child in children)


def lttng(command: list[str]) -> Run:
    """With 16 MB of buffers for each CPU, since its default of 2 MB loses events here."""
    clear()
    with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"]) as daemon:
        try:
            while subprocess.run(["lttng", "-n", "list"], capture_output=True, check=False).returncode != 0:
                time.sleep(0.05)
            if daemon.poll() is not None:
                raise SystemExit("another lttng-sessiond is running; stop it first")
            channel = "enable-channel -u --subbuf-size 4M --num-subbuf 4 big"
            for step in [
                f"create bench -o {Path(OUT).absolute()}",
                channel,
                "enable-event -u -c big bench:*",
                "start",
            ]:
                run(["lttng", "-n", *step.split()])
            result = run(command)
            result.megabytes = max(result.megabytes, peak_of(daemon.pid))
            result.lost = (
                sum(map(int, re.findall(r"(\d+) events were discarded", run(["lttng", "stop"]).output))) / 2
            )
            run(["lttng", "destroy"])
        finally:
            daemon.terminate()
    result.size = size()
    return result


READERS = {
    "trace": [TRACE, "stats", OUT],
    "LTTng-UST": ["babeltrace2", "-o", "dummy", OUT],
    "uftrace": ["uftrace", "report", "--no-pager", "-d", OUT],
}
