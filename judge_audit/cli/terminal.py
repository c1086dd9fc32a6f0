"""Results in the terminal. Users' text is never read as markup or as control codes."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from judge_audit.errors import printable

if TYPE_CHECKING:
    from judge_audit.report import Analysis, Finding, Grid, Result

_STYLES = {"good": "green", "bad": "red", "warning": "yellow", "note": "", None: ""}
_MARKS = {"good": "+", "bad": "x", "warning": "!", "note": "-"}
_MOST_ROWS = 30
_WHOLE_CELL = 40


def say(text: str, style: str = "") -> None:
    """Print one line of plain text."""
    Console().print(_text(text, style), soft_wrap=True)


def show_findings(findings: Iterable[Finding]) -> None:
    console = Console()
    for finding in findings:
        headline = _text(f"{_MARKS[finding.tone]} {finding.headline}", f"bold {_STYLES[finding.tone]}")
        console.print(headline, soft_wrap=True)
        if finding.detail:
            console.print(Padding(_text(finding.detail), (0, 0, 0, 2), expand=False))
        if command := getattr(finding, "as_typed", ""):
            say(f"  {command}", "cyan")


def show_grid(grid: Grid) -> None:
    """Print a table. One that is too wide is printed in parts, each led by the first column, and no word is broken."""
    console, grid = Console(), dataclasses.replace(grid, most_rows=_MOST_ROWS)
    rows, numeric = grid.rows, grid.numeric
    cells = [[printable(row[place]) for row in rows] for place in range(len(grid.header))]
    widths = [_width(printable(name), column, console.width) for name, column in zip(grid.header, cells, strict=True)]
    for places in _parts(widths, console.width):
        table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
        spare = console.width + 2 - sum(widths[place] + 2 for place in places)
        for place in places:
            lacking = max(map(cell_len, [printable(grid.header[place]), *cells[place]])) - widths[place]
            spare -= (added := max(min(lacking, spare), 0))
            justify: Literal["left", "right"] = "right" if numeric[place] else "left"
            table.add_column(_text(grid.header[place]), justify=justify, width=widths[place] + added, overflow="fold")
        for row in rows:
            table.add_row(*(_text(row[place], _STYLES[grid.tone(row[place])]) for place in places))
        console.print()
        console.print(table)
    hidden = f" {grid.hidden_rows:,} more rows are not shown." if grid.hidden_rows else ""
    console.print(_text(grid.caption + hidden, "dim"))


def _width(name: str, cells: Sequence[str], room: int) -> int:
    """A column is as wide as its cells, and its header's longest word. Only long cells wrap."""
    pieces = [piece for cell in cells for piece in ([cell] if cell_len(cell) <= _WHOLE_CELL else cell.split())]
    return min(max(map(cell_len, [*pieces, *name.split(), " "])), room * 2 // 3)


def _parts(widths: Sequence[int], room: int) -> list[list[int]]:
    """The columns' places, in runs that fit beside the first."""
    parts = [[0]]
    for place in range(1, len(widths)):
        if len(parts[-1]) > 1 and sum(widths[each] + 2 for each in (*parts[-1], place)) > room + 2:
            parts.append([0])
        parts[-1].append(place)
    return parts


def save_and_show(analysis: Analysis, out: Path) -> None:
    """Save an analysis, show it, and say where the report is."""
    analysis.save(out)
    show(analysis)
    say(f"\nReport: {out / 'report.html'}")


def show(result: Result) -> None:
    """Print a result's title, its answer, its headline table and its other findings."""
    from judge_audit.results import answer_and_rest

    say(result.summary()[0], "bold")
    answer, rest = answer_and_rest(result.findings())
    show_findings(answer)
    if grid := result.headline():
        show_grid(grid)
    if rest:
        say("\nOther findings", "bold")
        show_findings(rest)


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text).replace("\t", " "), style)


@contextmanager
def showing_notices() -> Iterator[None]:
    """Print the library's notices to standard error. The service's own log is left to its own handler."""
    logger, handler = logging.getLogger("judge_audit"), logging.StreamHandler()
    handler.addFilter(lambda record: record.name == logger.name)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
