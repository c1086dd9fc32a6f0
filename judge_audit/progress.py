"""What a run says on standard error as it goes: notices, and bars that show on a terminal only."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from judge_audit.errors import printable

_showing: ContextVar[bool] = ContextVar("showing", default=False)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar, and yield the function that advances it. Only the outermost bar is drawn."""
    if _showing.get() or not sys.stderr.isatty():
        yield lambda steps: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    token = _showing.set(True)
    try:
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(escape(description), total=total)
            yield lambda steps: bar.advance(task, steps)
    finally:
        _showing.reset(token)


def notice(message: str, level: int = logging.WARNING) -> None:
    """Say how an input was taken, through the logger `judge_audit`. The command shows every notice."""
    logging.getLogger("judge_audit").log(level, "%s", printable(message))
