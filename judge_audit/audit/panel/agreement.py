"""Judge–human agreement beside human–human agreement, by dimension and by slice."""

import numpy as np
import pandas as pd

from judge_audit.audit.panel.labels import Labels
from judge_audit.audit.rule import LEAST_SOURCES, LEAST_UNITS
from judge_audit.measure.agreement import rank_correlation, tied_for_best
from judge_audit.measure.alternative_annotator import alternative_annotator
from judge_audit.measure.arrays import Floats, Ints, combine


def judge_agreement(labels: Labels) -> pd.DataFrame:
    """One row per judge, for one dimension's labels."""
    boot, scores = labels.boot, labels.judge_scores
    moments = labels.against(scores)
    ordering, offset = boot.interval(moments.ordering), boot.interval(moments.offset)
    units, sources = moments.rows[0].astype(int), _sources(labels, np.zeros(len(scores), int))[0]
    enough = (units >= LEAST_UNITS) & (sources >= LEAST_SOURCES)
    humans = (
        labels.ratings["score"].to_numpy(),
        labels.rest[0],
        labels.ratings["rater"].cat.codes.to_numpy(int),
    )
    sample = labels.cluster[labels.place], labels.weight[labels.place]
    tests = np.array([alternative_annotator(judge[labels.place], *humans, *sample) for judge in scores.T])
    return pd.DataFrame(
        {
            "judge": labels.study.judges,
            "units": units,
            "sources": sources,
            **ordering.columns("agreement"),
            "agreement_se": ordering.se,
            **offset.columns("offset"),
            "offset_se": offset.se,
            **boot.interval(moments.alpha()).columns("alpha"),
            **boot.interval(moments.weighted_kappa).columns("kappa"),
            **boot.interval(rank_correlation(boot, scores, labels.mean, labels.weight)).columns("spearman"),
            "replaceable_humans": tests[:, 0],
            "advantage": tests[:, 1],
            "tied_for_best": tied_for_best(np.where(enough, moments.ordering, np.nan)) & (ordering.low > 0),
            "judge_sd": np.sqrt(moments.var_x[0]),
            "human_sd": np.sqrt(moments.var_y[0]),
        }
    )


def human_agreement(labels: Labels) -> pd.DataFrame:
    """One row for one dimension's labels, or none where too few units have two."""
    if labels.overlap < LEAST_UNITS:
        return pd.DataFrame()
    boot, moments = labels.rating_boot, labels.among_themselves()
    spearman = rank_correlation(boot, labels.ratings["score"].to_numpy(), labels.rest[0], labels.weight[labels.place])
    return pd.DataFrame(
        {
            "units": labels.overlap,
            **boot.interval(moments.alpha(values_per_row=1)).columns("alpha"),
            **boot.interval(moments.weighted_kappa).columns("kappa"),
            **boot.interval(spearman).columns("spearman"),
        }
    )


def slice_agreement(labels: Labels) -> pd.DataFrame:
    """One row per judge and level of a slice, for one dimension's labels. Levels with few labels are left out."""
    boot, judges, tables = labels.boot, labels.study.judges, [pd.DataFrame()]
    for name, levels, level in labels.study.unit_slices(labels.unit):
        moments = labels.against(labels.judge_scores, level)
        humans = labels.among_themselves(level)
        table = pd.DataFrame(
            {
                "slice": name,
                "level": np.repeat(levels, len(judges)),
                "judge": judges * len(levels),
                "units": moments.rows[0].ravel().astype(int),
                **boot.interval(moments.ordering).columns("agreement"),
                **boot.interval(moments.offset).columns("offset"),
                **boot.interval(moments.alpha()).columns("alpha"),
                **boot.interval(moments.weighted_kappa).columns("kappa"),
                "human_kappa": np.where(humans.rows[0] >= LEAST_UNITS, humans.weighted_kappa[0], np.nan).repeat(
                    len(judges)
                ),
            }
        )
        tables.append(table[(table["units"] >= LEAST_UNITS) & (_sources(labels, level).ravel() >= LEAST_SOURCES)])
    return pd.concat(tables, ignore_index=True)


def _sources(labels: Labels, level: Ints) -> Ints:
    """Levels × judges: in how many sources the judge scored a labelled unit."""
    cell, example = combine(level, labels.cluster)
    scored: Floats = pd.DataFrame(~np.isnan(labels.judge_scores)).groupby(cell).any().to_numpy()
    return pd.DataFrame(scored).groupby(level[example]).sum().to_numpy(int)
