"""Printing. Results go to standard output, everything else to standard error, and text stays text."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from mlebench_ray.text import one_line, printable


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def print_json(document: Any) -> None:
    without_nan = json.loads(json.dumps(document, default=str), parse_constant=lambda _: None)
    print(json.dumps(without_nan, indent=2), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut short, whatever the terminal's width."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(
        *map(one_line, header), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in rows:
        table.add_row(*("-" if cell is None else one_line(cell) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)
