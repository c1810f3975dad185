"""Runs programs and trace on the machine that is being checked, and reads what was recorded."""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

# The exit statuses of a program that finds no GPU or framework, and of one that the loader cannot start.
UNAVAILABLE = (77, 127)
LONGEST_COMMAND_SECONDS = 150
# These say nothing about the GPU.
HARMLESS_WARNINGS = {"no-symbols", "perf-denied", "samples-missing", "no-python-frames", "static-binary"}


class CannotRun(Exception):
    """The machine lacks something that a check needs."""


class Machine:
    def __init__(self, packed, out, deadline, stand_in):
        self.packed, self.out, self.deadline = packed, out, deadline
        self.stand_in = stand_in and stand_in.resolve()
        self.check = ""
        self.environment = dict(os.environ, PACKED=str(packed))
        if stand_in:
            self.environment.update(
                STAND_IN=str(self.stand_in), LD_LIBRARY_PATH=f"{self.stand_in}:{self.stand_in}/lib"
            )

    def describe(self):
        gpus = "the stand-in driver" if self.stand_in else "no nvidia-smi"
        if shutil.which("nvidia-smi") and not self.stand_in:
            query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
            gpus = "; ".join(
                subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
            )
        return f"{gpus}; Linux {os.uname().release}; Python {sys.version.split()[0]}; uid {os.getuid()}"

    def run(self, *command, status=0):
        seconds = min(self.deadline - time.monotonic(), LONGEST_COMMAND_SECONDS)
        if seconds <= 0:
            raise CannotRun("the time was up")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "errors": "replace"}
        with subprocess.Popen(
            command, cwd=self.out, env=self.environment, start_new_session=True, **pipes
        ) as child:
            try:
                output, errors = child.communicate(timeout=seconds)
            except subprocess.TimeoutExpired:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                if seconds < LONGEST_COMMAND_SECONDS:
                    raise CannotRun("the time ran out") from None
                raise
        if child.returncode in UNAVAILABLE:
            reasons = [
                line
                for line in errors.splitlines()
                if line and not line.startswith(("trace:", "warning[", " "))
            ]
            raise CannotRun(reasons[-1] if reasons else errors)
        assert child.returncode == status, f"{command} exited with {child.returncode}:\n{errors[-3000:]}"
        return output

    @functools.cached_property
    def cupti(self):
        """For programs that bring none. Frameworks are left to trace's own search."""
        version = int(self.run(self.packed / "workload", "version"))
        return (
            self.stand_in / "lib/libcupti.so"
            if self.stand_in
            else self.packed / f"libcupti.so.{12 + (version >= 13000)}"
        )

    def record(self, *words, status=0):
        return self.run(self.packed / "trace", "record", "-f", "-o", self.check, *words, status=status)

    def record_workload(self, *words, flags=(), status=0):
        return self.record("--cupti", self.cupti, *flags, self.packed / "workload", *words, status=status)

    def framework(self, *words):
        """The command for one of frameworks.py's scenarios. Without a GPU, this says so before any is imported."""
        assert self.cupti
        return [sys.executable, "-B", Path(__file__).with_name("frameworks.py"), *words]

    def read(self, command, *words):
        return self.run(self.packed / "trace", command, f"{self.check}.trace", *words)

    def report(self, name):
        return json.loads(self.read("stats", "-r", name, "-f", "json"))

    def events(self):
        return [json.loads(line) for line in self.read("export", "--format", "jsonl").splitlines()]

    def expect_warnings(self, *codes):
        """Also expects no losses, other than of CPU samples."""
        warnings = [
            warning
            for warning in self.report("summary")["warnings"]
            if warning["code"] not in HARMLESS_WARNINGS
        ]
        warnings = [warning for warning in warnings if "perf buffer" not in warning["message"]]
        assert sorted({warning["code"] for warning in warnings}) == sorted(codes), warnings
