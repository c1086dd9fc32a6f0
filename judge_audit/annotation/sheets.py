"""The spreadsheet that an annotator fills in."""

import io
import re
from collections.abc import Sequence

import pandas as pd
from openpyxl import Workbook, load_workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.datavalidation import DataValidation

from judge_audit.tables.workbook import workbook_bytes

_LONGEST_CELL = 16_000  # half of Excel's limit, which counts an emoji as two
_WIDTHS = {"task": 16, "annotator": 12, "question": 30, "score": 9, "label": 9, "skip": 9, "note": 24}
_LINE, _TALLEST_ROW = 15, 400


def workbook(tasks: pd.DataFrame, answer: str, choices: Sequence[tuple[str, ...]]) -> bytes:
    """The tasks, with empty columns for the answer, a skip and a note. `choices` are those of each row."""
    table = _split_long_texts(tasks).assign(**{answer: None, "skip": None, "note": None})
    book = load_workbook(io.BytesIO(workbook_bytes(table, "The annotators' sheet")))
    _dress(book, table, answer, choices)
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def _split_long_texts(tasks: pd.DataFrame) -> pd.DataFrame:
    """Go on in further columns where a text does not fit in a cell."""
    columns = {}
    for name, texts in tasks.items():
        for part, start in enumerate(range(0, max(int(texts.str.len().max()), 1), _LONGEST_CELL)):
            columns[f"{name}_part_{part + 1}" if part else name] = texts.str[start : start + _LONGEST_CELL]
    return pd.DataFrame(columns)


def _width(texts: pd.Series) -> int:
    """Wide enough, within reason, for the longest text to show in the tallest row."""
    return min(max(int(texts.str.len().max()) * _LINE // _TALLEST_ROW, 45), 130)


def _can_be_offered(choices: tuple[str, ...]) -> bool:
    """A list is a formula, so it holds only plain words and numbers."""
    return bool(choices) and all(re.fullmatch(r"(-(?=[\d.]+$))?\w[\w .-]{0,99}", choice) for choice in choices)


def _dress(book: Workbook, table: pd.DataFrame, answer: str, choices: Sequence[tuple[str, ...]]) -> None:
    """Wrap the texts, mark the cells to fill, and offer each row's choices in a list."""
    sheet = book.worksheets[0]
    sheet.freeze_panes = "A2"
    widths = {name: _WIDTHS.get(name) or _width(table[name]) for name in table.columns}
    wrapped, bold = Alignment(wrap_text=True, vertical="top"), Font(bold=True)
    yellow = PatternFill("solid", fgColor="FFF8DB")
    rules = {
        listed: DataValidation(type="list", formula1=f'"{",".join(listed)}"')
        for listed in set(choices)
        if _can_be_offered(listed)
    }
    for name, (header, *cells) in zip(table.columns, sheet.iter_cols(), strict=True):
        header.font = bold
        sheet.column_dimensions[header.column_letter].width = widths[name]  # type: ignore[union-attr]
        for cell, listed in zip(cells, choices, strict=True):
            cell.alignment = wrapped
            if name in ("annotator", answer):
                cell.fill = yellow
            if name in ("annotator", "note"):
                cell.number_format = "@"
            if name == answer and listed in rules:
                rules[listed].sqref.ranges.add(CellRange(cell.coordinate))
    for rule in rules.values():
        sheet.add_data_validation(rule)

    texts = table.dropna(axis="columns")
    lines = pd.DataFrame(
        {name: texts[name].str.len() / widths[str(name)] + texts[name].str.count("\n") for name in texts}
    )
    for row, count in enumerate(lines.max(axis="columns"), start=2):
        sheet.row_dimensions[row].height = min(_LINE * (count + 2), _TALLEST_ROW)
