"""The errors that the library raises on purpose, each with the command's exit status."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from itertools import islice

_on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)
_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class JudgeAuditError(Exception):
    """Base of every error whose message is meant for the user."""

    exit_status = 2

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class InputError(JudgeAuditError, ValueError):
    """A file, table or option cannot be used. The message says where, and what to do."""


class ConvergenceError(JudgeAuditError):
    """A fit did not reach its tolerance, so it has no estimates to give."""


class IncompleteError(JudgeAuditError):
    """Work stopped part of the way. What was done is stored, and a rerun resumes it."""

    exit_status = 3


class MissingExtraError(JudgeAuditError, ImportError):
    """A feature needs packages that the base install leaves out."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise, with the command that installs `extra`, unless all of `modules` can be imported."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise MissingExtraError(
            f"This needs {listing(missing)}. In your clone of judge-audit, run: pip install '.[{extra}]'"
        )


def require_choice(what: str, value: object, choices: Iterable[object]) -> None:
    """Raise an error that lists the valid choices, unless `value` is one of them."""
    valid = list(choices)
    if value not in valid:
        raise InputError(f"Unknown {what} {value!r}. Choose from: {listing(valid, 30)}.")


def listing(values: Iterable[object], most: int = 5) -> str:
    """Name the first few values for a message.

    >>> listing(range(9), most=3)
    '0, 1, 2 and 6 more'
    """
    rest = iter(values)
    shown = ", ".join(str(value) for value in islice(rest, most))
    hidden = sum(1 for _ in rest)
    return f"{shown} and {hidden:,} more" if hidden else shown


def printable(text: str) -> str:
    r"""Text with its control codes spelt out, so that a name or a cell cannot command the terminal.

    >>> print(printable("\x1b[2Jgpt"))
    \x1b[2Jgpt
    """
    return _CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], text)


@contextmanager
def on_command_line() -> Iterator[None]:
    """Within this, messages name options by their flags. Elsewhere they name Python's keywords."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def option(keyword: str, value: object = None, flag: str | None = None) -> str:
    """An option as the caller would write it, for a message. `flag` is for one that is not named after its keyword.

    >>> option("max_error"), option("ignore", "Avg score"), option("columns", {"item": "id"}, "column")
    ('`max_error`', "`ignore='Avg score'`", "`columns={'item': 'id'}`")
    >>> with on_command_line():
    ...     option("max_error"), option("ignore", "Avg score"), option("columns", {"item": "id"}, "column")
    ('--max-error', "--ignore 'Avg score'", '--column item=id')
    """
    if not _on_command_line.get():
        return f"`{keyword}`" if value is None else f"`{keyword}={value!r}`"
    name = f"--{flag or keyword.replace('_', '-')}"
    if value is None or value is True:
        return name
    words = [f"{key}={part}" for key, part in value.items()] if isinstance(value, Mapping) else [str(value)]
    return " ".join(f"{name}{'=' if word.startswith('-') else ' '}{shlex.quote(word)}" for word in words)
