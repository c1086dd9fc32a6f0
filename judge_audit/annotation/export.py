"""A campaign's labels as a weighted ratings or pairs table."""

import os

import numpy as np
import pandas as pd

from judge_audit.annotation.campaign import Campaign, Folder
from judge_audit.annotation.material import Labelling, Material
from judge_audit.errors import InputError
from judge_audit.measure.arrays import Bools, Floats, sums_by
from judge_audit.systems.pool import Pool
from judge_audit.tables import OutputTable


def export_labels(
    campaign: Folder, out: str | os.PathLike[str] | None = None, *, complete: bool = False
) -> pd.DataFrame:
    """The labels, each with the `weight` that keeps later analyses unbiased.

    For ratings these are the campaign's own labels, to be read together with the table that they were picked from. For
    pairs they are all labelled pairs. A `draw` column marks the `uniform` sample, which alone can certify a router.
    `unanswered_weight` records the tasks that were skipped or are still out, so that `estimate` can allow for them.

    Args:
        campaign: The campaign's folder.
        out: A file to write them to as well.
        complete: For ratings, add the rows of the table that they were picked from.

    >>> import judge_audit as ja
    >>> from judge_audit.demo.pairs import simulate_pairs
    >>> pairs, verdicts = simulate_pairs(100)
    >>> unlabelled = pairs.drop(columns="label")
    >>> batch = ja.select_items(pairs=unlabelled, verdicts=verdicts, goal="random", budget=20, campaign="week-1")
    >>> _ = ja.import_labels("week-1", batch.key[["task"]].assign(label="a"), annotator="simulated")
    >>> labels = ja.export_labels("week-1")
    >>> len(labels), round(labels["weight"].sum())
    (20, 100)
    """
    state = Campaign.open(campaign)
    if np.isnan(state.truth).all() or (table := state.material.export(_labelling(state), complete)).empty:
        raise InputError(f"{campaign} has no labels yet. Bring them in with `annotate import`.")
    if out is not None:
        _earlier_export(state.material, table).save(table, out, state.paths())
    return table


def _labelling(state: Campaign) -> Labelling:
    pool, sample = state.pool, state.history.sample(state.truth)
    goals = {batch.goal for batch in state.manifest.batches}
    is_census = sample.known.all() and "queue" not in goals and not np.ptp(pool.weight)
    is_own = np.bincount(state.own_votes["unit"], minlength=len(pool)) > 0  # every kind of export has those
    return Labelling(
        table_votes=state.table_votes,
        own_votes=state.own_votes,
        truth=state.truth,
        weight=np.maximum(sample.weight * pool.weight, 1e-9),
        unanswered=_onto_nearest_labels(sample.unanswered * pool.weight, is_own & sample.known, pool),
        uniform=state.history.uniform | is_census,
        is_for_certificate=bool(goals & {"calibrate", "queue"}),
    )


def _onto_nearest_labels(weight: Floats, labelled: Bools, pool: Pool) -> Floats:
    """Hand each unlabelled unit's weight to the labelled one that the judges score most alike.

    That one is of the same system or, where the system has no label, of the same dimension.
    """
    units = pd.DataFrame({"stratum": pool.stratum, "dimension": pool.dimension, "judged": np.nan_to_num(pool.panel)})
    units = units.assign(unit=np.arange(len(pool))).sort_values("judged", kind="stable")
    givers, takers = units[weight[units["unit"]] > 0], units[labelled[units["unit"]]]
    of_system, of_dimension = (
        pd.merge_asof(givers, takers, on="judged", by=group, direction="nearest", suffixes=("", "_taking"))[
            "unit_taking"
        ]
        for group in ("stratum", "dimension")
    )
    taker = of_system.fillna(of_dimension).to_numpy(float)
    found = ~np.isnan(taker)
    return sums_by(taker[found].astype(int), weight[givers["unit"]][found], len(pool))


def _earlier_export(material: Material, table: pd.DataFrame) -> OutputTable:
    """Labels only grow, so an earlier export of a campaign has no row that the new one lacks."""
    key = list(material.EXPORT_KEY)
    exported = pd.MultiIndex.from_frame(table[key])
    return OutputTable(
        "annotate labels",
        columns=[*key, *material.EXPORT_COLUMNS],
        optional=list(table.columns),
        own_rows=lambda rows: pd.Series(pd.MultiIndex.from_frame(rows[key]).isin(exported), rows.index),
    )
