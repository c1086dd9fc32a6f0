"""How well does a judge's score, or its probability, tell the humans' passes from their failures?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judge_audit.audit.panel.labels import HumanLabels
from judge_audit.audit.panel.panel import Panel
from judge_audit.audit.panel.rescaling import FOLDS
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.errors import listing, option
from judge_audit.measure.arrays import Floats
from judge_audit.measure.discrimination import auroc, calibration_curve, calibration_error
from judge_audit.report import Block, Check, Finding, Grid, readable, with_interval
from judge_audit.report.words import records
from judge_audit.scoring import ScaleMap

_MOST_PLOTS = 4
_MOST_LINES = 6


def check(panel: Panel) -> Check:
    table, mappings = panel.measured(scored_judges), _mappings(panel)
    return Check(
        "Scores and probabilities",
        list(_findings(panel, table)),
        figures={"scored_judges": table},
        tables={"mappings": mappings} if len(mappings) else {},
        objects={"mappings": mappings},
        evidence=lambda: _evidence(panel, table),
    )


def scored_judges(panel: Panel) -> pd.DataFrame:
    """A row for each judge that gives a score or a probability against pass/fail labels."""
    return panel.for_each_dimension(lambda labels: _figures(panel, labels))


def _scores(panel: Panel, labels: HumanLabels) -> Iterator[tuple[str, Floats]]:
    """Each judge's score on its own scale, or else its probability of a pass, where it has either."""
    if not (labels.outcome.classes and labels.outcome.is_ordered):
        return
    expected = panel.judgments.expected[labels.unit]
    for place, judge in enumerate(labels.judgments.judges):
        is_own = (labels.dimension, judge) in panel.maps
        scores = panel.as_given.value[labels.unit, place] if is_own else expected[:, place]
        if np.isfinite(scores).sum() >= LEAST_UNITS:
            yield judge, scores


def _is_probability(scores: Floats) -> bool:
    return bool(np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1)


def _figures(panel: Panel, labels: HumanLabels) -> pd.DataFrame:
    rows, truth = [], labels.outcome.class_of(labels.truth)
    for judge, scores in _scores(panel, labels):
        known, mapping = ~np.isnan(scores + truth), panel.maps.get((labels.dimension, judge))
        area = auroc(scores[known], truth[known] == 1, labels.weight[known], labels.cluster[known])
        brier = error = np.nan
        if _is_probability(scores) and known.any():
            brier = float(np.average((scores - truth)[known] ** 2, weights=labels.weight[known]))
            error = calibration_error(calibration_curve(scores, truth, labels.weight))
        rows.append((judge, *area, brier, error, mapping.threshold if mapping else np.nan))
    return pd.DataFrame(
        rows, columns=["judge", "auroc", "auroc_low", "auroc_high", "brier", "calibration_error", "threshold"]
    )


def _mappings(panel: Panel) -> pd.DataFrame:
    """The points of each mapping. A threshold is two rows: the verdict below it, and the verdict from it up."""
    rows = [
        (dimension, judge, score, value)
        for (dimension, judge), mapping in panel.maps.items()
        for score, value in zip(
            mapping.scores if mapping.threshold is None else [-np.inf, mapping.threshold], mapping.values, strict=True
        )
    ]
    return pd.DataFrame(rows, columns=["dimension", "judge", "judge_score", "human_score"])


def in_words(mapping: ScaleMap) -> str:
    """How to use a judge's scores."""
    if mapping.threshold is not None:
        return (
            f"fail scores {'of' if mapping.is_reversed else 'below'} {mapping.threshold:.12g}"
            + " or more" * mapping.is_reversed
        )
    first, last = (f"{mapping.scores[at]:.3g} as {mapping.values[at]:.3g}" for at in (0, -1))
    return f"read {first}, up to {last}"


def _findings(panel: Panel, table: pd.DataFrame) -> Iterator[Finding]:
    if not panel.maps:
        return
    areas = {(row.dimension, row.judge): row for row in records(table)}
    uses = []
    for (dimension, judge), mapping in list(panel.maps.items())[:3]:
        where = f" on {panel.title_of(dimension)}" * (panel.pooled.nunique() > 1)
        row = areas.get((dimension, judge))
        area = f" Its AUROC is {with_interval(row.auroc, row.auroc_low, row.auroc_high)}." if row else ""
        uses.append(f"For {judge}{where}, {in_words(mapping)}.{area}")
    detail = (
        f"{' '.join(uses)} Its figures hold only when it is used so, and come from sources that did not choose how. "
        "mappings.csv has each mapping."
    )
    if any(mapping.threshold is None for mapping in panel.maps.values()):
        detail += f" If the scale is the humans' own, say so with {option('scale')}."
    judges = listing(dict.fromkeys(judge for _, judge in panel.maps), 4)
    yield Finding(f"On another scale than the humans': {judges}.", detail, "note", "own_scale")


def _evidence(panel: Panel, table: pd.DataFrame) -> Iterator[Block]:
    from judge_audit.report import plots

    if panel.maps:
        yield (
            f"Each labelled unit is judged by a threshold or mapping that was chosen without its source, in {FOLDS} "
            "folds. The one that is shown was chosen on all the labels, and is for new units."
        )
    if len(table):
        caption = (
            "AUROC is the chance that a pass outscores a failure. Scores from 0 to 1 are also read as probabilities "
            "of a pass: calibration error is their mean distance from the share that humans passed, in five bins."
        )
        yield Grid(readable(panel.shown(table).dropna(axis=1, how="all")), caption, {"threshold": ".12g"})
    for labels in panel.labels[:_MOST_PLOTS]:
        title, scored = panel.title_of(labels.dimension), list(_scores(panel, labels))[:_MOST_LINES]
        curves = {judge: calibration_curve(scores, labels.truth, labels.weight) for judge, scores in scored}
        if lines := {judge: (curve["stated"], curve["observed"]) for judge, curve in curves.items()}:
            perfect = {"calibrated": ([0.0, 1.0], [0.0, 1.0])} if all(_is_probability(s) for _, s in scored) else {}
            caption = f"The share that humans passed on {title}, by the judge's score."
            yield plots.lines({**lines, **perfect}, caption, x="the judge's score", y="share passed", narrow=True)
    mapped = [(key, mapping) for key, mapping in panel.maps.items() if mapping.threshold is None]
    for (dimension, judge), mapping in mapped[:_MOST_PLOTS]:
        caption = f"How {judge}'s scores are read on {panel.title_of(dimension)}."
        line = {judge: (mapping.scores, mapping.values)}
        yield plots.lines(line, caption, x="the judge's score", y="on the humans' scale", narrow=True)
