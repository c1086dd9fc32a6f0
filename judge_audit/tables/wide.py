"""Wide tables, which have a column for each rater, or item, or rater and dimension."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from judge_audit.errors import InputError, listing
from judge_audit.tables import schemas
from judge_audit.tables.cells import meaning
from judge_audit.tables.load import blanks
from judge_audit.tables.numbers import parse_numbers
from judge_audit.tables.schemas import Schema
from judge_audit.tables.sheet import Sheet, quoted, simplified
from judge_audit.tables.text import TEXT, as_series, as_text, encode
from judge_audit.tables.wide_checks import refuse_other_numbers, refuse_summaries


def lengthen(sheet: Sheet, wide: str, schema: Schema, value: str) -> Sheet:
    """Give each filled cell of a wide table a row. Columns of words, such as notes, are left out."""
    frame, pattern = sheet.frame, _header_pattern(wide, schema)
    if clash := [name for name in pattern.groupindex if name in frame]:
        raise InputError(f"{sheet.name} has a column for {clash[0]}, so its headers cannot name that too (--wide).")
    given = {*frame, *pattern.groupindex, value}
    if "" in frame and (lacking := [c.name for c in schema.columns if c.required and c.name not in given]):
        frame = frame.rename(columns={"": lacking[0]})  # a matrix whose corner is blank
    facts = {simplified(name) for name in (*schema.names, *schemas.ITEMS.names, *schemas.PAIRS.names)}
    matches = {n: m for n in frame.columns if n and simplified(n) not in facts and (m := pattern.fullmatch(n))}
    texts = [chunk for name in matches for chunk in as_text(frame[name]).chunks]
    cells = as_series(pa.chunked_array(texts, TEXT), pd.RangeIndex(len(frame) * len(matches)))
    filled = ~blanks(cells).reshape(len(matches), len(frame))
    words, scores = (marks.reshape(filled.shape).sum(axis=1) for marks in _words_and_scores(cells, schema, value))
    notes = 2 * words > filled.sum(axis=1)
    if (mixed := notes & (scores >= 3) & (4 * scores >= words)).any():
        name = list(matches)[mixed.argmax()]
        raise InputError(
            f"{sheet.name}: the column {quoted(name)} mixes {value}s with words. "
            f"Blank the words or, if it holds no {value}s, pass --ignore {name!r}."
        )
    filled[notes] = False
    if not filled.any():
        raise InputError(
            f"{sheet.name}: no column that fits --wide {wide!r} holds {value}s. "
            f"Found: {listing((quoted(name) for name in frame.columns if name), 30)}."
        )
    ids, headers = frame[[name for name in frame.columns if name in schema.names]], np.array(list(matches), object)
    refuse_summaries(replace(sheet, frame=ids), {name: matches[name] for name in headers[filled.any(axis=1)]}, schema)
    rows, across = np.nonzero(filled.T)
    long = ids.take(rows)
    for name in pattern.groupindex:
        long[name] = as_series(pa.array([m[name] for m in matches.values()], TEXT).take(across), long.index)
    long[value] = cells.array.take(across * len(frame) + rows)
    sheet = replace(sheet, frame=long, headers={**sheet.headers, value: headers[across]})
    if "rater" in pattern.groupindex and value == "score":
        refuse_other_numbers(sheet, rows, across, list(matches))
    return sheet


def _words_and_scores(cells: pd.Series, schema: Schema, value: str) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The cells that are nothing like a score or a verdict, and those that are one. 4/5 is a fault, and neither."""
    codes, labels = encode(cells)
    if choices := schema.columns[schema.names.index(value)].choices:
        meant = [meaning(label, choices) for label in labels.to_pylist()]
        return np.array([choice is None for choice in meant], bool)[codes], np.array(meant, bool)[codes]
    distinct = as_series(labels, pd.RangeIndex(len(labels)))
    graded = distinct.str.fullmatch(r"\s*\d{1,3}([.,]\d+)?\s*(/\s*\d{1,3}|%|[A-Za-z]{1,6})?\s*").to_numpy(bool)
    numbers = parse_numbers(distinct, True)
    return np.take(numbers.unreadable & ~graded, codes), np.isfinite(numbers.values)[codes]


def _header_pattern(wide: str, schema: Schema) -> re.Pattern[str]:
    """`{rater}_{dimension}` as a regular expression. The first name takes any further separators."""
    parts = re.split(r"\{(\w+)\}", wide if "{" in wide else f"{{{wide.strip().lower()}}}")
    ids = [c.name for c in schema.columns if c.kind == "id" and c.name != schema.value]
    names = parts[1::2]
    if not names or len(set(names)) < len(names) or not set(names) <= set(ids):
        raise InputError(
            f"--wide {wide!r} must be a column of {schema.name}, or a template such as "
            f"{{{ids[1]}}}_{{{ids[0]}}}. Choose from: {listing(ids, 30)}."
        )
    return re.compile("".join(f"(?P<{p}>.+)" if i % 2 else re.escape(p) for i, p in enumerate(parts)), re.I | re.S)
