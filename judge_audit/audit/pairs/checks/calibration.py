"""Is a judge right as often as its probabilities say?"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from judge_audit.audit.pairs.comparisons import MATERIAL, Comparisons, grid
from judge_audit.audit.rule import LEAST_UNITS
from judge_audit.judgments import PREFERENCE
from judge_audit.measure.arrays import Floats
from judge_audit.measure.discrimination import calibration_curve, calibration_error
from judge_audit.report import Block, Check, Finding


def check(compared: Comparisons) -> Check:
    p_a, p_b, _ = np.moveaxis(compared.judgments.probabilities(), -1, 0)
    confidence = np.maximum(p_a, p_b)
    curves = [
        _curve(*columns, compared.judgments.weight) for columns in zip(confidence.T, compared.correct.T, strict=True)
    ]
    table = compared.table(
        {
            **compared.signed_share("overconfidence", confidence - compared.correct),
            "calibration_error": [calibration_error(curve) for curve in curves],
            "brier": compared.average((p_a - PREFERENCE.position(compared.winner)[:, None]) ** 2),
        }
    )
    if table["calibration_error"].isna().all():
        return Check("Calibration", not_checked={"calibration": "It needs p_a on 20 labelled pairs."}, columns=table)
    findings = list(_findings(compared, table))
    return Check("Calibration", findings, evidence=lambda: _evidence(compared, table, curves), columns=table)


def _curve(confidence: Floats, correct: Floats, weight: Floats) -> pd.DataFrame:
    """Accuracy against confidence. It is empty where too few labelled pairs have a probability."""
    curve = calibration_curve(confidence, correct, weight)
    return curve if np.isfinite(confidence + correct).sum() >= LEAST_UNITS else curve[:0]


def _findings(compared: Comparisons, table: pd.DataFrame) -> Iterator[Finding]:
    if (overconfident := table["overconfidence_low"] > MATERIAL).any():
        who, figures = compared.furthest(table["overconfidence"][overconfident], "+.0%")
        yield Finding(f"Overconfidence: {who}.", f"Confidence less accuracy: {figures}.", "warning")


def _evidence(compared: Comparisons, table: pd.DataFrame, curves: Sequence[pd.DataFrame]) -> Iterator[Block]:
    from judge_audit.report import plots

    table = table.dropna(subset="calibration_error")
    series = {
        compared.names[judge]: (curves[judge]["stated"].to_numpy(), curves[judge]["observed"].to_numpy())
        for judge in table.index[:7]
    }
    caption = "Accuracy against stated confidence. Below the line of perfect calibration, a judge is overconfident."
    yield plots.lines({**series, "perfect": ([0.5, 1], [0.5, 1])}, caption, x="confidence", y="accuracy")
    yield grid(table, ["overconfidence"])
