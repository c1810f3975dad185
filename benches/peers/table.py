"""Collects the figures of every round, and prints them as a Markdown table."""

import statistics
from collections import defaultdict

from recorders import Tool


def cell(values: list[float]) -> str:
    """The median, with the lowest and highest."""
    if not values:
        return ""
    middle = statistics.median(values)
    decimals = 2 if abs(middle) < 10 else 0
    median, low, high = (f"{value:.{decimals}f}" for value in [middle, min(values), max(values)])
    return median if low == high else f"{median} ({low} to {high})"


class Table:
    """A row for each measure, and a column for each tool that has any figure."""

    def __init__(self, heading: str, tools: list[Tool]) -> None:
        self.heading = heading
        self.tools = tools
        self.notes: list[str] = []
        # Rows are grouped by section. Both keep the order in which they were first added.
        self.sections: dict[str, dict[str, dict[Tool, list[float]]]] = defaultdict(dict)

    def add(self, row: str, tool: Tool, value: float, section: str = "") -> None:
        self.sections[section].setdefault(row, {}).setdefault(tool, []).append(value)

    def print(self) -> None:
        rows = {name: row for section in self.sections.values() for name, row in section.items()}
        tools = [tool for tool in self.tools if any(tool in row for row in rows.values())]
        if rows:
            print(f"| {self.heading} | {' | '.join(tool.column for tool in tools)} |")
            print("|---" * (len(tools) + 1) + "|")
            for name, row in rows.items():
                print(f"| {name} | {' | '.join(cell(row.get(tool, [])) for tool in tools)} |")
            print()
        for note in self.notes:
            print(f"{note}\n")
