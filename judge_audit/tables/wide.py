"""Wide tables, which have a column for each rater, or item, or rater and dimension."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from judge_audit.errors import InputError, listing, option
from judge_audit.progress import notice
from judge_audit.tables import limits, schemas
from judge_audit.tables.cells import meaning
from judge_audit.tables.load import blanks
from judge_audit.tables.numbers import GRADED, parse_numbers
from judge_audit.tables.schemas import Schema
from judge_audit.tables.sheet import Sheet, quoted, simplified
from judge_audit.tables.spelling import class_key
from judge_audit.tables.text import TEXT, as_series, as_text, encode
from judge_audit.tables.wide_checks import refuse_other_numbers, refuse_summaries
from judge_audit.tables.wide_computed import computed_columns


def lengthen(sheet: Sheet, wide: str, schema: Schema, value: str, is_human: Callable[[str], bool]) -> Sheet:
    """Give each cell of a wide table a row. Columns of words, and those computed from the others, are left out.

    A judge's blank cell is a failed judgment, as its blank row is in long form. Other blank cells are no row.
    """
    frame, pattern = sheet.frame, _header_pattern(wide, schema)
    if clash := [name for name in pattern.groupindex if name in frame]:
        raise InputError(
            f"{sheet.name} has a column for {clash[0]}, so its headers cannot name that too ({option('wide')})."
        )
    given = {*frame, *pattern.groupindex, value}
    if "" in frame and (lacking := [c.name for c in schema.columns if c.required and c.name not in given]):
        frame = frame.rename(columns={"": lacking[0]})  # a matrix whose corner is blank
    frame = frame.rename(columns={n: f for n in frame for f in schemas.ITEM_FACTS if simplified(n) == simplified(f)})
    facts = {simplified(name) for name in (*schema.names, *schemas.ITEMS.names, *schemas.PAIRS.names)}
    matches = {n: m for n in frame.columns if n and simplified(n) not in facts and (m := pattern.fullmatch(n))}
    texts = [chunk for name in matches for chunk in as_text(frame[name]).chunks]
    cells = as_series(pa.chunked_array(texts, TEXT), pd.RangeIndex(len(frame) * len(matches)))
    filled = ~blanks(cells).reshape(len(matches), len(frame))
    words, scores = (marks.reshape(filled.shape).sum(axis=1) for marks in _words_and_scores(cells, schema, value))
    notes = 2 * words > filled.sum(axis=1)
    if (declared := schema.columns[schema.names.index(value)].classes) is not None and notes.any():
        notes &= ~_hold_classes(cells, filled, declared, guess=not scores[~notes].any())
    if (mixed := notes & (scores >= 3) & (4 * scores >= words)).any():
        name = list(matches)[mixed.argmax()]
        raise InputError(
            f"{sheet.name}: the column {quoted(name)} mixes {value}s with words. "
            f"Blank the words or, if it holds no {value}s, pass {option('ignore', name)}."
        )
    filled[notes] = False
    if not filled.any():
        raise InputError(
            f"{sheet.name}: no column that fits {option('wide', wide)} holds {value}s. "
            f"Found: {listing((quoted(name) for name in frame.columns if name), 30)}."
        )
    own = [name for name in frame.columns if name in (*schema.names, *schemas.ITEM_FACTS)]
    ids, headers = frame[own], np.array(list(matches), object)
    refuse_summaries(replace(sheet, frame=ids), {name: matches[name] for name in headers[filled.any(axis=1)]}, schema)
    if pattern.groupindex.keys() - {"dimension"}:  # one dimension may well be the mean of the others
        numbers = _as_numbers(cells, schema, value).reshape(filled.shape)
        for place in _computed(numbers, matches, np.asarray(filled.any(axis=1)), is_human):
            notice(f"{sheet.name}: the column {quoted(headers[place])} is computed from the others, so it is left out.")
            filled[place] = False
    taken = np.asarray(filled.any(axis=1))
    _name_columns(sheet, headers, taken, list(pattern.groupindex))

    # An id with several rows has its scores spread over them, so a blank in one says nothing.
    alone = ~ids.filter(schema.key).astype("str").duplicated(keep=False).reindex(ids.index, fill_value=False).to_numpy()
    has_row = filled | np.outer(taken, alone) if "failure" in schema.names else filled
    rows, across = np.nonzero(has_row.T)
    long = ids.take(rows)
    for name in pattern.groupindex:
        long[name] = as_series(pa.array([m[name] for m in matches.values()], TEXT).take(across), long.index)
    long[value] = cells.array.take(across * len(frame) + rows)
    sheet = replace(sheet, frame=long, headers={**sheet.headers, value: headers[across]}, was_wide=True)
    if "rater" in pattern.groupindex and value == "score":
        refuse_other_numbers(sheet, rows, across, list(matches))
    return sheet


def without_blank_labels(ratings: Sheet) -> Sheet:
    """A person's blank cell in a wide table is an item that they were not given, and no failure."""
    if not ratings.was_wide or "panel" not in ratings.frame:
        return ratings
    codes, panels = encode(ratings.frame["panel"])
    human = np.array([meaning(panel, ("human", "llm")) == "human" for panel in panels.to_pylist()], bool)[codes]
    return ratings.where(~(human & blanks(ratings.frame["score"])))


def _hold_classes(
    cells: pd.Series, filled: NDArray[np.bool_], declared: Sequence[str], guess: bool
) -> NDArray[np.bool_]:
    """The columns that mostly hold a declared class or, where we must `guess`, a short word that others hold too."""
    codes, labels = encode(cells)
    word, words = pd.factorize(np.array([class_key(label or "") for label in labels.to_pylist()], object))
    word = word[codes].reshape(filled.shape)
    is_class = np.isin(words, [class_key(name) for name in declared])
    if guess and not declared:
        columns_with_it = sum(np.bincount(np.unique(row), minlength=len(words)) for row in word)
        is_class = (columns_with_it > 1) & np.array([len(each) <= limits.MOST_CLASS_CHARACTERS for each in words])
    holds: NDArray[np.bool_] = 2 * (is_class[word] & filled).sum(axis=1) > filled.sum(axis=1)
    return holds


def _computed(
    numbers: NDArray[np.float64],
    matches: Mapping[str, re.Match[str]],
    scored: NDArray[np.bool_],
    is_human: Callable[[str], bool],
) -> Iterator[int]:
    """The places of the columns that sum up others of their dimension. One that was named as human stays."""
    headers = pd.Series(list(matches))
    dimension = pd.Series([match.groupdict().get("dimension", "") for match in matches.values()])
    for _, names in headers[scored].groupby(dimension):
        candidates = np.array([not is_human(name) for name in names])
        yield from names.index[computed_columns(numbers[names.index].T, names.tolist(), candidates)]


def _name_columns(sheet: Sheet, headers: NDArray[np.object_], taken: NDArray[np.bool_], roles: list[str]) -> None:
    message = f"{sheet.name}: took as {' and '.join(f'{role}s' for role in roles)} "
    message += f"{listing(map(quoted, headers[taken]), 30)}."
    if not taken.all():
        message += f" Left out: {listing(map(quoted, headers[~taken]), 30)}."
    notice(message, logging.INFO)


def _as_numbers(cells: pd.Series, schema: Schema, value: str) -> NDArray[np.float64]:
    codes, labels = encode(cells)
    if choices := schema.columns[schema.names.index(value)].choices:
        sides = {"a": 1.0, "tie": 0.0, "b": -1.0}
        return np.array([sides.get(meaning(label, choices) or "", np.nan) for label in labels.to_pylist()]).take(codes)
    return parse_numbers(as_series(labels, pd.RangeIndex(len(labels))), True).values.take(codes)


def _words_and_scores(cells: pd.Series, schema: Schema, value: str) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The cells that are nothing like a score or a verdict, and those that are one. 4/5 is a fault, and neither."""
    codes, labels = encode(cells)
    if choices := schema.columns[schema.names.index(value)].choices:
        meant = [meaning(label, choices) for label in labels.to_pylist()]
        return np.array([choice is None for choice in meant], bool)[codes], np.array(meant, bool)[codes]
    distinct = as_series(labels, pd.RangeIndex(len(labels)))
    graded = distinct.str.fullmatch(GRADED).to_numpy(bool)
    numbers = parse_numbers(distinct, True)
    return np.take(numbers.unreadable & ~graded, codes), np.isfinite(numbers.values)[codes]


def _header_pattern(wide: str, schema: Schema) -> re.Pattern[str]:
    """`{rater}_{dimension}` as a regular expression. The first name takes any further separators."""
    parts = re.split(r"\{(\w+)\}", wide if "{" in wide else f"{{{wide.strip().lower()}}}")
    ids = [c.name for c in schema.columns if c.kind == "id" and c.name != schema.value]
    names = parts[1::2]
    if not names or len(set(names)) < len(names) or not set(names) <= set(ids):
        raise InputError(
            f"{option('wide', wide)} must be a column of {schema.name}, or a template such as "
            f"{{{ids[1]}}}_{{{ids[0]}}}. Choose from: {listing(ids, 30)}."
        )
    return re.compile("".join(f"(?P<{p}>.+)" if i % 2 else re.escape(p) for i, p in enumerate(parts)), re.I | re.S)
