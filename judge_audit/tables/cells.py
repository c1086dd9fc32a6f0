"""Cleaning one column. The work is done on its distinct values wherever they are likely to be few."""

import ast
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic_core import from_json

from judge_audit.errors import listing, option
from judge_audit.tables import limits
from judge_audit.tables.coded import Coded, code
from judge_audit.tables.numbers import MISSING, NOT_A_NUMBER, parse_numbers, without_overshoot
from judge_audit.tables.schemas import SIDES, Column
from judge_audit.tables.sheet import Sheet, simplified
from judge_audit.tables.spelling import in_one_spelling
from judge_audit.tables.text import NO_TEXT, SPACES, TEXT, as_series, as_text, encode, flags, json_of, text_of

_BOTH = ("both", "bothbad", "bothgood", "botharebad", "botharegood", "equallybad", "equallygood", "neither")
_SYNONYMS = {
    "a": ("modela", "responsea", "a>b"),
    "b": ("modelb", "responseb", "b>a"),
    "tie": ("draw", "equal", "a=b", "tie(bothbad)", "tie(bothgood)", *_BOTH),
    "human": ("humans",),
    "llm": ("llms", "model", "ai"),
}
_SLICE_BYTES = 60
"""Texts no longer than this name groups, which stray spaces must not split."""
_NO_ANSWER = {simplified(word) for word in MISSING.to_pylist()}


def clean_ids(sheet: Sheet, column: Column) -> tuple[pd.Series, Coded]:
    """Ids lose only the spaces around them. Choices are also matched whatever their case."""
    cells = sheet.frame[column.name]
    codes, typed = encode(cells)
    if (long := flags(pc.greater(pc.binary_length(typed), limits.MOST_ID_BYTES))).any():
        problem = f"is longer than the limit of {limits.MOST_ID_BYTES:,} bytes for an id. Use a shorter id."
        raise sheet.error(long[codes], column.name, problem)
    labels = _choose(sheet, column, codes, typed) if column.choices else pc.utf8_trim(typed, SPACES)
    if (blank := flags(pc.equal(pc.binary_length(labels), 0), missing=True)).any():
        if column.required and not column.choices:
            raise sheet.error(blank[codes], column.name, "is no id. Fill it in, or remove the row.")
        labels = pc.if_else(blank, pa.scalar(column.default, TEXT), labels)
    if isinstance(cells.dtype, pd.StringDtype) and labels.equals(typed):
        return as_series(as_text(cells), cells.index), Coded(codes, labels)
    merged = code(labels)
    coded = Coded(merged.codes[codes] if len(merged.labels) < len(labels) else codes, merged.labels)
    return as_series(coded.decode(), cells.index), coded


def clean_text(sheet: Sheet, column: Column) -> pd.Series:
    """Text stays exactly as it is. A blank is empty text where the column is required, and else missing."""
    texts = _within_limit(sheet, column.name)
    if column.required:
        texts = texts.fill_null("") if texts.null_count else texts
    elif pc.any(empty := pc.equal(pc.binary_length(texts), 0)).as_py():
        texts = pc.if_else(empty, NO_TEXT, texts)
    if column.default is not None:
        texts = texts.fill_null(column.default)
    return as_series(texts, sheet.frame.index)


def clean_numbers(sheet: Sheet, column: Column) -> pd.Series:
    values, unreadable, ambiguous, worded = parse_numbers(sheet.frame[column.name], sheet.decimal_comma)
    has_names = column.classes is not None and bool(column.classes or unreadable.any())
    low, high = column.bounds
    if column.bounds == (0, 1):
        values = without_overshoot(values, low, high)
    span = "a finite number" if low == -np.inf else f"between {low:g} and {high:g}"
    remedy = "Correct or blank it."
    if column.name == "weight":
        remedy += f" If these are a rubric's points, pass {option('ignore', 'weight')}."
    for bad, problem in (
        (unreadable & (not has_names), NOT_A_NUMBER),
        (ambiguous, "could be a fraction or thousands. Use a decimal point, and no thousands separator."),
        (
            _among_grades(sheet, worded, values),
            "stands among scores other than 0 and 1. Write a number, or N/A.",
        ),
        (np.isinf(values) | (values < low) | (values > high), f"is not {span}. {remedy}"),
    ):
        if bad.any():
            raise sheet.error(np.asarray(bad), column.name, problem)
    series = pd.Series(values, index=sheet.frame.index, copy=not values.flags.writeable)
    if has_names:  # words stay as they are, for `classes.py` to read once all files are together
        words = as_series(pc.utf8_trim(as_text(sheet.frame[column.name]), SPACES), sheet.frame.index)
        return words.where(np.isnan(values) | worded, series.astype("str").str.removesuffix(".0"))
    return series if column.default is None else series.fillna(column.default)


def clean_nested(sheet: Sheet, column: Column) -> pd.Series:
    """Lists and objects, which a flat file holds as JSON text. With `choices`, a list of those."""
    cells = sheet.frame[column.name]
    values = np.full(len(cells), None, object)
    if isinstance(cells.dtype, pd.StringDtype):
        _within_limit(sheet, column.name)
    typed = cells.to_numpy(object)
    for row in np.flatnonzero(cells.notna()).tolist():
        try:
            values[row] = _nested(typed[row], column.choices)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
            example = f'a list such as ["{column.choices[0]}", "{column.choices[-1]}"]' if column.choices else None
            problem = f"is not {example or 'a JSON list or object, or is nested too deeply'}. Correct or blank it."
            raise sheet.error(np.arange(len(cells)) == row, column.name, problem) from error
    return pd.Series(values, index=cells.index, dtype=object)


def clean_other(sheet: Sheet, name: str) -> pd.Series:
    """A column of the user's own, the same from every format: numbers, true and false, or else text."""
    cells = sheet.frame[name]
    if cells.dtype.kind in "biu":
        return cells.astype("int64") if cells.dtype in ("int8", "int16", "int32") else cells
    if cells.dtype.kind == "f":
        return _whole(cells.astype(float))
    texts = clean_text(sheet, Column(name, "text"))
    if (pc.max(pc.binary_length(as_text(texts))).as_py() or 0) <= _SLICE_BYTES:
        texts, groups = clean_ids(replace(sheet, frame=texts.to_frame(name)), Column(name))
        if (joined := in_one_spelling(groups)) is not groups:
            texts = as_series(joined.decode(), texts.index)
    if _typed(texts.iloc[:100], sheet.decimal_comma) is None:  # most text shows itself at once
        return texts
    values = _typed(texts, sheet.decimal_comma)
    return texts if values is None else values


def meaning(label: str | None, choices: tuple[str, ...]) -> str | None:
    """The choice that a cell stands for: "" if it says that there is none, and None if it is unknown."""
    word = simplified(label or "")
    for choice in choices:
        if word == simplified(choice) or word in _SYNONYMS.get(choice, ()):
            return choice
    return "" if word in _NO_ANSWER else None


def _typed(texts: pd.Series, decimal_comma: bool) -> pd.Series | None:
    """Text as truth values or numbers, unless that would change an id such as 007, or merge 1.1 with 1.10."""
    words = pc.utf8_lower(pc.unique(as_text(texts)).drop_null())
    if pc.any(pc.match_substring_regex(words, r"^\s*(-?0\d|\+|\d{16}|-?inf)|%")).as_py():
        return None
    numbers = parse_numbers(texts, decimal_comma)
    values = pd.Series(numbers.values, texts.index)
    if len(words) and pc.all(pc.is_in(words, pa.array(["true", "false"], TEXT))).as_py():
        return values.astype("boolean" if values.hasnans else "bool")
    if any(marks.any() for marks in numbers[1:]):
        return None
    distinct = np.count_nonzero(~flags(pc.is_in(words, MISSING)))
    return _whole(values) if values.nunique() == distinct and (distinct or not len(words)) else None


def _choose(sheet: Sheet, column: Column, codes: NDArray[np.integer], typed: pa.Array) -> pa.Array:
    labels = pa.array([meaning(label, column.choices) for label in typed.to_pylist()], TEXT)
    if labels.null_count:
        hint = ", or leave it blank if there is no verdict" if column.choices == SIDES else ""
        problem = f"is not one of {listing(column.choices, 30)}. Write one of those{hint}."
        raise sheet.error(flags(labels.is_null())[codes], column.name, problem)
    return labels


def _within_limit(sheet: Sheet, name: str) -> pa.ChunkedArray:
    texts = as_text(sheet.frame[name])
    if texts.nbytes > limits.MOST_FIELD_BYTES:
        long = flags(pc.greater(pc.binary_length(texts), limits.MOST_FIELD_BYTES))
        if long.any():
            problem = f"is longer than the limit of {limits.MOST_FIELD_BYTES:,} bytes for a field. Shorten it."
            raise sheet.error(long, name, problem)
    return texts


def _among_grades(sheet: Sheet, worded: Any, values: NDArray[np.float64]) -> Any:
    """`fail` among scores of 1 to 5 speaks of a failed call, and must not become a 0."""
    if not worded.any():
        return worded
    graded = (values > 1) | (values < 0)
    group = next((name for name in ("dimension", "domain") if name in sheet.frame), None)
    codes = encode(sheet.frame[group])[0] if group else np.zeros(len(values), int)
    return worded & (np.bincount(codes, graded) > 0)[codes]


def _nested(cell: Any, choices: tuple[str, ...]) -> Any:
    if isinstance(cell, str):
        text = cell.strip()
        if not text.startswith(("[", "{")) and simplified(text) in _NO_ANSWER:
            return None
        try:
            cell = from_json(text)
        except ValueError:  # pandas writes Python's own notation into CSV
            with warnings.catch_warnings(action="ignore"):
                cell = from_json(json_of(ast.literal_eval(text)))
    elif isinstance(cell, np.ndarray | tuple):
        cell = from_json(json_of(cell))
    if not isinstance(cell, list if choices else list | dict):
        raise TypeError(cell)
    if choices and not all(vote in choices for vote in cell):
        cell = [choices[choices.index(v)] for vote in cell if (v := meaning(text_of(vote), choices)) != ""]
    return cell


def _whole(numbers: pd.Series) -> pd.Series:
    values = numbers.to_numpy()
    return numbers.astype("int64") if ((values == np.trunc(values)) & (abs(values) < 1e15)).all() else numbers
