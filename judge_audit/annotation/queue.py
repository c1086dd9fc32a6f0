"""Sending out pairs or items that something else has sampled, such as a service's queue for humans."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judge_audit.annotation.campaign import Campaign, Folder, changing, exists
from judge_audit.annotation.compared_pairs import ComparedPairs
from judge_audit.annotation.history import Draw
from judge_audit.annotation.loading import renew, start
from judge_audit.annotation.overlap import SHARE, anchors
from judge_audit.annotation.people import spellings
from judge_audit.annotation.rated_items import RatedItems
from judge_audit.annotation.select import Batch, send
from judge_audit.annotation.tasks import check_annotators
from judge_audit.errors import InputError
from judge_audit.tables import Source, read_items, read_pairs, read_ratings, read_verdicts


def send_pairs(
    pairs: Source,
    campaign: Folder,
    *,
    verdicts: "Source | None" = None,
    annotators: Sequence[str] = (),
    seed: int = 0,
) -> Batch:
    """Make a batch of all the `pairs` that the campaign does not have yet.

    A pair's `weight` is one over its chance of having been sampled. A `reason` column says why it was, and a
    `draw` column marks as `uniform` those that are a simple random sample of all traffic.

    Args:
        pairs: The pairs that people are to label.
        campaign: The campaign's folder, which is started if it is new.
        verdicts: Any judges' verdicts on those pairs. Annotators do not see them.
        annotators: The people to deal the tasks to, one sheet each.
        seed: Seeds the order of the tasks and of their sides.

    >>> import judge_audit as ja
    >>> from judge_audit.demo.pairs import simulate_pairs
    >>> pairs, _ = simulate_pairs(20)
    >>> len(ja.send_pairs(pairs.drop(columns="label"), "doubtful").picks)
    20
    """
    annotators = check_annotators(annotators)
    new = read_pairs(pairs)
    judged = [] if verdicts is None else [_about(new, read_verdicts(verdicts))]
    with changing(campaign):
        if not exists(campaign):
            state = start(Path(campaign), ComparedPairs(new, judged[0] if judged else None))
        else:
            state = Campaign.open(campaign)
            state = renew(state, _joined(state, new, judged))
        table = state.material.tables()["pairs.jsonl"]
        return _send_all(state, table, table["pair"].isin(new["pair"]), annotators, seed)


def send_items(
    items: Source,
    ratings: Source,
    campaign: Folder,
    *,
    scales: Mapping[str, tuple[float, float]],
    questions: Mapping[str, str],
    annotators: Sequence[str] = (),
    seed: int = 0,
) -> Batch:
    """`send_pairs` for items, each on the dimensions of its `ratings`, which hold its `weight` and `reason`."""
    annotators, described, new = check_annotators(annotators), read_items(items), read_ratings(ratings, scales)
    with changing(campaign):
        if not exists(campaign):
            state = start(Path(campaign), RatedItems(new, described, scales))
        else:
            state = Campaign.open(campaign)
            state = renew(state, _with_items(state, described, new, scales))
        asked = state.manifest.model_copy(update={"questions": {**state.manifest.questions, **questions}})
        table = state.pool.units.merge(new, how="left", on=["item", "dimension"])
        return _send_all(replace(state, manifest=asked), table, table["rater"].notna(), annotators, seed)


def _send_all(state: Campaign, table: pd.DataFrame, is_new: pd.Series, annotators: Sequence[str], seed: int) -> Batch:
    """`table` has a row for each of the pool's units."""
    table = table.reindex(columns=["reason", "draw"])
    units = np.flatnonzero(state.history.open & is_new)
    if not len(units):
        raise InputError(f"There are no new {state.material.ID}s to send.")
    rng = np.random.default_rng([seed, len(state.manifest.batches)])
    drawn = Draw(units, np.ones(len(units)), units[table["draw"].iloc[units] == "uniform"], 1.0)
    reasons = [reason if isinstance(reason, str) else "queued" for reason in table["reason"].iloc[units]]
    annotators = list(spellings(state, annotators).values())
    again = anchors(state.votes, annotators, len(units), rng)
    return send(state, "queue", drawn, reasons, again, annotators, SHARE * (len(annotators) > 1), rng)


def _with_items(
    campaign: Campaign, items: pd.DataFrame, ratings: pd.DataFrame, scales: Mapping[str, tuple[float, float]]
) -> RatedItems:
    old = campaign.material
    if not isinstance(old, RatedItems):
        raise InputError(f"{campaign.folder} is a campaign of pairs. Give another folder for items.")
    items, ratings = (table[~table["item"].isin(old.ratings["item"])] for table in (items, ratings))
    joined = pd.concat([old.ratings, ratings], ignore_index=True), pd.concat([old.items, items], ignore_index=True)
    return RatedItems(*joined, {**scales, **old.scales}, old.reference, old.classes)


def _joined(campaign: Campaign, new: pd.DataFrame, judged: list[pd.DataFrame]) -> ComparedPairs:
    old = campaign.material
    if not isinstance(old, ComparedPairs):
        raise InputError(f"{campaign.folder} is a campaign of ratings. Give another folder for pairs.")
    new = new[~new["pair"].isin(old.pairs["pair"])]
    judged = [_about(new, rows) for rows in judged]
    judged += [] if old.verdicts is None else [old.verdicts]
    return ComparedPairs(pd.concat([old.pairs, new]), pd.concat(judged) if judged else None)


def _about(pairs: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    return verdicts[verdicts["pair"].isin(pairs["pair"])]
