"""CSV and TSV, in and out. Text that a spreadsheet would run as a formula is kept behind an apostrophe."""

import csv
import io
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from judge_audit.errors import InputError, require_choice
from judge_audit.tables import limits
from judge_audit.tables.files import read_utf8
from judge_audit.tables.quoting import quotes_wrap_cells, require_closed_quotes
from judge_audit.tables.sheet import HEADER_ROWS, Sheet, find_header, quoted
from judge_audit.tables.text import TEXT, as_text

_FORMULA = r"'*[=+\-@\t\r]"
_HEAD_BYTES = 4_000_000
_THREADED_BYTES = 32_000_000


class _Dialect(NamedTuple):
    separator: str
    width: int
    wrapped: bool
    """Whether quotes wrap cells."""


def read_delimited(path: Path, wanted: Collection[str], encoding: str | None, quotes: str | None) -> Sheet:
    """Read the cells under the header. The separator is the one under which the header makes most sense."""
    require_choice("setting of quotes", quotes or "keep", ("keep", "strip"))
    data = read_utf8(path, encoding)
    lines = data[:_HEAD_BYTES].splitlines(keepends=True)
    heads = {separator: head for separator in ",;\t|" if (head := _head(lines, separator))}
    found = {separator: find_header([row for row, _ in rows], wanted) for separator, rows in heads.items()}
    if not any(any(header.merit) for header in found.values()):
        raise InputError(f"{path} has no header in its first {HEADER_ROWS} rows. Name the columns there.")
    separator = max(found, key=lambda candidate: found[candidate].merit)
    position = found[separator].position
    header, header_lines = heads[separator][position]
    header = _fit_to_rows(header, [row for row, _ in heads[separator][position + 1 :]])
    limits.check_count(path, len(header), limits.MOST_COLUMNS, "columns", "Save it in long form.")

    start = sum(map(len, lines[:header_lines]))
    body, first_row = memoryview(data)[start:], position + 2
    wrapped = quotes != "keep" and data.find(b'"', start) >= 0
    if wrapped and quotes is None and not lines[header_lines - 1].startswith(b'"'):
        wrapped = quotes_wrap_cells(path, body, separator, len(header), first_row)
    if wrapped:
        require_closed_quotes(path, body, separator, first_row)
    table, rows = _parse(path, body, _Dialect(separator, len(header), wrapped), first_row)
    if data.find(b"'") >= 0:
        table = pa.table([_unguard(column) for column in table.columns], table.column_names)
        header = _unguard(pa.array(header, TEXT)).to_pylist()
    frame = table.to_pandas().set_axis(header, axis=1).set_axis(rows)
    return Sheet(str(path), frame, decimal_comma=separator == ";")


def delimited_bytes(frame: pd.DataFrame, separator: str) -> bytes:
    """A table as CSV or TSV. Excel needs a byte-order mark to read UTF-8, so accents bring one."""
    header = io.StringIO()
    names = _guard(pa.array([str(name) for name in frame.columns], TEXT)).to_pylist()
    plain = all(name.replace(" ", "").replace("_", "").isalnum() for name in names)
    quoting: Any = csv.QUOTE_MINIMAL if plain else csv.QUOTE_ALL
    csv.writer(header, delimiter=separator, lineterminator="\n", quoting=quoting).writerow(names)
    columns = [pa.array(c) if c.dtype.kind in "biuf" else _guard(as_text(c)) for _, c in frame.items()]
    sink = io.BytesIO()
    sink.write(header.getvalue().encode())
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)
    if len(frame):  # given an empty chunk, Arrow's writer emits uninitialised memory
        pyarrow.csv.write_csv(pa.table(columns, names).combine_chunks(), sink, options)
    data = sink.getvalue()
    return data if data.isascii() else b"\xef\xbb\xbf" + data


def _head(lines: list[bytes], separator: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the number of the line on which it ends."""
    reader = csv.reader((line.decode(errors="ignore") for line in lines), delimiter=separator)
    rows = []
    with suppress(csv.Error):  # a cell too long to be a header
        for row in islice(reader, HEADER_ROWS):
            rows.append((row, reader.line_num))
    return rows


def _fit_to_rows(header: list[str], rows: list[list[str]]) -> list[str]:
    """Allow for separators that trail the header but not the rows, or the rows but not the header."""
    first = next((row for row in rows if "".join(row).strip()), header)
    if "".join(header[len(first) :] + first[len(header) :]).strip():
        return header
    return (header + [""] * len(first))[: len(first)]


def _parse(path: Path, body: memoryview, dialect: _Dialect, first_row: int) -> tuple[pa.Table, pd.Index]:
    """The cells, and the number of each row."""
    separator, width, wrapped = dialect
    if len(body) > _THREADED_BYTES and not wrapped:  # every line is a row
        with suppress(pa.ArrowInvalid):  # threads cannot tell which row is ragged
            table = _cells(body, dialect, None)
            return table, pd.RangeIndex(first_row, first_row + len(table))
    empty: list[int] = []
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(separator + ' \t"'):
            ragged.append(row)
            return "error"
        empty.append(row.number - 1)
        return "skip"

    try:
        table = _cells(body, dialect, on_ragged)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(
                f"{path} has a row longer than the limit of {limits.MOST_FIELD_BYTES:,} bytes. Shorten it."
            ) from error
        row = ragged[0]
        raise InputError(
            f"{path}, row {first_row + row.number - 1}: {row.actual_columns} cells under a header of "
            f"{width}, in {quoted(row.text)}. Complete or remove the row, "
            f"and put quotes around cells that hold {separator!r}."
        ) from error
    rows = pd.RangeIndex(first_row, first_row + len(table) + len(empty))
    return table, pd.Index(np.delete(rows.to_numpy(), empty)) if empty else rows


def _cells(body: memoryview, dialect: _Dialect, on_ragged: Callable[[Any], str] | None) -> pa.Table:
    """Without `on_ragged`, threads share the lines."""
    names = [str(position) for position in range(dialect.width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(body if len(body) else b"\n")),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=not on_ragged, block_size=limits.MOST_FIELD_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char='"' if dialect.wrapped else False,
            newlines_in_values=dialect.wrapped,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    )


def _guard(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    risky = pc.match_substring_regex(texts, f"^{_FORMULA}")
    if not pc.any(risky).as_py():
        return texts
    number = pc.match_substring_regex(texts, r"^-\d+(\.\d+)?$")
    return pc.if_else(pc.and_not(risky, number), pc.binary_replace_slice(texts, 0, 0, "'"), texts)


def _unguard(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.if_else(pc.match_substring_regex(texts, f"^'{_FORMULA}"), pc.utf8_slice_codeunits(texts, 1), texts)
