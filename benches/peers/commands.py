"""Runs commands, and compiles the benchmarks' programs, in the current folder."""

import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "benches/programs"
CC = ["cc", "-O2", "-D_GNU_SOURCE", "-pthread"]
NVTX_HEADERS = f"-I{ROOT}/target/test-tools/include"


class Failed(Exception):
    """A command failed. The first line of the message says how, and the rest is the command and its output."""


def run(command: list[str]) -> str:
    """Returns the command's standard output, followed by its standard error."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
    )
    output = done.stdout + done.stderr
    if done.returncode != 0:
        raise Failed(f"exit status {done.returncode}\n$ {shlex.join(command)}\n{output}")
    return output


def compile_c(source: str, executable: str, *flags: str) -> None:
    run([*CC, str(SOURCES / source), "-o", executable, *flags])
