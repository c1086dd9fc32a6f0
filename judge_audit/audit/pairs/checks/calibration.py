"""Is a judge right as often as its probabilities say?"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from judge_audit.audit.pairs.comparisons import MATERIAL, Comparisons, grid
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.judgments import PREFERENCE
from judge_audit.measure.arrays import Floats, ratio, sums_by
from judge_audit.report import Block, Check, Finding

_BINS = 5


def check(compared: Comparisons) -> Check:
    p_a, p_b, _ = np.moveaxis(compared.judgments.probabilities(), -1, 0)
    confidence = np.maximum(p_a, p_b)
    curves = [
        _curve(*columns, compared.judgments.weight) for columns in zip(confidence.T, compared.correct.T, strict=True)
    ]
    gaps = [
        (curve["confidence"] - curve["accuracy"]).abs() @ curve["share"] if len(curve) else np.nan for curve in curves
    ]
    table = compared.table(
        {
            **compared.mean("overconfidence", confidence - compared.correct),
            "calibration_error": gaps,
            "brier": compared.average((p_a - PREFERENCE.position(compared.winner)[:, None]) ** 2),
        }
    )
    if table["calibration_error"].isna().all():
        return Check("Calibration", not_checked={"calibration": "It needs p_a on 20 labelled pairs."}, columns=table)
    findings = list(_findings(compared, table))
    return Check("Calibration", findings, evidence=lambda: _evidence(compared, table, curves), columns=table)


def _curve(confidence: Floats, correct: Floats, weight: Floats) -> pd.DataFrame:
    """Accuracy against confidence, in bins of equal size. It is empty where there are no probabilities."""
    known = ~np.isnan(confidence + correct)
    if known.sum() < LEAST_UNITS:
        return pd.DataFrame({"confidence": [], "accuracy": [], "share": []})
    confidence, correct, weight = confidence[known], correct[known], weight[known]
    level = np.digitize(confidence, np.quantile(confidence, np.arange(1, _BINS) / _BINS))
    total = sums_by(level, weight)
    stated, observed = (ratio(sums_by(level, weight * values), total) for values in (confidence, correct))
    return pd.DataFrame({"confidence": stated, "accuracy": observed, "share": total / total.sum()}).dropna()


def _findings(compared: Comparisons, table: pd.DataFrame) -> Iterator[Finding]:
    if (overconfident := table["overconfidence_low"] > MATERIAL).any():
        who, figures = compared.furthest(table["overconfidence"][overconfident], "+.0%")
        yield Finding(f"Overconfidence: {who}.", f"Confidence less accuracy: {figures}.", "warning")


def _evidence(compared: Comparisons, table: pd.DataFrame, curves: Sequence[pd.DataFrame]) -> Iterator[Block]:
    from judge_audit.report import plots

    table = table.dropna(subset="calibration_error")
    series = {
        compared.names[judge]: (curves[judge]["confidence"].to_numpy(), curves[judge]["accuracy"].to_numpy())
        for judge in table.index[:7]
    }
    caption = "Accuracy against stated confidence. Below the line of perfect calibration, a judge is overconfident."
    yield plots.lines({**series, "perfect": ([0.5, 1], [0.5, 1])}, caption, x="confidence", y="accuracy")
    yield grid(table, ["overconfidence"])
