"""The `draw` column, which says how each label came to be chosen."""

import pandas as pd

UNIFORM, STRATIFIED, SELECTED = DRAWS = ("uniform", "stratified", "selected")


def draws_of(cells: pd.Series) -> pd.Series:
    """The column's words, in lower case. A blank is `selected`."""
    return cells.astype("str").fillna("").str.strip().str.lower().replace("", SELECTED).reset_index(drop=True)
