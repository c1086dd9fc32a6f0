"""Keeping one person from being counted as two: by the spelling of a name, or by a copy of their answers."""

import unicodedata
from collections.abc import Iterable

import pandas as pd
from scipy import special

from judge_audit.annotation.campaign import Campaign
from judge_audit.errors import InputError, option

_NEARLY_ALL = 0.98
"""A copy may have had a few answers corrected."""
_GOOD_KAPPA = 0.7
_UNLIKELY = 0.01


def folded(name: str) -> str:
    """What is left of a name without its case and spaces.

    >>> folded(" Ana  LI") == folded("anali")
    True
    """
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def spellings(campaign: Campaign, names: Iterable[str]) -> dict[str, str]:
    """Each name as the campaign first had it. A new one is spelled as it first appears."""
    columns = campaign.labels["annotator"], campaign.table_votes["annotator"], campaign.key["annotator"]
    known = [name for column in (*columns, campaign.labels["signed"]) for name in column.dropna().unique()]
    usual = {folded(name): name for name in reversed(known)}
    return {name: usual.setdefault(folded(name), name) for name in names}


def refuse_copies(added: pd.DataFrame, given: pd.DataFrame, stored: pd.DataFrame) -> None:
    """Raise if a file's `added` answers match another person's more often than two good annotators would.

    People who are both among the file's `given` answers are told apart by the file itself.
    """
    others = stored[stored["value"].notna() & ~stored["annotator"].isin(given["annotator"])]
    both = added.merge(others, on="task", suffixes=("", "_other"))
    for (name, other), shared in both.groupby(["annotator", "annotator_other"]):
        same = int((shared["value"] == shared["value_other"]).sum())
        by_chance = (shared["value"].value_counts(normalize=True) ** 2).sum()
        agreement = by_chance + _GOOD_KAPPA * (1 - by_chance)
        if same >= _NEARLY_ALL * len(shared) and special.bdtrc(same - 1, len(shared), agreement) < _UNLIKELY:
            raise InputError(
                f"The answers under {name} are the same as {other}'s on {same:,} of their {len(shared):,} shared "
                f"tasks, so this looks like {other}'s file again. Nothing was imported. If it is, import it under "
                f"the name {other}. If two people really answered apart, pass {option('independent', True)}."
            )
