"""A long table that the reader of a report can filter, sort and search, with no server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

MOST_ROWS = 200_000
MOST_CHARACTERS = 30_000_000
"""Beyond this in all, the longest texts are cut, so that the page stays quick."""


@dataclass(frozen=True, eq=False)
class Browser:
    """Columns other than `facts` and `filters` are texts, which are shown under each row."""

    table: pd.DataFrame
    facts: Sequence[str]
    """The columns that make a row's line, and by which the rows can be sorted."""
    filters: Sequence[str]
    opening: Mapping[str, str]
    """The values that some of the filters start with."""

    @cached_property
    def data(self) -> dict[str, Any]:
        """What the page's script reads. Each column is its distinct values, and each row's place among them."""
        table = self.table.head(MOST_ROWS)
        columns = {str(name): _coded(column) for name, column in table.items() if column.notna().any()}
        longest = _longest_kept(np.concatenate([values.str.len() for _, values in columns.values()]))
        notes = [f"The first {MOST_ROWS:,} are here."] * (len(self.table) > MOST_ROWS)
        if longest:
            notes.append(f"Texts are cut at {longest:,} characters here.")
            columns = {name: (code, _cut(values, longest)) for name, (code, values) in columns.items()}
        varied = [name for name, (code, _) in columns.items() if np.ptp(code)]
        return {
            "columns": {
                name: {"rows": code.tolist(), "values": values.tolist()} for name, (code, values) in columns.items()
            },
            "facts": list(self.facts),
            "filters": [name for name in self.filters if name in varied],
            "texts": [name for name in columns if name not in (*self.facts, *self.filters)],
            "opening": dict(self.opening),
            "note": " ".join(notes),
        }


def _coded(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    code, values = pd.factorize(column, use_na_sentinel=False)
    if pd.api.types.is_string_dtype(getattr(values.dtype, "categories", values)):
        return code, pd.Series(values, dtype="str").fillna("")
    texts = (value if isinstance(value, str) else "" if pd.isna(value) else f"{value:.4g}" for value in values)
    merged, distinct = pd.factorize(pd.Series(texts, dtype="str"))
    return merged[code], pd.Series(distinct)


def _longest_kept(lengths: np.ndarray) -> int | None:
    """The length at which to cut texts so that all of them fit, or None where they fit whole."""
    if lengths.sum() <= MOST_CHARACTERS:
        return None
    ordered = np.sort(lengths)
    if_cut_here = ordered.cumsum() + ordered * np.arange(len(ordered))[::-1]
    whole = int(if_cut_here.searchsorted(MOST_CHARACTERS))
    return max(int(MOST_CHARACTERS - ordered[:whole].sum()) // (len(ordered) - whole), 100)


def _cut(texts: pd.Series, longest: int) -> pd.Series:
    return texts.where(texts.str.len() <= longest, texts.str[:longest] + "…")
