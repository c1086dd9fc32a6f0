"""`estimate`: from ratings or verdicts, and any human labels that they hold, to each system's score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, option
from judge_audit.judgments import PREFERENCE, Judgments, PairJudgments, RatingJudgments
from judge_audit.judgments.decisions import read_verdicts_or_decisions
from judge_audit.measure.arrays import Bools, Ints, means_by
from judge_audit.systems.forecast import forecast
from judge_audit.systems.labels import HumanSample
from judge_audit.systems.leaderboard import Leaderboard
from judge_audit.systems.means import HumanMeans
from judge_audit.systems.paired import lengths, paired_pool
from judge_audit.systems.pool import Pool
from judge_audit.systems.rated import RatedPool
from judge_audit.systems.result import SystemEstimates, run_checks
from judge_audit.systems.scores import Scores
from judge_audit.systems.settling import Standard
from judge_audit.tables import Classes, Scale, Source, paths_of, read_pairs


class Labelled(NamedTuple):
    """A pool with its labels. `origin` is each unit's place in the judgments."""

    judgments: Judgments
    pool: Pool
    origin: Ints
    humans: HumanSample


def estimate_systems(
    ratings: "Source | None" = None,
    items: "Source | None" = None,
    *,
    verdicts: "Source | None" = None,
    decisions: "Source | None" = None,
    pairs: "Source | None" = None,
    compare: Sequence[tuple[str, str]] = (),
    reference: str | None = None,
    scale: Scale = None,
    classes: Classes = None,
    level: float = 0.95,
    precision: float | None = None,
    this_pool: bool = False,
    control_length: bool = False,
) -> SystemEstimates:
    """Estimate what humans would say of each system, from judges' answers and any human labels beside them.

    Args:
        ratings: The judges' scores and any humans' labels, as a ratings table.
        items: Names each item's `system` and `source_id`. Without it, all items are one system.
        verdicts: In place of ratings, the judges' verdicts on `pairs`.
        decisions: A router's decisions on `pairs`, in place of verdicts.
        pairs: The pairs, which name `model_a` and `model_b` and hold any human votes.
        compare: Each (new, old) to compare on their shared prompts.
        reference: The group of humans to trust. The default is every human.
        scale, classes: The rating scale and the class names, as in `read_ratings`.
        level: The confidence of every interval.
        precision: The half-width that is narrow enough, in points or as a rate. The default is 5% of the scale.
        this_pool: Describe only these prompts, and not new ones like them.
        control_length: Rank models as though their responses were equally long.

    >>> import pandas as pd
    >>> import judge_audit as ja
    >>> ratings = pd.DataFrame({"item": range(200), "rater": "gpt", "score": [1, 1, 1, 0] * 50})
    >>> ja.estimate_systems(ratings).scores[["estimate", "basis"]].round(9).values.tolist()
    [[0.75, 'judges']]
    """
    standard = Standard(level, precision)
    is_paired = pairs is not None or verdicts is not None or decisions is not None
    if is_paired and any(given is not None for given in (ratings, items, reference, scale, classes)):
        raise InputError(
            f"Give ratings or {option('pairs')}, not both. {option('items')}, {option('reference')}, "
            f"{option('scale')} and {option('classes')} apply to ratings."
        )
    if pairs is not None:
        labelled = _from_pairs(verdicts, decisions, pairs)
    elif ratings is not None:
        judgments = RatingJudgments.read(
            ratings, items, reference=reference, scale=scale, classes=classes, own_scales=True
        )
        labelled = from_ratings(judgments.as_sampled())
    else:
        raise InputError(
            f"Give the judges' ratings (with {option('items')}), or {option('pairs')} with {option('verdicts')}. "
            "The pairs name the models."
        )
    if not labelled.humans.known.any() and np.isnan(labelled.pool.panel).all():
        raise InputError("No judge and no person gave an answer, so there is nothing to estimate.")
    scores = score_systems(labelled, standard, compare, this_pool, control_length)
    return SystemEstimates(
        found=scores,
        checks=run_checks(scores, labelled.judgments, labelled.origin),
        unmatched_labels=len(labelled.judgments.unmatched) if labelled.judgments.judges else 0,
        inputs=paths_of(ratings, items, verdicts, decisions, pairs),
    )


def score_systems(
    labelled: Labelled,
    standard: Standard,
    compare: Sequence[tuple[str, str]] = (),
    this_pool: bool = False,
    control_length: bool = False,
) -> Scores:
    """The one estimate, whoever chose the labels. With the looks of a campaign, it never falls back on the judges."""
    judgments, pool, _, humans = labelled
    means = HumanMeans(pool, humans, forecast(pool, humans.label), new_prompts=not this_pool)
    board = Leaderboard.of(means, lengths(judgments), control_length) if pool.outcome.has_sides else None
    if control_length and (board is None or compare):
        raise InputError(
            f"{option('control_length')} is for a leaderboard. It needs pairs with model_a and model_b, "
            f"and does not go with {option('compare')}."
        )
    return Scores(means, standard, board, compare, labels_only=bool(standard.looks))


def from_ratings(judgments: RatingJudgments) -> Labelled:
    """A unit's label is the mean of its trusted ratings, so a class's is that class's share of the votes."""
    if judgments.rows.empty:
        raise InputError("The ratings table has no rows, so there is nothing to estimate.")
    rated = RatedPool(judgments)
    pool, origin = rated.pool, rated.origin
    in_pool = pd.DataFrame({"origin": origin, "unit": np.arange(len(pool))})
    votes = judgments.human_ratings[["unit", "rater", "score"]].rename(columns={"unit": "origin", "rater": "annotator"})
    votes = votes.merge(in_pool, on="origin")
    votes["position"] = rated.positions(votes["score"].to_numpy(), votes["unit"].to_numpy())
    votes = votes.dropna(subset="position")
    label = means_by(votes["unit"].to_numpy(), votes["position"], len(pool))
    blank = _left_blank(judgments)[origin] & np.isnan(label)
    return Labelled(judgments, pool, origin, HumanSample.in_tables(pool, judgments, origin, label, blank, votes))


def _left_blank(judgments: RatingJudgments) -> Bools:
    """The units that a person was asked about and did not score.

    Where a dimension's blanks outnumber its scores, those with no `failure` are how the table says "not asked".
    """
    rows = judgments.rows
    trusted = rows["panel"] == "human"
    rows = rows[trusted if judgments.reference is None else trusted & (rows["rater_group"] == judgments.reference)]
    is_blank = rows["score"].isna()
    is_exception = is_blank.groupby(rows["dimension"]).transform("mean") <= 0.5
    has_reason = rows["failure"].notna() if "failure" in rows else False
    return np.bincount(rows["unit"][is_blank & (is_exception | has_reason)], minlength=len(judgments.units)) > 0


def _from_pairs(verdicts: "Source | None", decisions: "Source | None", pairs: Source) -> Labelled:
    """Pairs that nobody was asked about are left out."""
    table = read_pairs(pairs)
    if table.empty:
        raise InputError("The pairs table has no rows, so there is nothing to estimate.")
    judgments = PairJudgments.of(read_verdicts_or_decisions(verdicts, decisions), table).as_sampled()
    votes = judgments.votes
    label = PREFERENCE.position(np.where(np.isnan(judgments.label), judgments.consensus(votes), judgments.label))
    if (wanted := judgments.asked | ~np.isnan(label)).any() and not wanted.all():
        judgments, label = judgments.only(wanted), label[wanted]
        votes = judgments.votes
    # Weights that differ only among the labelled pairs are those labels'. Otherwise the pairs are themselves a sample.
    others = judgments.weight[np.isnan(label)]
    weight = np.full(len(label), others[0]) if len(others) and not np.ptp(others) else judgments.weight
    pool, origin = paired_pool(judgments, weight), np.arange(len(label))
    votes = votes.assign(position=PREFERENCE.position(votes["value"].to_numpy()))
    humans = HumanSample.in_tables(pool, judgments, origin, label, np.zeros(len(label), bool), votes)
    return Labelled(judgments, pool, origin, humans)
