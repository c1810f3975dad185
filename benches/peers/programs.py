"""What it costs to record a whole program, measured from outside the tool.

One stopwatch (benches/programs/stopwatch.c) runs the tool, and the tool runs a second one around the program.
The recorder's CPU time is what the outer stopwatch counts and the inner one does not. That takes in the tool's
daemons, and about a millisecond for starting the inner stopwatch.
"""

import json
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from commands import CC, NVTX_HEADERS, SOURCES, Failed, compile_c, run
from recorders import Tool, delete_recording
from table import Table

SCENES = [f"--benchmark={scene}:duration=1" for scene in ["build", "texture", "shading", "ideas"]]
TITLES = {
    "clpeak": "`clpeak --kernel-latency`, three times",
    "vkcube": "`vkcube --c 1200`",
    "python": "Python encoding JSON",
    "pipes": "two threads and pipes",
    "true": "`true`",
    "glmark2": "glmark2",
    "make": "`make -j2`, 24 files",
}


@dataclass
class Stopwatch:
    start: float
    end: float
    cpu: float
    switches: int


@dataclass
class Run:
    whole: Stopwatch
    program: Stopwatch
    output: str


def can_record(tool: Tool, program: str) -> bool:
    return tool.kind in ["trace", "perf", "nsys"] or (tool.kind, program) == ("apitrace", "glmark2")


def build() -> dict[str, list[str]]:
    """Returns each program's command line."""
    compile_c("stopwatch.c", "stopwatch")
    compile_c("pipes.c", "pipes")
    objects = " ".join(f"{number}.o" for number in range(24))
    Path("Makefile").write_text(
        f"all: {objects}\n%.o:\n\t{' '.join(CC)} {NVTX_HEADERS} -c {SOURCES}/nested.c -o $@\n"
    )
    # The python3 on PATH may be a shim, such as pyenv's, that runs many processes before the interpreter.
    python = run(["python3", "-c", "import sys; print(sys.executable)"]).splitlines()[0]
    return {
        "clpeak": ["sh", "-c", " && ".join(["clpeak --kernel-latency"] * 3)],
        "vkcube": ["vkcube", "--c", "1200"],
        "python": [python, str(SOURCES / "encode_json.py")],
        "pipes": ["./pipes", "200000"],
        "true": ["true"],
        "glmark2": ["glmark2", *SCENES],
        "make": ["make", "-rsBj2"],
    }


def timed(tool: Tool | None, command: list[str]) -> Run:
    """With no tool, the program runs untraced."""
    files = [Path("whole.json"), Path("program.json")]
    for file in files:
        file.unlink(missing_ok=True)
    recorder = tool.recorder() if tool else []
    try:
        output = run(["./stopwatch", str(files[0]), *recorder, "./stopwatch", str(files[1]), *command])
        if not files[1].exists():
            raise Failed(f"the program did not run to its end\n{output}")
        if tool:
            tool.check_recording()
    finally:
        # Otherwise the kernel would write it to disk during the next tool's turn.
        delete_recording()
    whole, program = (Stopwatch(**json.loads(file.read_text())) for file in files)
    return Run(whole, program, output)


def slow_down(program: str, traced: Run, untraced: Run) -> float:
    """In percent. glmark2 runs for a set time, so it is judged by the time of a frame."""

    def time(result: Run) -> float:
        if program == "glmark2":
            return statistics.harmonic_mean(map(float, re.findall(r"FrameTime: ([\d.]+)", result.output)))
        return result.program.end - result.program.start

    return 100 * (time(traced) / time(untraced) - 1)


def add_figures(table: Table, program: str, tool: Tool, traced: Run, untraced: Run) -> None:
    def add(measure: str, unit: str, value: float) -> None:
        table.add(f"{measure}: {TITLES[program]} ({unit})", tool, value, section=measure)

    recorder_cpu = traced.whole.cpu - traced.program.cpu
    if program == "true":
        add("Recorder's share", "ms of CPU", 1000 * recorder_cpu)
        add("Start to prompt", "ms", 1000 * (traced.whole.end - traced.whole.start))
    else:
        add("Recorder's share", "%", 100 * recorder_cpu / traced.program.cpu)
        add("Slow-down", "%", slow_down(program, traced, untraced))
    if program == "pipes":
        # CPU time, since the wall time also grows whenever the recorder takes the program's CPU.
        added = traced.program.cpu - untraced.program.cpu
        add("Added to a context switch", "ns", 1e9 * added / untraced.program.switches)
    add("Program's end to prompt", "ms", 1000 * (traced.whole.end - traced.program.end))


def run_each(
    table: Table, program: str, command: list[str], tools: list[Tool | None]
) -> dict[Tool | None, Run]:
    """Gives each tool a turn. If Nsight Systems fails, it is left out of the result and the table says so."""
    runs = {}
    for tool in tools:
        try:
            runs[tool] = timed(tool, command)
        except Failed as failure:
            if not tool or tool.kind != "nsys":
                raise
            print(f"{tool.column} failed: {failure}", file=sys.stderr)
            reason = str(failure).splitlines()[0]
            table.notes.append(
                f"{tool.column} failed on {TITLES[program]} ({reason}), and was not run again."
            )
    return runs


def measure(table: Table, tools: list[Tool], programs: list[str], rounds: int) -> None:
    commands = build()
    for program in programs:
        print(f"{program}: warming up", file=sys.stderr)
        # This run is not counted. It fills the drivers' caches and whatever a tool keeps between runs.
        turns = [None, *(tool for tool in tools if can_record(tool, program))]
        runs = run_each(table, program, commands[program], turns)
        for number in range(1, rounds + 1):
            print(f"{program}: round {number} of {rounds}", file=sys.stderr)
            # Each round starts with the next tool, so that a trend in the machine's speed favours none.
            turns = list(runs)
            runs = run_each(table, program, commands[program], turns[1:] + turns[:1])
            for tool, traced in runs.items():
                if tool:
                    add_figures(table, program, tool, traced, runs[None])
