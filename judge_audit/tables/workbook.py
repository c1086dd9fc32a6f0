"""Excel workbooks, in and out. Text is always written as text, never as a formula."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import range_boundaries

from judge_audit.errors import InputError, listing, option
from judge_audit.tables import limits
from judge_audit.tables.files import read_bytes
from judge_audit.tables.sheet import HEADER_ROWS, Sheet, find_header, quoted
from judge_audit.tables.text import text_of

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's own limits
_ESCAPED = re.compile("_x((?![dD][89a-fA-F])[0-9A-Fa-f]{4})_")
_TO_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NEVER_CALCULATED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")


def read_workbook(path: Path, wanted: Collection[str], title: str | None) -> Sheet:
    """Read the sheet with this title, or else the one whose header fits best."""
    data = bytes(read_bytes(path))
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which we do not read
            archive = zipfile.ZipFile(io.BytesIO(data))
            limits.check_size(path, sum(member.file_size for member in archive.infolist()), len(data))
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            title, position = _choose(path, book, wanted, title)
            rows = _rows(path, book[title])
            xml = archive.read(book[title]._worksheet_path)  # type: ignore[attr-defined]
            if _NEVER_CALCULATED.search(xml):  # a program wrote text such as "=1+1" as a formula, so it has no value
                typed = _rows(path, openpyxl.load_workbook(io.BytesIO(data), read_only=True)[title])
                rows = {n: _first_filled(rows.get(n, []), row) for n, row in typed.items()} if typed else rows
            _fill_merged(path, rows, xml, below=position + 1)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets out whatever its parsers raise
        raise InputError(f"{path} is not a readable workbook: {quoted(error)}. Save it again as xlsx.") from error
    header = rows.pop(position + 1)
    body = {number: row for number, row in rows.items() if number > position}
    width = max(map(len, [header, *body.values()]))
    limits.check_size(path, width * len(body), len(data))
    frame = pd.DataFrame([row + [""] * (width - len(row)) for row in body.values()], list(body), range(width), object)
    name = f"{path}, sheet {title!r}" if len(book.sheetnames) > 1 else str(path)
    return Sheet(name, frame.set_axis(header + [""] * (width - len(header)), axis=1))


def workbook_bytes(frame: pd.DataFrame, name: str) -> bytes:
    if len(frame) >= _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS:
        raise InputError(f"{name}: the table is larger than a sheet can be. Write CSV or Parquet.")
    columns = [[_value(name, label, cell) for cell in [str(label), *cells]] for label, cells in frame.items()]
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in zip(*columns, strict=True):
        sheet.append([_text_cell(sheet, value) if isinstance(value, str) else value for value in row])
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def _choose(path: Path, book: Any, wanted: Collection[str], title: str | None) -> tuple[str, int]:
    found = {}
    for sheet in book.worksheets:
        if head := _rows(path, sheet, HEADER_ROWS):
            found[sheet.title] = find_header([head.get(n + 1, []) for n in range(max(head))], wanted)
    if not found:
        raise InputError(f"{path} has no header in the first {HEADER_ROWS} rows of any sheet.")
    if title is None or len(found) == 1:
        merit = {name: (found[name].merit[0], book[name].sheet_state == "visible") for name in found}
        best = [name for name in found if merit[name] == max(merit.values())]
        if len(best) > 1:
            raise InputError(
                f"{path} has tables on the sheets {listing(map(repr, best))}. Choose with {option('sheet')}."
            )
        title = best[0]
    if title not in found:
        raise InputError(f"{path} has no table on a sheet {title!r}. Its sheets: {listing(map(repr, found), 30)}.")
    return title, found[title].position


def _rows(path: Path, sheet: Any, most: int = _MOST_ROWS) -> dict[int, list[str]]:
    """The rows that hold anything, by number, without their trailing blanks."""
    sheet.reset_dimensions()  # many programs record a wrong size
    rows, cells = {}, 0
    for number, values in enumerate(islice(sheet.iter_rows(values_only=True), most), 1):
        cells += len(values)
        limits.check_size(path, 8 * cells, path.stat().st_size)
        row = ["" if value is None else _text(value) for value in values]
        while row and not row[-1]:
            row.pop()
        if "".join(row).strip():
            rows[number] = row
    return rows


def _fill_merged(path: Path, rows: dict[int, list[str]], xml: bytes, below: int) -> None:
    """A cell that is merged down a column holds for each of its rows."""
    cells = 0
    for reference in _MERGED.findall(xml):
        column, top, _, bottom = map(int, range_boundaries(reference.decode()))  # type: ignore[arg-type]
        if top > below and len(rows.get(top, ())) >= column:
            limits.check_size(path, 8 * (cells := cells + bottom - top), path.stat().st_size)
            for row in filter(None, map(rows.get, range(top + 1, bottom + 1))):
                row += [""] * (column - len(row))
                row[column - 1] = rows[top][column - 1]


def _first_filled(values: list[str], typed: list[str]) -> list[str]:
    return [(values[i] if i < len(values) else "") or cell for i, cell in enumerate(typed)]


def _text(value: object) -> str:
    if isinstance(value, str):
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value) if "_x" in value else value
    return text_of(value) or ""


def _value(name: str, label: object, cell: object) -> object:
    if isinstance(cell, int | float) and abs(cell) < 1e15:
        return cell
    if (text := text_of(cell)) is None:
        return None
    if len(text := _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)) > _MOST_CHARACTERS:
        raise InputError(
            f"{name}: column {quoted(label)} holds a text of {len(text):,} characters, "
            f"and a cell of a workbook takes {_MOST_CHARACTERS:,}. Write JSON Lines or CSV."
        )
    return text


def _text_cell(sheet: Any, text: str) -> Any:
    if not text.startswith(("=", "+", "-", "@", "#")):
        return text
    cell = WriteOnlyCell(sheet, text)
    cell.data_type, cell.quotePrefix = "s", True
    return cell
