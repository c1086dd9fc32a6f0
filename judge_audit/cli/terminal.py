"""Results in the terminal. Users' text is never read as markup or as control codes."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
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


def show_grid(grid: Grid) -> None:
    """Print a table. Where it would be too wide, status cells lose their figures."""
    console, grid = Console(), dataclasses.replace(grid, most_rows=_MOST_ROWS)
    rows = grid.rows
    if sum(max(map(len, column)) + 2 for column in zip(grid.header, *rows, strict=True)) > console.width:
        rows = [[cell.partition(" · ")[0] if grid.tone(cell) else cell for cell in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False)
    for name, numeric in zip(grid.header, grid.numeric, strict=True):
        table.add_column(_text(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_text(cell, _STYLES[grid.tone(cell)]) for cell in row))
    console.print(table)
    say(grid.caption + (f" {grid.hidden_rows:,} more rows are not shown." if grid.hidden_rows else ""), "dim")


def save_and_show(analysis: Analysis, out: Path) -> None:
    """Save an analysis, show it, and say where the report is."""
    analysis.save(out)
    show(analysis)
    say(f"\nReport: {out / 'report.html'}")


def show(result: Result) -> None:
    """Print a result's title, its findings and its headline table."""
    say(result.summary()[0], "bold")
    show_findings(result.findings())
    if grid := result.headline():
        show_grid(grid)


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
