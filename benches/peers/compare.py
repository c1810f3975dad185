"""Benchmarks trace beside other tools, which take turns at each workload, and prints the medians as tables."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import events
import programs
from commands import Failed
from recorders import TOOLS, Tool, install
from table import Table

DEFAULT_ROUNDS = 7
PARTS = ["programs", *events.PARTS]


def list_of(choices: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in choices:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(choices)}")
        return text.split(",")

    return parse


def other_trace(text: str) -> Tool:
    column, _, path = text.rpartition("=")
    if not Path(path).is_file() or not os.access(path, os.X_OK):
        raise argparse.ArgumentTypeError(f"{path} is not an executable file")
    return Tool("trace", column or path, str(Path(path).resolve()))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benches/peers/run", usage="%(prog)s [ROUNDS] [PART...] [OPTIONS]", description=__doc__
    )
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="[ROUNDS] PART",
        help=f"the number of rounds (default: {DEFAULT_ROUNDS}), then any of {', '.join(PARTS)} (default: all)",
    )
    for option, choices in [
        ("--tools", [tool.kind for tool in TOOLS]),
        ("--programs", list(programs.TITLES)),
    ]:
        parser.add_argument(
            option,
            type=list_of(choices),
            default=choices,
            metavar="LIST",
            help=f"some of {','.join(choices)}",
        )
    parser.add_argument(
        "--also",
        type=other_trace,
        action="append",
        default=[],
        metavar="[COLUMN=]PATH",
        help="add a column for another trace binary, such as an earlier release; may be repeated",
    )
    arguments = parser.parse_intermixed_args()
    arguments.rounds = DEFAULT_ROUNDS
    if arguments.parts and arguments.parts[0].isdecimal():
        arguments.rounds = int(arguments.parts.pop(0))
    if arguments.rounds == 0:
        parser.error("ROUNDS must be at least 1")
    for part in arguments.parts:
        if part not in PARTS:
            parser.error(f"{part!r} is not one of {', '.join(PARTS)}")
    arguments.parts = arguments.parts or PARTS
    return arguments


def installed(table: Table, tools: list[Tool]) -> list[Tool]:
    """Installs the tools. Only Nsight Systems may be missing afterwards, and then the table says so."""
    found = []
    for tool in tools:
        if install(tool):
            found.append(tool)
        elif tool.kind == "nsys":
            table.notes.append(
                f"{tool.column} is left out: nsys is not on PATH, and could not be downloaded."
            )
        else:
            raise Failed(f"{tool.executable} is missing")
    return found


def compare(arguments: argparse.Namespace) -> None:
    tools = [tool for tool in TOOLS if tool.kind in arguments.tools] + arguments.also
    tools.sort(key=lambda tool: tool.kind != "trace")

    if "programs" in arguments.parts:
        table = Table("Whole programs", tools)
        needed = [tool for tool in tools if any(programs.can_record(tool, one) for one in arguments.programs)]
        programs.measure(table, installed(table, needed), arguments.programs, arguments.rounds)
        table.print()

    parts = [part for name, part in events.PARTS.items() if name in arguments.parts]
    if parts:
        table = Table("Single events", tools)
        needed = [tool for tool in tools if any(tool.kind in part.kinds for part in parts)]
        events.measure(table, installed(table, needed), parts, arguments.rounds)
        table.print()


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            compare(arguments)
        except Failed as failure:
            raise SystemExit(f"error: {failure}") from None


main()
