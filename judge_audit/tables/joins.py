"""Joining judgments to the items or pairs that they are about."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from judge_audit.tables.digests import JudgedTexts
from judge_audit.tables.spelling import refuse_reformatted
from judge_audit.tables.text import as_text


def positions(ids: pd.Series, among: pd.Series) -> NDArray[np.intp]:
    """Where each id stands among the others, or −1."""
    return np.asarray(pc.index_in(as_text(ids), value_set=as_text(among).combine_chunks()).fill_null(-1), np.intp)


def match_ids(ids: pd.Series, among: pd.Series, whose: tuple[str, str]) -> NDArray[np.intp]:
    """`positions`, but an id that misses only because it was saved in another way is an error."""
    place = positions(ids, among)
    if (missing := place < 0).any():
        spare = np.bincount(place[~missing], minlength=len(among)) == 0
        if spare.any():
            refuse_reformatted(ids[missing].unique(), among[spare], whose)
    return place


def locate(rows: pd.DataFrame, pairs: pd.DataFrame, name: str) -> NDArray[np.intp]:
    """Each verdict's or decision's row in a pairs table, or −1.

    It is an error if the texts there are not those that were judged. `name` is what messages call the rows.
    """
    place = match_ids(rows["pair"], pairs["pair"], (f"the {name}", "the pairs"))
    if judged := JudgedTexts.of(rows, place, len(pairs)):
        judged.require_same(pairs)
    return place
