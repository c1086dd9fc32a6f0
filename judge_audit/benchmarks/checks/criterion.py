"""Does ability track an outside criterion?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from judge_audit.benchmarks.abilities import Z
from judge_audit.benchmarks.checks import not_checked
from judge_audit.errors import listing
from judge_audit.measure.irt.diagnostics import correlations
from judge_audit.report import Block, Check, Finding, Grid, count, readable, with_interval
from judge_audit.tables.joins import match_ids
from judge_audit.tables.schemas import Column, Schema

QUESTION = "Does ability track the outside criterion?"
SCHEMA = Schema("criterion", ("model",), (Column("model", required=True), Column("value", "number", required=True)))
_FEWEST_MODELS = 5


def check_criterion(models: pd.DataFrame, fits: pd.DataFrame | None, criterion: pd.DataFrame) -> Check:
    """Spearman's correlation of `value` with ability, with score, and with each of the side-by-side `fits`.

    Its interval is Fisher's, with the variance of Bonett and Wright (2000).
    """
    measures = models.filter(["model", "ability", "score"])
    if fits is not None:
        measures = measures.merge(fits.filter(["model", "static_only", "arena_only", "bradley_terry"]))
    match_ids(criterion["model"], measures["model"], ("the criterion", "the responses"))
    joined = measures.merge(criterion[["model", "value"]].dropna(), on="model")
    if len(joined) < _FEWEST_MODELS or joined["value"].nunique() < 2:
        reason = (
            f"It takes {_FEWEST_MODELS} of these models, with values that differ, and has {len(joined)}. "
            f"It names {listing(criterion['model'], 3)}."
        )
        return not_checked(QUESTION, "The criterion", reason)
    rows = []
    for name in measures.columns.drop("model"):
        if len(ranked := joined[[name, "value"]].dropna().rank().to_numpy()) >= _FEWEST_MODELS:
            r = float(correlations(ranked[:, 0], ranked[:, 1], np.ones(len(ranked))))
            reach = Z * np.sqrt((1 + r**2 / 2) / (len(ranked) - 3))
            bounds = np.tanh(np.arctanh(np.clip(r, -0.999, 0.999)) + np.array([-reach, reach]))
            rows.append((name, len(ranked), r, min(bounds[0], r), max(bounds[1], r)))
    table = pd.DataFrame(rows, columns=["measure", "models", "correlation", "correlation_low", "correlation_high"])
    _, rated, r, low, high = rows[0]
    verb = "tracks" if low > 0 else "runs against" if high < 0 else "does not clearly track"
    detail = f"Their rank correlation is {with_interval(r, low, high)}, over {count(rated, 'model')}."

    def evidence() -> Sequence[Block]:
        from judge_audit.report import plots

        plot = plots.scatter(
            {"models": (joined["ability"], joined["value"])}, "Each model that has both.", x="Ability", y="Criterion"
        )
        return [plot, Grid(readable(table), "Rank correlations with the criterion, with 95% intervals.")]

    finding = Finding(f"Ability {verb} the outside criterion.", detail, "good" if low > 0 else "warning")
    return Check(QUESTION, [finding], {"correlations": table}, {"criterion": table}, evidence)
