"""A campaign's labels as a weighted ratings or pairs table."""

import os

import numpy as np
import pandas as pd

from judge_audit.annotation.campaign import Campaign, Folder
from judge_audit.annotation.pairs import Pairs
from judge_audit.annotation.ratings import Ratings
from judge_audit.errors import InputError
from judge_audit.measure.arrays import Floats
from judge_audit.tables import OutputTable
from judge_audit.tables.digests import with_digests

_SIDES = np.array(["b", "tie", "a"])


def export_labels(
    campaign: Folder, out: str | os.PathLike[str] | None = None, *, complete: bool = False
) -> pd.DataFrame:
    """The labels, each with the `weight` that keeps later analyses unbiased. `out` is a file for them.

    For ratings these are the campaign's own labels, to be read together with the table that they were picked
    from. With `complete`, that table's rows come too. For pairs they are all labelled pairs, with a `draw`
    column that marks the `uniform` sample, which alone can certify a router.
    """
    state = Campaign.open(campaign)
    if np.isnan(state.truth).all() or (state.own_votes.empty and not complete and not state.pool.pairwise):
        raise InputError(f"{campaign} has no labels yet. Bring them in with `annotate import`.")
    weights = np.maximum(state.weights * state.pool.weight, 1e-9)
    if isinstance(state.material, Pairs):
        table = _pairs(state, state.material, weights)
    else:
        table = _ratings(state, state.material, weights, complete)
    if out is not None:
        _earlier_export(table).save(table, out, state.paths())
    return table


def _earlier_export(table: pd.DataFrame) -> OutputTable:
    """Labels only grow, so an earlier export of a campaign has no row that the new one lacks."""
    key = ["pair"] if "human_voters" in table else ["item", "dimension", "rater", "protocol", "run"]
    exported = pd.MultiIndex.from_frame(table[key])
    always = ["label", "human_voters", "draw"] if "human_voters" in table else ["score", "panel", "rater_group"]
    return OutputTable(
        "annotate labels",
        columns=[*key, *always, "weight"],
        optional=list(table.columns),
        own_rows=lambda rows: pd.Series(pd.MultiIndex.from_frame(rows[key]).isin(exported), rows.index),
    )


def _ratings(campaign: Campaign, material: Ratings, weights: Floats, complete: bool) -> pd.DataFrame:
    own = material.rows(campaign.own_votes, weights)
    if material.items is not None:
        own = with_digests(own, material.items)
    if not complete:
        return own
    kept = campaign.table_votes
    rest = material.tables()["ratings.parquet"].drop(material.votes.index.difference(kept.index))
    rest.loc[kept.index, "weight"] = weights[kept["unit"]]
    return pd.concat([rest, own], ignore_index=True)


def _pairs(campaign: Campaign, material: Pairs, weights: Floats) -> pd.DataFrame:
    units = np.flatnonzero(~np.isnan(campaign.truth))
    votes = campaign.votes.assign(value=_SIDES[campaign.votes["value"].to_numpy(int) + 1])
    cast = votes.groupby("unit")[["value", "annotator"]].agg(list).loc[units]
    table = material.pairs.iloc[units].reset_index(drop=True)
    return table.assign(
        label=_SIDES[(2 * campaign.truth[units]).astype(int)],
        human_votes=cast["value"].array,
        human_voters=cast["annotator"].array,
        weight=weights[units],
        draw=np.where(campaign.history.uniform[units], "uniform", "selected"),
    )
