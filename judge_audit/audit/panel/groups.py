"""Whether groups of humans, such as experts and a crowd, can be pooled."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.judgments import RatingJudgments
from judge_audit.measure.agreement import Moments, pull_on_pooled
from judge_audit.measure.arrays import combine, ratio
from judge_audit.measure.bootstrap import ClusterBootstrap, Interval

MOST_GROUPS = 12
_COLUMNS = ["group", "other", "units", "between", "low", "high", "within", "disagree"]


def largest_groups(judgments: RatingJudgments) -> dict[str, pd.DataFrame]:
    """The ratings of each of the largest groups of humans."""
    humans = judgments.ratings[judgments.ratings["panel"] == "human"]
    largest = humans["rater_group"].value_counts().iloc[:MOST_GROUPS]
    return {name: humans[humans["rater_group"] == name] for name in sorted(largest.index[largest > 0])}


def compare_groups(
    judgments: RatingJudgments, groups: Mapping[str, pd.DataFrame], bar: float, seed: int
) -> pd.DataFrame:
    """Groups disagree when they surely agree less than half as well with each other as one does within itself.

    With no overlap within either, twice the bar for a pass stands in for that, up to 0.6.
    """
    cells = {name: _cells(judgments, ratings) for name, ratings in groups.items()} if len(groups) > 1 else {}
    rows = []
    for first, second in combinations(cells, 2):
        shared = cells[first].merge(cells[second], on=["unit", "column"], suffixes=("", "_other"))
        if (units := shared["unit"].nunique()) < LEAST_UNITS:
            continue
        boot = ClusterBootstrap(judgments.source[shared["unit"]], seed=seed)
        between = _between(boot, shared)
        if np.isnan(between.estimate):
            continue
        within = max([*_within(cells[first]), *_within(cells[second])], default=np.nan)
        expected = min(2 * bar, 0.6) if np.isnan(within) else within
        figures = map(float, (between.estimate, between.low, between.high))
        rows.append((first, second, units, *figures, within, bool(between.high < expected / 2)))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _cells(judgments: RatingJudgments, ratings: pd.DataFrame) -> pd.DataFrame:
    """By unit and column: the count, mean and variance of the scores. Classes in no order are a column each."""
    scores = ratings[["unit", "score", "weight"]].assign(dimension=judgments.dimension[ratings["unit"]], option=0)
    parts = [scores[judgments.is_ordered[scores["unit"]]]]
    for outcome, is_its in judgments.dimensions_by_outcome().items():
        if not outcome.is_ordered:
            own = scores[is_its[scores["dimension"]]]
            shares = outcome.class_shares(own["score"].to_numpy())
            parts += [own.assign(score=share, option=place) for place, share in enumerate(shares.T)]
    table = pd.concat(parts)
    grouped = table.groupby(["unit", "dimension", "option"])
    cells = grouped.agg(count=("score", "size"), mean=("score", "mean"), weight=("weight", "mean"))
    cells = cells.assign(scatter=grouped["score"].var(ddof=0)).reset_index()
    return cells.assign(column=cells["dimension"] + len(judgments.outcomes) * cells["option"])


def _between(boot: ClusterBootstrap, shared: pd.DataFrame) -> Interval:
    """The agreement of one human from each group, with each column's offset removed."""
    column = combine(shared["column"].to_numpy())[0]
    mean, other, weight, scatter, other_scatter = (
        shared[name].to_numpy() for name in ("mean", "mean_other", "weight", "scatter", "scatter_other")
    )
    moments = Moments.of(boot, mean, other, weight, y_scatter=other_scatter, by=column)
    spread = moments.var_x + moments.var_y + boot.means(scatter, weight, column)
    found = boot.interval(ratio(2 * np.nansum(moments.cov, 1), np.nansum(spread, 1)))
    per_answer = pull_on_pooled(np.r_[mean, other], np.r_[weight, weight], np.r_[2 * column, 2 * column + 1])
    columns_per_unit = 2 if shared["option"].any() else 1  # an answer leaves one class as it joins another
    # A unit with a rare answer counts twice where the groups agree well, and up to four times where they do not.
    pull = 2 * (2 - found.estimate) * columns_per_unit * per_answer
    return found.allowing_for(pull).within(-1, 1)


def _within(cells: pd.DataFrame) -> Iterator[float]:
    """The agreement of two humans of one group, averaged over the dimensions that have enough units with two."""
    repeated = cells[cells["count"] > 1]
    mass = repeated["weight"] * repeated["count"]

    def by_column(values: pd.Series) -> pd.Series:
        return (values * mass).groupby(repeated["column"]).transform("sum") / mass.groupby(
            repeated["column"]
        ).transform("sum")

    variance = (repeated["mean"] - by_column(repeated["mean"])) ** 2 + repeated["scatter"]
    noise = repeated["scatter"] * repeated["count"] / (repeated["count"] - 1)
    sums = pd.DataFrame({"noise": noise * mass, "variance": variance * mass}).groupby(repeated["dimension"]).sum()
    sums = sums[repeated.groupby("dimension")["unit"].nunique() >= LEAST_UNITS]
    if len(sums):
        yield float(np.nan_to_num(1 - ratio(sums["noise"], sums["variance"])).mean())
