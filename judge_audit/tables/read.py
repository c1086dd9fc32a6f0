"""The one reader. It returns a checked copy with a fresh index, and reading that again changes nothing.

Ids, texts and choices come back as `str` columns, numbers as floats, and blanks as NaN. Columns with a
default are always there. Other optional columns, and the user's own, are there where the source has them.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing
from judge_audit.tables import schemas
from judge_audit.tables.files import load
from judge_audit.tables.scales import Scale, Tally, misfits
from judge_audit.tables.schemas import Column, Schema
from judge_audit.tables.source import Source, Table, paths_of


def read_ratings(source: Source, scale: Scale = None) -> pd.DataFrame:
    """Read a ratings table. A failed judgment has a NaN score. `rater_group` defaults to the panel."""
    ratings = read_table(source, schemas.RATINGS)
    tallies = {
        str(name): Tally(*np.unique(scores.dropna().to_numpy(), return_counts=True))
        for name, scores in ratings.groupby("dimension", sort=False)["score"]
    }
    for name, stray, advice in misfits(tallies, scale):
        rows = np.flatnonzero((ratings["dimension"] == name) & ratings["score"].isin(stray)) + 2
        raise InputError(f"{listing(paths_of(source))} rows {listing(rows)}: score {stray[0]:g} {advice}")
    return _fill(ratings, "rater_group", ratings["panel"])


def read_items(source: Source) -> pd.DataFrame:
    """Read an items table. `source_id` defaults to the item."""
    items = read_table(source, schemas.ITEMS)
    return _fill(items, "source_id", items["item"])


def read_pairs(source: Source) -> pd.DataFrame:
    """Read a pairs table. `source_id` defaults to a digest of the conversation's first prompt."""
    pairs = read_table(source, schemas.PAIRS)
    histories = pairs.get("history", [None] * len(pairs))
    first = [_first_prompt(*row) for row in zip(pairs["prompt"].fillna(""), histories, strict=True)]
    digests = [hashlib.sha256(prompt.encode()).hexdigest()[:16] for prompt in first]
    return _fill(pairs, "source_id", pd.Series(digests, dtype="str"))


def read_verdicts(source: Source) -> pd.DataFrame:
    """Read a verdicts table. A failed judgment has a NaN verdict."""
    return read_table(source, schemas.VERDICTS)


def read_responses(source: Source) -> pd.DataFrame:
    """Read a models × items table of scores."""
    return read_table(source, schemas.RESPONSES)


def read_battles(source: Source) -> pd.DataFrame:
    """Read a table of battles between models."""
    return read_table(source, schemas.BATTLES)


def read_table(source: Source, schema: Schema) -> pd.DataFrame:
    """Read any table that a schema describes."""
    where = listing(paths_of(source)) or f"The {schema.name} table"
    frame = _gather(source)
    if missing := [c.name for c in schema.columns if c.required and c.name not in frame]:
        raise InputError(f"{where}: no column {listing(missing)}. Found: {listing(frame.columns, 30)}.")
    key = [name for name in schema.key if name in frame]
    for column in schema.columns:
        if column.name in frame:
            frame[column.name] = _clean(frame[column.name], column, where)
        elif column.default is not None:
            frame[column.name] = column.default
    if key and (repeated := frame.duplicated(key, keep=False)).any():
        raise InputError(
            f"{where}: rows {listing(np.flatnonzero(repeated) + 2)} have the same {', '.join(key)}. "
            "Remove the copies or, if they are repeats, number them in a `run` column."
        )
    return frame


def _gather(source: Source) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source.reset_index(drop=True)
    if isinstance(source, str | os.PathLike):
        return load(Path(source))
    if isinstance(source, Table):
        frame = _gather(source.source).rename(columns={v: k for k, v in source.columns.items()})
        if source.humans and "rater" in frame:
            frame["panel"] = np.where(frame["rater"].isin(source.humans), "human", "llm")
        return frame
    return pd.concat([_gather(part) for part in source], ignore_index=True)


def _clean(cells: pd.Series, column: Column, where: str) -> pd.Series:
    if column.kind == "nested":
        return cells.map(lambda cell: json.loads(cell or "null") if isinstance(cell, str) else cell)
    if column.kind == "text":
        return cells.astype("str")
    values: pd.Series
    if column.kind == "number":
        values = pd.to_numeric(cells, errors="coerce").astype(float)
        bad = cells.notna() & (cells != "") & ~(values.between(*column.bounds) & np.isfinite(values))
    else:
        values = cells.astype("str")
        values = values.mask(values == "")
        bad = (
            values.notna() & ~values.isin(column.choices)
            if column.choices
            else values.isna() & column.required
        )
    if bad.any():
        rows = listing(np.flatnonzero(bad) + 2)
        raise InputError(f"{where}: column {column.name} cannot hold {cells[bad].iloc[0]!r} (rows {rows}).")
    return values if column.default is None else values.fillna(column.default)


def _fill(frame: pd.DataFrame, name: str, default: pd.Series) -> pd.DataFrame:
    frame[name] = frame[name].fillna(default) if name in frame else default
    return frame


def _first_prompt(prompt: str, history: object) -> str:
    if isinstance(history, dict):
        return str(history.get("prompt", prompt))
    if isinstance(history, Sequence) and history:
        return str(history[0].get("prompt", history[0].get("content", prompt)))
    return prompt
