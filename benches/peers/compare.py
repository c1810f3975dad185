"""compare.py [ROUNDS]: every tool takes its turn at every workload in each round. `run` installs what it needs."""

import os
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tools import READERS, ROOT, Run, Tool, apitrace, lttng, perf, run, trace, uftrace

FLAT, NESTED, CALLS = 10_000_000, 5_000_000, 10_000_000
TOOLS: dict[str, Tool] = {
    "trace": trace,
    "LTTng-UST": lttng,
    "uftrace": uftrace,
    "apitrace": apitrace,
    "perf": perf,
}
SCENES = [f"--benchmark={scene}:duration=1" for scene in ["build", "texture", "shading", "ideas"]]
PROGRAMS = {
    "`clpeak --kernel-latency`": ["clpeak", "--kernel-latency"],
    "glmark2's frames": ["glmark2", *SCENES],
    "`vkcube --c 400`": ["vkcube", "--c", "400"],
    "`make -j2`, 24 files": ["make", "-rsBj2"],
}

# A row's name, a column's, and the figure.
Figure = tuple[str, str, float]


def build() -> None:
    programs, peers = ROOT / "benches/programs", ROOT / "benches/peers"
    cc = ["cc", "-O2", "-D_GNU_SOURCE", "-pthread"]
    Path("range.c").write_text("void empty_function(void) {}")
    run([*cc, "-shared", "-fPIC", "range.c", "-o", "librange.so"])
    flags = {
        "trace": [f"-I{ROOT}/target/test-tools/include"],
        "LTTng-UST": [f"-I{peers}/lttng", "-llttng-ust"],
        "uftrace": [f"-I{peers}/uftrace", str(Path("librange.so").absolute())],
    }
    for tool, more in flags.items():
        for name in ["flat", "nested"]:
            run([*cc, f"{programs}/{name}.c", "-o", f"{name}-{tool}", *more, "-ldl"])
    run([*cc, f"{programs}/opengl_call.c", "-o", "calls", "-lEGL", "-lOpenGL"])
    objects = " ".join(f"{number}.o" for number in range(24))
    Path("Makefile").write_text(
        f"all: {objects}\n%.o:\n\t{' '.join(cc)} {flags['trace'][0]} -c {programs}/nested.c -o $@\n"
    )


def timing(result: Run) -> tuple[float, float]:
    """The seconds of a program's loop, and of one tick."""
    elapsed, tick = re.findall(r"^(\d+\.\d{9}) (\d\.\d{15})$", result.output, re.MULTILINE)[0]
    return float(elapsed), float(tick)


def ticks(result: Run, count: int) -> float:
    elapsed, tick = timing(result)
    return elapsed / tick / count


def ranges() -> Iterator[Figure]:
    for name, reader in READERS.items():
        flat = TOOLS[name]([f"./flat-{name}", "plain", str(FLAT)])
        yield "A range, flat out (ticks; the floor is 2)", name, ticks(flat, FLAT)
        yield "Lost, of those 10M (%)", name, 100 * flat.lost / FLAT
        yield "Peak memory meanwhile (MB)", name, flat.megabytes
        nested = TOOLS[name]([f"./nested-{name}", str(NESTED)])
        yield "Size of a range, nested (bytes)", name, nested.size / (NESTED - nested.lost)
        reading = run(["taskset", "-c", "0", *reader])
        yield (
            "Reading a range, on one core (ticks)",
            name,
            reading.seconds / timing(flat)[1] / (NESTED - nested.lost),
        )
        yield "Peak memory of the reader (MB)", name, reading.megabytes


def calls() -> Iterator[Figure]:
    alone = ticks(run(["./calls", str(CALLS)]), CALLS)
    for name in ["trace", "apitrace"]:
        result = TOOLS[name](["./calls", str(CALLS)])
        yield "Added to an OpenGL call (ticks)", name, ticks(result, CALLS) - alone
        yield "Size of that call (bytes)", name, result.size / CALLS


def nothing() -> Iterator[Figure]:
    row = "Recording `true`, with CPU events off (ms)"
    yield row, "trace", 1000 * trace(["-s", "none", "--cpuctxsw", "none", "true"]).seconds
    yield row, "uftrace", 1000 * uftrace(["/bin/true"]).seconds
    for name in ["trace", "perf"]:
        yield "The same with samples and stacks (ms)", name, 1000 * TOOLS[name](["true"]).seconds


def cost(command: list[str], tool: Tool) -> float:
    """The program's own time, without the tool's start and finish. glmark2 runs for a set time, so it has its frames'."""
    if command[0] == "glmark2":
        return statistics.harmonic_mean(map(float, re.findall(r"FrameTime: ([\d.]+)", tool(command).output)))
    return float(
        re.findall(
            r"took ([\d.]+)", tool(["bash", "-c", "TIMEFORMAT='took %R'; time \"$@\"", "-", *command]).output
        )[0]
    )


def programs(turn: int) -> Iterator[Figure]:
    for title, command in PROGRAMS.items():
        ways: list[tuple[str, Tool]] = [("", run), ("trace", trace), ("perf", perf)]
        ways += [("apitrace", apitrace)] if command[0] == "glmark2" else []
        # They take turns to go first, so that a trend in the machine's speed favours none.
        costs = {name: cost(command, tool) for name, tool in (ways[::-1] if turn % 2 else ways)}
        for name, _ in ways[1:]:
            yield f"Slow-down of {title} (%)", name, 100 * (costs[name] / costs[""] - 1)


def show(values: list[float]) -> str:
    if not values:
        return ""
    middle = statistics.median(values)
    median, low, high = (
        f"{value:.{2 if abs(middle) < 10 else 0}f}" for value in [middle, min(values), max(values)]
    )
    return median if low == high else f"{median} ({low} to {high})"


def main(rounds: int) -> None:
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    build()
    # This fills the drivers' caches.
    for command in PROGRAMS.values():
        run(command)
    for turn in range(rounds):
        print(f"round {turn + 1} of {rounds}", file=sys.stderr)
        for row, column, value in [*ranges(), *calls(), *nothing(), *programs(turn)]:
            figures[row][column].append(value)
    print(f"| Measure | {' | '.join(TOOLS)} |\n|{'---|' * (len(TOOLS) + 1)}")
    for row, columns in figures.items():
        print(f"| {row} | {' | '.join(show(columns[name]) for name in TOOLS)} |")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
