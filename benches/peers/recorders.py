"""The tools that are compared: how to get each one, and its command line."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from commands import ROOT, Failed, run

# Where every tool records to, in the current folder. It may be a file or a folder.
OUT = "recording.trace"


@dataclass(frozen=True)
class Tool:
    # Its name for --tools. Every `trace` binary has the kind "trace".
    kind: str
    column: str
    executable: str

    def recorder(self, opengl_api: str = "gl") -> list[str]:
        """What goes before a program's command line to record it."""
        arguments = {
            "trace": f"record -o {OUT}",
            "perf": f"record -q -N --no-bpf-event -F 1000 --call-graph dwarf --switch-events -o {OUT}",
            # Its default APIs, and Vulkan. It samples and records context switches by default.
            "nsys": f"profile -t cuda,nvtx,osrt,opengl,vulkan -o {OUT}",
            "uftrace": f"record --force --no-event -F empty_function -d {OUT}",
            "apitrace": f"trace --api {opengl_api} -o {OUT}",
        }
        return [self.executable, *arguments[self.kind].split()]

    def reader(self) -> list[str]:
        """A command that reads all of the recording."""
        commands = {
            "trace": [self.executable, "stats", OUT],
            "lttng": ["babeltrace2", "-o", "dummy", OUT],
            "uftrace": [self.executable, "report", "--no-pager", "-d", OUT],
        }
        return commands[self.kind]

    def check_recording(self) -> None:
        """nsys succeeds even if it could not make its report, which is a good part of its cost."""
        if not Path(f"{OUT}.nsys-rep" if self.kind == "nsys" else OUT).exists():
            raise Failed("it left no recording")


TOOLS = [
    Tool("trace", "trace", str(ROOT / "target/release/trace")),
    Tool("perf", "perf", "perf"),
    Tool("nsys", "Nsight Systems", shutil.which("nsys") or str(ROOT / "target/nvidia/usr/bin/nsys")),
    Tool("lttng", "LTTng-UST", "lttng"),
    Tool("uftrace", "uftrace", "uftrace"),
    Tool("apitrace", "apitrace", "apitrace"),
]
DEBIAN_PACKAGES = {
    "perf": ["linux-perf"],
    "lttng": ["lttng-tools", "liblttng-ust-dev", "babeltrace2"],
    "uftrace": ["uftrace"],
    "apitrace": ["apitrace"],
}


def install(tool: Tool) -> bool:
    """Gets the tool if it is missing, and returns whether it is there now."""
    if not shutil.which(tool.executable):
        if tool.kind == "nsys":
            subprocess.run([ROOT / "tools/unpack-nvidia"], stdout=sys.stderr, check=False)
        elif tool.kind in DEBIAN_PACKAGES:
            run(["apt-get", "install", "-y", "-qq", "--no-install-recommends", *DEBIAN_PACKAGES[tool.kind]])
    return shutil.which(tool.executable) is not None


def delete_recording() -> None:
    for path in Path().glob(f"{OUT}*"):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def recording_size() -> int:
    return sum(path.stat().st_size for path in [Path(OUT), *Path(OUT).rglob("*")] if path.is_file())
