"""Every measure of a judge's agreement with one human."""

import numpy as np
import pandas as pd

from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.rule import LEAST_SOURCES, LEAST_UNITS, least_worth
from judge_audit.measure.agreement import rank_correlation, tied_for_best
from judge_audit.measure.alternative_annotator import alternative_annotator
from judge_audit.measure.arrays import Floats, ratio
from judge_audit.measure.bootstrap import Interval


def agreement_table(labels: HumanLabels, in_full: bool = True) -> pd.DataFrame:
    """A row for each level and judge. `in_full` adds Spearman, the alternative-annotator test and the ties for best."""
    scores, outcome, sizes = labels.judge_scores, labels.outcome, labels.sizes
    sources = labels.effective_sources(scores)
    moments = labels.against(scores) if outcome.is_ordered else None
    if moments and outcome.is_graded:
        draws, kappa, alpha = moments.ordering, moments.weighted_kappa, moments.alpha()
    else:
        by_judge = [labels.by_class(column) for column in scores.T]
        draws = kappa = np.stack([each.kappa for each in by_judge], axis=-1)
        alpha = np.stack([each.alpha() for each in by_judge], axis=-1)

    named = {"agreement": draws, "alpha": alpha, "kappa": kappa}
    intervals = {name: labels.judges_interval(each, sources) for name, each in named.items()}
    if moments and in_full:
        spearman = rank_correlation(labels.boot, scores, labels.truth, labels.weight, labels.level)
        intervals["spearman"] = labels.judges_interval(spearman, sources).allowing_for(labels.pull).within(-1, 1)
    if moments:
        pull = ratio(outcome.least_error, sizes["worth"]).reshape(sources.shape)
        intervals["offset"] = labels.boot.interval(moments.offset, clusters=sources).allowing_for(pull)
    is_thin = (outcome.is_graded & (sizes["worth"] < least_worth(sizes["units"]))).to_numpy()
    table = sizes.assign(**_columns(intervals, is_thin))
    table["is_constant"] = _is_constant(scores, labels).ravel()
    table["labels_are_constant"] = _labels_are_constant(labels).ravel()
    if in_full:
        enough = ((sizes["units"] >= LEAST_UNITS) & (sizes["sources"] >= LEAST_SOURCES)).to_numpy()
        rivals = np.where(enough.reshape(draws.shape[1:]), draws, np.nan).swapaxes(0, 1)
        by_level = zip(rivals, labels.pull.ravel().tolist(), strict=True)
        ties = [tied_for_best(each, labels.boot.clusters, pull=pull) for each, pull in by_level]
        table["tied_for_best"] = np.ravel(ties)
        table[["replaceable_humans", "advantage"]] = _as_an_annotator(labels).reshape(-1, 2)
    return table


def _columns(intervals: dict[str, Interval], unsure: np.ndarray) -> dict[str, Floats]:
    """Each measure's estimate, bounds and, for those that other checks test, its standard error."""
    columns: dict[str, Floats] = {}
    for name in ("agreement", "offset", "alpha", "kappa", "spearman"):
        interval = intervals.get(name) or Interval(*np.full((4, len(unsure)), np.nan))
        columns |= interval.columns(name)
        if name in ("agreement", "offset", "spearman"):
            columns[f"{name}_se"] = np.ravel(interval.se)
    return {name: np.where(unsure & ("_" in name), np.nan, values) for name, values in columns.items()}


def _is_constant(values: Floats, labels: HumanLabels) -> np.ndarray:
    by_level = pd.DataFrame(values).groupby(labels.level)
    return (by_level.max() - by_level.min() < 1e-9).to_numpy()


def _labels_are_constant(labels: HumanLabels) -> np.ndarray:
    """Levels × judges: whether the humans gave one and the same score to all the units that the judge scored."""
    lowest = pd.Series(labels.score).groupby(labels.place).min().to_numpy()
    highest = pd.Series(labels.score).groupby(labels.place).max().to_numpy()
    low, high = (
        pd.DataFrame(np.where(np.isnan(labels.judge_scores), np.nan, ends[:, None])).groupby(labels.level)
        for ends in (lowest, highest)
    )
    return (high.max() == low.min()).to_numpy()


def _as_an_annotator(labels: HumanLabels) -> Floats:
    """Levels × judges × the two figures of the alternative-annotator test."""
    figures = np.full((len(labels.level_names), labels.judge_scores.shape[1], 2), np.nan)
    levels = np.flatnonzero(np.bincount(labels.level, labels.count > 1) >= LEAST_UNITS)
    if not len(levels):
        return figures

    def distance(values: Floats) -> Floats:
        """How far each rating's answer is from the other humans' on its unit."""
        if labels.outcome.is_ordered:
            return np.abs(values - labels.rest[0])
        return np.asarray(1 - np.vecdot(labels.outcome.class_shares(values), labels.rest_votes))

    place, of_humans = labels.place, distance(labels.score)
    sample = labels.ratings["rater"].cat.codes.to_numpy(int), labels.cluster[place], labels.weight[place]
    for judge, scores in enumerate(labels.judge_scores.T):
        closer = of_humans - distance(scores[place])
        for level in levels:
            rows = labels.level[place] == level
            figures[level, judge] = alternative_annotator(closer[rows], *(part[rows] for part in sample))
    return figures
