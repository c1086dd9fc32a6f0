"""Whether the quotes in a CSV or TSV file wrap its cells, or are part of its texts.

Spreadsheets and libraries wrap a cell in quotes, and double those inside it. Scripts that only join cells with
tabs do neither. Reading one kind as the other drops characters, or swallows rows.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from judge_audit.errors import InputError, option
from judge_audit.tables.sheet import quoted

_WRAPPED = r'"[^"]*(?:""[^"]*)*"'
_SAMPLE_BYTES = 100_000


def quotes_wrap_cells(path: Path, body: memoryview, separator: str, width: int, first_row: int) -> bool:
    """Tell from the rows under the header, which hold some quote. Raises where both readings fit."""
    if _wraps_all_ids(body, separator) or not _every_line_is_a_row(body, separator, width):
        return True
    rows = [line.split(separator) for line in str(body, "utf-8").replace("\r\n", "\n").split("\n")]
    if not _is_whole(body, separator, bare=f'[^"{separator}\r\n]*'):
        wrapping = sum(any(re.fullmatch(_WRAPPED, cell) for cell in row) for row in rows)
        return 2 * wrapping > len(rows)
    for number, row in enumerate(rows, first_row):
        if opening := next((cell for cell in row if cell.count('"') % 2), None):
            raise InputError(
                f"{path}, row {number}: the quote in {quoted(opening)} closes on a later line, though every line "
                f"is a whole row. If quotes are part of the texts, pass {option('quotes', 'keep')}. "
                f"If they wrap cells, pass {option('quotes', 'strip')}."
            )
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    return separator != "\t" or not any(map(_has_needless_quotes, columns))


def require_closed_quotes(path: Path, body: memoryview, separator: str, first_row: int) -> None:
    """Raise unless each cell that opens with a quote ends with the one that closes it."""
    bare = f'(?:[^"{separator}\r\n][^{separator}\r\n]*)?'
    if _is_whole(body, separator, bare):
        return
    cells = re.compile(f"(?:{_WRAPPED} *|{bare})([{separator}]|\r\n?|\n|$)".encode())
    row, position = first_row, 0
    while (cell := cells.match(body, position)) and cell.end() > position:
        row, position = row + (cell[1] != separator.encode()), cell.end()
    start = str(body[position : position + 80], "utf-8", "ignore").splitlines()[0]
    raise InputError(
        f"{path}, row {row}: a quote opens at {quoted(start)} and never closes at the end of a cell. Wrap the cell "
        f"in quotes and double those inside it or, if no cell is wrapped, pass {option('quotes', 'keep')}."
    )


def _is_whole(body: memoryview, separator: str, bare: str) -> bool:
    """Whether every cell is wrapped or `bare`. Arrow's regular expressions take one pass, and copy nothing."""
    cell = f"(?:{_WRAPPED} *|{bare})"
    ends = pa.array([0, len(body)], pa.int64()).buffers()[1]
    text = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(body)])
    return bool(pc.match_substring_regex(text, f"^(?:{cell}[{separator}\r\n])*{cell}$")[0].as_py())


def _wraps_all_ids(body: memoryview, separator: str) -> bool:
    """Whether the first rows all start with a wrapped cell, as they do from programs that wrap every text."""
    first_cell = f'"[^"\r\n]*"[{separator}]'
    row = f'{first_cell}(?:[^"\r\n]|"[^"]*")*+[\r\n]+'
    sample = str(body[:_SAMPLE_BYTES], "utf-8", "ignore") + "\n"
    return re.match(f"(?:{row}){{3}}|(?:{row})+\\Z", sample) is not None


def _every_line_is_a_row(body: memoryview, separator: str, width: int) -> bool:
    return width > 1 and all(line.count(separator.encode()) == width - 1 for line in _filled_lines(body))


def _filled_lines(body: memoryview) -> Iterator[bytes]:
    return (line[0] for line in re.finditer(rb"[^\r\n]+", body) if line[0].strip())


def _has_needless_quotes(column: tuple[str, ...]) -> bool:
    """A program that wraps cells wraps all of a column's texts, or only those that need it."""
    needless = any(re.fullmatch(r'"[^\s",;](?:[^",;]*[^\s",;])?"', cell) for cell in column)
    return needless and any(re.search(r"^[^\"]*[^\W\d_]{3}", cell) for cell in column)
