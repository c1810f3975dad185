"""What one range or one call costs, and how long a tool takes to start."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from commands import CC, NVTX_HEADERS, ROOT, compile_c, run
from recorders import Tool
from recording import record, with_peak_memory
from table import Table

FLAT, NESTED, CALLS = 10_000_000, 5_000_000, 10_000_000


def timing(output: str) -> tuple[float, float]:
    """The seconds of a program's loop, and of one tick."""
    elapsed, tick = re.findall(r"^(\d+\.\d{9}) (\d\.\d{15})$", output, re.MULTILINE)[0]
    return float(elapsed), float(tick)


def ticks(output: str, count: int) -> float:
    elapsed, tick = timing(output)
    return elapsed / tick / count


def build(tools: list[Tool]) -> None:
    """LTTng and uftrace know nothing of NVTX, so each has a header that turns a range into its own events."""
    Path("range.c").write_text("void empty_function(void) {}")
    run([*CC, "-shared", "-fPIC", "range.c", "-o", "librange.so"])
    flags = {
        "trace": [NVTX_HEADERS],
        "lttng": [f"-I{ROOT}/benches/peers/lttng", "-llttng-ust"],
        "uftrace": [f"-I{ROOT}/benches/peers/uftrace", str(Path("librange.so").absolute())],
    }
    for kind in flags.keys() & {tool.kind for tool in tools}:
        for name in ["flat", "nested"]:
            compile_c(f"{name}.c", f"{name}-{kind}", *flags[kind], "-ldl")
    compile_c("opengl_call.c", "calls", "-lEGL", "-lOpenGL")


def ranges(table: Table, tool: Tool) -> None:
    flat = record(tool, [f"./flat-{tool.kind}", "plain", str(FLAT)])
    table.add("A range, flat out (ticks; the floor is 2)", tool, ticks(flat.output, FLAT))
    table.add("Lost, of those 10M (%)", tool, 100 * flat.lost / FLAT)
    table.add("Peak memory meanwhile (MB)", tool, flat.megabytes)
    nested = record(tool, [f"./nested-{tool.kind}", str(NESTED)])
    kept = NESTED - nested.lost
    table.add("Size of a range, nested (bytes)", tool, nested.size / kept)
    reading = with_peak_memory(["taskset", "-c", "0", *tool.reader()])
    _, tick = timing(flat.output)
    table.add("Reading a range, on one core (ticks)", tool, reading.seconds / tick / kept)
    table.add("Peak memory of the reader (MB)", tool, reading.megabytes)


def calls(table: Table, tool: Tool) -> None:
    command = ["./calls", str(CALLS)]
    untraced = ticks(run(command), CALLS)
    traced = record(tool, command)
    table.add("Added to an OpenGL call (ticks)", tool, ticks(traced.output, CALLS) - untraced)
    table.add("Size of that call (bytes)", tool, traced.size / CALLS)


def mpi(table: Table, tool: Tool) -> None:
    run(["mpicc.openmpi", "-O2", str(ROOT / "benches/programs/mpi_calls.c"), "-o", "mpi_calls"])
    output = "%q{OMPI_COMM_WORLD_RANK}." + tool.kind
    flags = ["profile", "-t", "mpi"] if tool.kind == "nsys" else ["record"]
    recorder = [tool.executable, *flags, "-f", "true", "-o", output]

    def times(ranks: int, prefix: list[str]) -> list[float]:
        launcher = "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1"
        options = "--mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 0"
        printed = run([*f"{launcher} {options} -n {ranks}".split(), *prefix, "./mpi_calls"])
        return [float(word) for word in re.findall(r"nanoseconds (\S+) (\S+) (\S+)", printed)[0]]

    (_, *untraced), (tick, *traced) = times(1, []), times(1, recorder)
    for name, before, after in zip(["send or receive", "allreduce"], untraced, traced, strict=True):
        table.add(f"Added to an MPI {name} (ticks)", tool, (after - before) / tick)
    (_, *untraced), (_, *traced) = times(2, []), times(2, recorder)
    for name, before, after in zip(["ping-pong", "allreduce"], untraced, traced, strict=True):
        table.add(f"An MPI {name} on two ranks, untraced (ns)", tool, before)
        table.add(f"The same {name}, traced (ns)", tool, after)


def startup(table: Table, tool: Tool) -> None:
    options = ["-s", "none", "--cpuctxsw", "none"] if tool.kind == "trace" else []
    seconds = record(tool, [*options, "/bin/true"]).seconds
    table.add("Recording `true`, with CPU events off (ms)", tool, 1000 * seconds)


@dataclass
class Part:
    measure: Callable[[Table, Tool], None]
    # The kinds of tool that can take part.
    kinds: list[str]


PARTS = {
    "ranges": Part(ranges, ["trace", "lttng", "uftrace"]),
    "calls": Part(calls, ["trace", "apitrace"]),
    "mpi": Part(mpi, ["trace", "nsys"]),
    "startup": Part(startup, ["trace", "uftrace"]),
}


def measure(table: Table, tools: list[Tool], parts: list[Part], rounds: int) -> None:
    build(tools)
    for number in range(1, rounds + 1):
        print(f"single events: round {number} of {rounds}", file=sys.stderr)
        for part in parts:
            for tool in tools:
                if tool.kind in part.kinds:
                    part.measure(table, tool)
