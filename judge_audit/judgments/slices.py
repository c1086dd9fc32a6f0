"""Cutting rated items into a few groups by one of their columns."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from judge_audit.measure.arrays import Ints

_MOST_LEVELS = 30
_MOST_SYSTEMS = 300
_NOT_SLICES = ["item", "dimension", "source_id", "source", "output", "reference", "history", "context"]


def slices_of(items: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns that cut the items into a few groups. A number with many values is cut into thirds."""
    slices = {}
    for name in items.columns.difference(_NOT_SLICES, sort=False):
        values = items[name]
        if values.dtype == object and not values.map(pd.api.types.is_scalar).all():
            continue
        if values.dtype.kind in "if" and values.nunique() > 10:
            values = pd.qcut(values.replace([-np.inf, np.inf], np.nan), 3, duplicates="drop", precision=2)
        elif values.dtype.kind == "f":
            values = values.map("{:g}".format, na_action="ignore")
        values = values.astype("category").cat.rename_categories(str)
        most = _MOST_SYSTEMS - 1 if name == "system" else min(_MOST_LEVELS, values.count() / 2)
        if 1 < len(values.cat.categories) <= most:
            slices[str(name)] = values
    return slices


def levels_of(slices: Mapping[str, pd.Series], item_row: Ints) -> Iterator[tuple[str, list[str], Ints]]:
    """Each slice's name, its levels, and the level of each of these items. A blank is a level of its own."""
    for name, values in slices.items():
        labels = np.array([*values.cat.categories, "(blank)"])
        present, level = np.unique(values.cat.codes.to_numpy(int)[item_row] % len(labels), return_inverse=True)
        yield name, labels[present].tolist(), level
